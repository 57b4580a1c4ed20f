"""Giving a gradient to the result of a search, which JAX cannot differentiate."""

from typing import Any, TypeVar

import jax

Tree = TypeVar("Tree")


@jax.custom_jvp
def with_gradient_of(value: Tree, stand_in: Tree) -> Tree:
    """``value``, with the derivatives of ``stand_in``. Under ``jit``, only differentiation computes that."""
    return value


@with_gradient_of.defjvp
def _tangent(primals: Any, tangents: Any) -> Any:
    return with_gradient_of(*primals), tangents[1]
