"""A loop's length that is shared by everything under ``vmap``."""

from typing import Any

from jax import Array
from jax.custom_batching import custom_vmap
from jaxtyping import Shaped


@custom_vmap
def largest(x: Shaped[Array, "..."]) -> Shaped[Array, ""]:
    """The largest value, also along every axis of ``vmap``.

    Where each jet has its own end of a loop, JAX copies the loop's whole state at every turn, to hold back those that
    have ended. A loop whose further turns change nothing can run to this shared end instead.
    """
    return x.max()


@largest.def_vmap
def _over_all(size: int, mapped: Any, x: Array) -> tuple[Array, bool]:
    return largest(x), False
