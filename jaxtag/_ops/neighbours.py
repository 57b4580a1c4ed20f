"""Each particle's nearest neighbours. Masks and slots are floats here, as the CPU kernels take them."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag._ops.lowering import lower

FAR_AWAY = 1e30

Real = Float[Array, "jets slots"]
Points = Float[Array, "jets slots features"]
Neighbours = Float[Array, "jets slots neighbours"]


def portable_nearest(real: Real, points: Points, count: int) -> Neighbours:
    """The definition of `nearest`."""
    slots = real.shape[1]
    distances = jnp.square(points[:, :, None] - points[:, None]).sum(axis=3)
    others = (real[:, :, None] * real[:, None] > 0) & ~jnp.eye(slots, dtype=bool)[None]
    room = [(0, 0), (0, 0), (0, jax.core.max_dim(count - slots, 0))]
    distances = jnp.pad(jnp.where(others, distances, FAR_AWAY), room, constant_values=FAR_AWAY)
    nearness, found = jax.lax.top_k(-distances, count)
    return jnp.where(nearness > -FAR_AWAY / 2, found, jnp.arange(slots)[None, :, None]).astype(
        jnp.float32
    )


def _cpu_nearest(real: Real, points: Points, count: int) -> Neighbours:
    from jaxtag._ops.cpu import neighbours

    return neighbours.nearest(real, points, count)


def nearest(real: Real, points: Points, count: int) -> Neighbours:
    """The slots of the nearest other particles, with ties going to the first; and then the particle's own."""
    return lower(
        partial(portable_nearest, count=count), partial(_cpu_nearest, count=count), real, points
    )
