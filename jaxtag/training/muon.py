"""optax's Muon, arranged so that a network's many small weights share a few operations."""

from collections import defaultdict
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from optax.contrib import MuonDimensionNumbers, scale_by_muon

from jaxtag import devices

ADAM_RMS = 0.2  # Muon's updates get the size of Adam's, so that one learning rate serves both
SMALLEST_MATRIX = 16
# An accelerator pads matrices to multiples of this shape: there, one more launch costs more than the zeros do.
ACCELERATOR_TILE = (64, 256)


def muon(
    rates: optax.Schedule, momentum: float, weight_decay: float
) -> optax.GradientTransformation:
    """Muon orthogonalises the updates of matrices, and leaves the rest to Adam, without decay."""
    matrices = optax.chain(
        _on_one_row(scale_by_muon(ns_steps=0, beta=momentum)),  # its momentum alone
        optax.stateless(lambda updates, _: _orthogonalised(updates)),
        optax.add_decayed_weights(weight_decay),
        optax.scale_by_learning_rate(rates),
    )
    others = _on_one_row(optax.adam(rates, momentum, nesterov=True))
    return optax.partition(
        {"matrix": matrices, "other": others}, lambda params: jax.tree.map(_kind, params)
    )


def _kind(weight: Array) -> str:
    return "matrix" if weight.ndim > 1 and min(weight.shape[-2:]) >= SMALLEST_MATRIX else "other"


def _on_one_row(inner: optax.GradientTransformation) -> optax.GradientTransformation:
    def update(updates: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        row, unravel = ravel_pytree(updates)
        rows, state = inner.update(row[None], state)
        return unravel(jnp.ravel(rows)), state

    return optax.GradientTransformation(lambda x: inner.init(ravel_pytree(x)[0][None]), update)


def _orthogonalised(updates: Any) -> Any:
    """Matrices of one shape are stacked, with their shorter side first. Rows and columns of zeros change nothing."""
    leaves, structure = jax.tree.flatten(updates)
    tile = (1, 1) if devices.platform() == "cpu" else ACCELERATOR_TILE
    stacks: dict[tuple[int, ...], list[Array]] = defaultdict(list)
    places = []
    for leaf in leaves:
        flat = _lying(leaf.reshape(-1, *leaf.shape[-2:]), leaf)
        spare = [(0, -side % step) for side, step in zip(flat.shape[1:], tile, strict=True)]
        padded = jnp.pad(flat, [(0, 0), *spare])
        stack = stacks[padded.shape[1:]]
        places.append((padded.shape[1:], sum(map(len, stack)), flat.shape))
        stack.append(padded)
    done = {shape: _newton_schulz(jnp.concatenate(stack)) for shape, stack in stacks.items()}

    def unstacked(leaf: Array, place: Any) -> Array:
        shape, first, (count, rows, columns) = place
        own = done[shape][first : first + count, :rows, :columns]
        return ADAM_RMS * columns**0.5 * _lying(own, leaf).reshape(leaf.shape)

    return jax.tree.unflatten(structure, map(unstacked, leaves, places))


def _lying(matrices: Array, like: Array) -> Array:
    """Transposed, if ``like`` has more rows than columns."""
    return matrices.mT if like.shape[-2] > like.shape[-1] else matrices


def _newton_schulz(stack: Array) -> Array:
    step = scale_by_muon(
        beta=0, nesterov=False, weight_dimension_numbers=MuonDimensionNumbers(1, 2)
    )
    return jnp.asarray(step.update(stack, step.init(stack))[0])
