"""A gated recurrent unit over padded sequences, in the form that cuDNN and PyTorch use.

    r = σ(x W_r + h U_r),  z = σ(x W_z + h U_z),  n = tanh(x W_n + r (x W_h + h U_n)),  h′ = n + z (h − n)

Biases are rows of the input weights ``[W_r, W_z, W_h, W_n]``, for an input that is always 1.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag._ops.lowering import lower, lowerings_enabled

Lengths = Float[Array, " jets"]
Sequences = Float[Array, "jets steps features"]
InputWeights = Float[Array, "features driven"]
Weights = Float[Array, "units gates"]
State = Float[Array, "jets units"]


def scan_states(
    lengths: Lengths, x: Sequences, input_weights: InputWeights, weights: Weights
) -> tuple[State, Float[Array, "steps jets units"]]:
    """The final state, and the state after each step. Past a jet's length its state stands still."""

    def advance(state: State, step: Array, driven: Float[Array, "jets driven"]) -> State:
        x_reset, x_update, x_recurrent, x_candidate = jnp.split(driven, 4, axis=1)
        h_reset, h_update, h_recurrent = jnp.split(state @ weights, 3, axis=1)
        reset, update = jax.nn.sigmoid(x_reset + h_reset), jax.nn.sigmoid(x_update + h_update)
        candidate = jnp.tanh(x_candidate + reset * (x_recurrent + h_recurrent))
        return jnp.where((step < lengths)[:, None], candidate + update * (state - candidate), state)

    def body(state: State, inputs: tuple[Array, Array]) -> tuple[State, State]:
        state = advance(state, *inputs)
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
    if not lowerings_enabled():
        return portable_final_state(lengths, x, input_weights, weights)
    from jaxtag._ops.cpu import gru

    units = len(weights)
    if (lengths.shape, input_weights.shape, weights.shape) != (
        x.shape[:1],
        (x.shape[2], 4 * units),
        (units, 3 * units),
    ):
        raise ValueError(
            f"shapes do not fit: {[a.shape for a in (lengths, x, input_weights, weights)]}"
        )
    return lower(portable_final_state, gru.final_state, lengths, x, input_weights, weights)
