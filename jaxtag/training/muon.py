"""optax's Muon, arranged for networks with many small matrices."""

from collections import defaultdict
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

ADAM_RMS = 0.2  # Muon's updates get the size of Adam's, so that one learning rate serves both
SMALLEST_MATRIX = 16


def muon(
    rates: optax.Schedule, momentum: float, weight_decay: float
) -> optax.GradientTransformation:
    """Muon orthogonalises the updates of matrices, and leaves the rest to Adam, without decay.

    Weights of one shape are stacked, so that all of them share each of its small products.
    """
    inner = optax.contrib.muon(
        rates,
        beta=momentum,
        adam_b1=momentum,
        weight_decay=weight_decay,
        muon_weight_dimension_numbers=lambda stacks: jax.tree.map(_matrix_axes, stacks),
        consistent_rms=ADAM_RMS,
    )

    def update(gradients: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        stacks, state = inner.update(_stacked(gradients), state, _stacked(params))
        rows = {shape: iter(stack) for shape, stack in stacks.items()}
        return jax.tree.map(lambda x: next(rows[str(x.shape)]), gradients), state

    return optax.GradientTransformation(lambda params: inner.init(_stacked(params)), update)


def _stacked(tree: Any) -> dict[str, Array]:
    by_shape = defaultdict(list)
    for leaf in jax.tree.leaves(tree):
        by_shape[str(leaf.shape)].append(leaf)
    return {shape: jnp.stack(leaves) for shape, leaves in by_shape.items()}


def _matrix_axes(stack: Array) -> Any:
    if stack.ndim < 3 or min(stack.shape[-2:]) < SMALLEST_MATRIX:
        return None
    return optax.contrib.MuonDimensionNumbers(stack.ndim - 2, stack.ndim - 1)
