"""Each particle's nearest neighbours, for graph networks such as ParticleNet (arXiv:1902.08570)."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxtag._ops.particles import Mask, real_only
from jaxtag.layers.particles import Features, require_mask

Indices = Int[Array, "jets slots neighbours"]
FAR_AWAY = 1e30


def nearest_neighbours(
    coordinates: Features, mask: Mask, count: int
) -> tuple[Indices, Bool[Array, "jets slots neighbours"]]:
    """Find each particle's nearest other particles.

    Args:
        coordinates: Each particle's position, such as its Δη and Δφ, or any learned features.
        mask: The real particles.
        count: The number of neighbours.

    Returns:
        The neighbours' slots, nearest first, and a mask of the real ones: a small jet has fewer.
    """
    require_mask(mask, coordinates.shape[:-1])
    points = jax.lax.stop_gradient(real_only(mask, coordinates))
    # The squared distance, less each particle's own square, which does not change its ranking.
    distances = jnp.square(points).sum(axis=2)[:, None] - 2 * points @ points.mT
    others = mask[:, :, None] & mask[:, None] & ~jnp.eye(mask.shape[1], dtype=bool)[None]
    distances = jnp.where(others, distances, FAR_AWAY)
    room = [(0, 0), (0, 0), (0, jax.core.max_dim(count - mask.shape[1], 0))]
    nearness, slots = jax.lax.top_k(-jnp.pad(distances, room, constant_values=FAR_AWAY), count)
    is_real = nearness > -FAR_AWAY / 2
    return jnp.where(is_real, slots, 0), is_real


def gather_neighbours(
    x: Features, slots: Indices
) -> Float[Array, "jets slots neighbours features"]:
    """Collect the features of each particle's neighbours.

    Args:
        x: The particles' features.
        slots: The neighbours' slots, from `nearest_neighbours`.

    Returns:
        The neighbours' features. `Dense` and `BatchNorm` take them with the neighbours' mask.
    """
    # The gradient of a product is a product, while that of an index is a slow scatter.
    chosen = (slots[..., None] == jnp.arange(x.shape[1])[None, None, None]).astype(x.dtype)
    return jnp.einsum("jiks,jsf->jikf", chosen, x)
