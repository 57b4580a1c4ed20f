"""A recurrent layer over a jet's particles."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag._ops.gru import final_state, scan_states
from jaxtag._ops.particles import Mask, real_only
from jaxtag.layers.images import glorot
from jaxtag.layers.particles import Features, require_mask
from jaxtag.layers.step import current_step

DROPOUT = 1  # its random numbers' purpose


class GRU(nn.Module):
    """A gated recurrent unit, in PyTorch's form. Call it as ``GRU(128)(x, mask, training)``.

    Each jet's particles must come before its padding, as they do in all of jaxtag's inputs.

    Attributes:
        units: The size of the state.
        dropout: The chance that training hides an input feature from a jet, at all of its particles.
        every_state: Whether to give the state after each particle, and not only the last. That is slower.
    """

    units: int
    dropout: float = 0.0
    every_state: bool = False

    @nn.compact
    def __call__(
        self, x: Features, mask: Mask, training: bool = False
    ) -> Float[Array, "jets ... units"]:
        require_mask(mask, x.shape[:-1])
        units, (jets, _, features) = self.units, x.shape
        if training and self.dropout:
            if step := current_step():
                chance = step.uniform(DROPOUT, features)
            else:
                chance = jax.random.uniform(self.make_rng("dropout"), (jets, features))
            x *= (chance >= self.dropout)[:, None].astype(x.dtype) / (1 - self.dropout)

        kernel = self.param("kernel", glorot, (features, 3 * units))
        recurrent = self.param("recurrent_kernel", nn.initializers.orthogonal(), (units, 3 * units))
        bias = self.param("bias", nn.initializers.zeros, (4 * units,))
        # The operation takes the biases as weights of an input that is always 1.
        gates, candidate = jnp.split(kernel, [2 * units], axis=1)
        weights = jnp.vstack([jnp.hstack([gates, jnp.zeros_like(candidate), candidate]), bias])
        x = jnp.concatenate([x, jnp.ones_like(x[:, :, :1])], axis=2)

        operands = (mask.sum(axis=1, dtype=jnp.float32), x, weights, recurrent)
        if self.every_state:
            return real_only(mask, scan_states(*operands)[1].swapaxes(0, 1))
        return final_state(*operands)
