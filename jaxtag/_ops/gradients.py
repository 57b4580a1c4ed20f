"""Giving a gradient to the result of a search, which JAX cannot differentiate."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import jax

Tree = TypeVar("Tree")


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def with_gradient_of(stand_in: Callable[..., Tree], value: Tree, *operands: Any) -> Tree:
    """``value``, with the derivatives of ``stand_in(*operands)``. Only differentiation traces that."""
    return value


@with_gradient_of.defjvp
def _tangent(stand_in: Callable[..., Any], primals: Any, tangents: Any) -> Any:
    return with_gradient_of(stand_in, *primals), jax.jvp(stand_in, primals[1:], tangents[1:])[1]
