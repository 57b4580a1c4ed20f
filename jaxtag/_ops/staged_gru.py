"""The GRU of a GPU or a TPU, in plain JAX: in few kernels a step, and without most of the steps on padding.

Jets are sorted by length. They all run until the shorter half has ended, then the longer half runs on alone, and
so on, up to the longest jet's end. JAX cannot differentiate loops of unknown length, so the way back is written out.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxtag._ops.across_jets import largest
from jaxtag._ops.gru import InputWeights, Lengths, Sequences, State, Weights, advance

STRIDE = 8  # the steps of one turn of a loop; after each, the GPU waits for the host
FEWEST_JETS = 256  # halving fewer saves no time

Strides = Float[Array, "strides stride jets features"]


class _Stage(NamedTuple):
    """The longest ``jets`` run from the stride ``first`` up to ``stop``."""

    jets: int
    first: Int[Array, ""]
    stop: Int[Array, ""]


def final_state(
    lengths: Lengths, x: Sequences, input_weights: InputWeights, weights: Weights
) -> State:
    jets, steps, features = x.shape
    order = jnp.argsort(-lengths)
    back = jnp.argsort(order)
    x = jnp.pad(_permuted(x, order, back), ((0, 0), (0, -steps % STRIDE), (0, 0)))
    strides = x.swapaxes(0, 1).reshape(-1, STRIDE, jets, features)
    state = _sorted_final_state(jnp.take(lengths, order), strides, input_weights, weights)
    return _permuted(state, back, order)


@jax.custom_vjp
def _permuted(x: Array, order: Int[Array, " jets"], back: Int[Array, " jets"]) -> Array:
    """Its gradient is a gather too. JAX's own is a scatter, which is slow on a TPU."""
    return x[order]


_permuted.defvjp(
    lambda x, order, back: (x[order], back), lambda back, slope: (slope[back], None, None)
)


def _stages(lengths: Lengths) -> list[_Stage]:
    stages, jets, first = [], len(lengths), jnp.int32(0)
    while jets:
        staying = jets // 2 if jets > FEWEST_JETS else 0
        stop = largest(jnp.ceil(lengths[staying] / STRIDE).astype(jnp.int32))
        stages.append(_Stage(jets, first, stop))
        jets, first = staying, stop
    return stages


def _forward(
    lengths: Lengths, x: Strides, input_weights: InputWeights, weights: Weights
) -> tuple[State, Any]:
    """It keeps each step's starting state and its product with the weights. Unless they are used, XLA drops them."""

    def stride(index: Array, carried: Any) -> Any:
        state, tape = carried
        jets, kept = len(state), []
        for step, driven in enumerate(x[index, :, :jets] @ input_weights):
            kept.append((state, state @ weights))
            state = advance(state, index * STRIDE + step < lengths[:jets], driven, kept[-1][1])
        return state, jax.tree.map(
            lambda whole, *new: jax.lax.dynamic_update_index_in_dim(
                whole, jnp.stack(new), index, 0
            ),
            tape,
            *kept,
        )

    state, tapes = jnp.zeros((len(lengths), len(weights)), x.dtype), []
    for jets, first, stop in _stages(lengths):
        tape = tuple(jax.lax.empty((*x.shape[:2], jets, n), x.dtype) for n in weights.shape)
        longest, tape = jax.lax.fori_loop(first, stop, stride, (state[:jets], tape))
        state = jnp.concatenate([longest, state[jets:]])
        tapes.append(tape)
    return state, (lengths, x, input_weights, weights, tapes)


def _backward(saved: Any, d_state: State) -> Any:
    lengths, x, input_weights, weights, tapes = saved

    def is_after(first: Array, carried: Any) -> Array:
        return carried[0] > first

    def stride(tape: Any, carried: Any) -> Any:
        index, d_state, d_x, d_input_weights, d_weights = carried
        index, jets, slopes = index - 1, len(d_state), []
        (states, products), own = (whole[index] for whole in tape), x[index, :, :jets]
        driven = own @ input_weights
        for step in reversed(range(STRIDE)):
            running = index * STRIDE + step < lengths[:jets]
            _, pull_back = jax.vjp(
                lambda state, *both, running=running: advance(state, running, *both),
                states[step],
                driven[step],
                products[step],
            )
            d_state, d_driven, d_product = pull_back(d_state)
            d_state += d_product @ weights.T
            slopes.append((d_driven, d_product))
        # The weights' gradients are one product for the whole stride.
        d_driven, d_products = (jnp.stack(part[::-1]) for part in zip(*slopes, strict=True))
        return (
            index,
            d_state,
            jax.lax.dynamic_update_index_in_dim(d_x, d_driven @ input_weights.T, index, 0),
            d_input_weights + jnp.einsum("sjf,sjd->fd", own, d_driven),
            d_weights + jnp.einsum("sju,sjg->ug", states, d_products),
        )

    sums = [jnp.zeros_like(part) for part in (x, input_weights, weights)]
    for (jets, first, stop), tape in reversed(list(zip(_stages(lengths), tapes, strict=True))):
        _, longest, *sums = jax.lax.while_loop(
            partial(is_after, first),
            partial(stride, tape),
            (stop, d_state[:jets], *sums),
        )
        d_state = jnp.concatenate([longest, d_state[jets:]])
    return None, *sums


_sorted_final_state = jax.custom_vjp(lambda *operands: _forward(*operands)[0])
_sorted_final_state.defvjp(_forward, _backward)
