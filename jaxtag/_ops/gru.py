"""A gated recurrent unit over padded sequences, in the form that cuDNN and PyTorch use.

    r = σ(x W_r + h U_r),  z = σ(x W_z + h U_z),  n = tanh(x W_n + r (x W_h + h U_n)),  h′ = n + z (h − n)

Biases are rows of the input weights ``[W_r, W_z, W_h, W_n]``, for an input that is always 1.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from jaxtag._ops.lowering import lower, lowerings_enabled, uses_cpu_kernels

Lengths = Float[Array, " jets"]
Sequences = Float[Array, "jets steps features"]
InputWeights = Float[Array, "features driven"]
Weights = Float[Array, "units gates"]
State = Float[Array, "jets units"]


def advance(
    state: State,
    running: Bool[Array, " jets"],
    driven: Float[Array, "jets driven"],
    recurrent: Float[Array, "jets gates"],
) -> State:
    """One step, from the products x W and h U. The state of a jet that has ended stands still."""
    x_reset, x_update, x_recurrent, x_candidate = jnp.split(driven, 4, axis=1)
    h_reset, h_update, h_recurrent = jnp.split(recurrent, 3, axis=1)
    reset, update = jax.nn.sigmoid(x_reset + h_reset), jax.nn.sigmoid(x_update + h_update)
    candidate = jnp.tanh(x_candidate + reset * (x_recurrent + h_recurrent))
    return jnp.where(running[:, None], candidate + update * (state - candidate), state)


def scan_states(
    lengths: Lengths, x: Sequences, input_weights: InputWeights, weights: Weights
) -> tuple[State, Float[Array, "steps jets units"]]:
    """The final state, and the state after each step."""

    def body(state: State, inputs: tuple[Array, Array]) -> tuple[State, State]:
        step, driven = inputs
        state = advance(state, step < lengths, driven, state @ weights)
        return state, state

    driven = x.swapaxes(0, 1) @ input_weights
    start = jnp.zeros_like(driven[0, :, : len(weights)])
    return jax.lax.scan(body, start, (jnp.arange(x.shape[1]), driven))


def portable_final_state(
    lengths: Lengths, x: Sequences, input_weights: InputWeights, weights: Weights
) -> State:
    """The definition of `final_state`."""
    return scan_states(lengths, x, input_weights, weights)[0]


def final_state(
    lengths: Lengths, x: Sequences, input_weights: InputWeights, weights: Weights
) -> State:
    """Each jet's state after its first ``lengths`` steps, starting from zeros."""
    units = len(weights)
    if (lengths.shape, input_weights.shape, weights.shape) != (
        x.shape[:1],
        (x.shape[2], 4 * units),
        (units, 3 * units),
    ):
        raise ValueError(
            f"shapes do not fit: {[a.shape for a in (lengths, x, input_weights, weights)]}"
        )
    operands = lengths, x, input_weights, weights
    if uses_cpu_kernels():
        from jaxtag._ops.cpu import gru

        return lower(portable_final_state, gru.final_state, *operands)
    if lowerings_enabled():
        from jaxtag._ops import staged_gru

        return staged_gru.final_state(*operands)
    return portable_final_state(*operands)
