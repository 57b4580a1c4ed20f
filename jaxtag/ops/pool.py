"""Max pooling over square patches that do not overlap."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag.ops.lowering import lower

Maps = Float[Array, "batch channels height width"]
Pooled = Float[Array, "batch channels out_height out_width"]


def portable_max_pool(x: Maps, size: int) -> Pooled:
    """The definition of `max_pool`, in XLA's own operations."""
    window = (1, 1, size, size)
    return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, window, window, "VALID")


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def max_pool(x: Maps, size: int) -> Pooled:
    """The maximum of each whole patch. Its gradient goes to the patch's first largest element."""
    from jaxtag.ops.cpu import pool

    return lower(partial(portable_max_pool, size=size), partial(pool.forward, size=size), x)


def _backward(size: int, saved: tuple[Maps, Pooled], dy: Pooled) -> tuple[Maps]:
    from jaxtag.ops.cpu import pool

    def portable(x: Maps, _: Pooled, dy: Pooled) -> Maps:
        return jax.vjp(partial(portable_max_pool, size=size), x)[1](dy)[0]

    return (lower(portable, partial(pool.backward, size=size), *saved, dy),)


def _forward(x: Maps, size: int) -> tuple[Pooled, tuple[Maps, Pooled]]:
    y = max_pool(x, size)
    return y, (x, y)


max_pool.defvjp(_forward, _backward)
