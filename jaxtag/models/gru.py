"""The quark/gluon paper's recurrent network (its section IV.3)."""

from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag._ops.gru import final_state, scan_states
from jaxtag._utils.errors import JaxtagError
from jaxtag.models.layers import BatchNorm, dense_relu, glorot, require_positive
from jaxtag.models.step import Step

DROPOUT = 1  # its random numbers' purpose


class GRU(nn.Module):
    """A GRU over the constituents, then twice batch normalisation and a dense layer."""

    units: int = 512
    dense_nodes: int = 256
    dropout: float = 0.1
    """The chance that training hides an input feature from a jet, at all of its steps."""
    output: Literal["final", "sequence"] = "final"
    """What the dense layers read. The whole sequence needs inputs of a fixed length."""
    momentum: float = 0.99

    def __post_init__(self) -> None:
        require_positive(self, ("units", "dense_nodes"))
        if not 0 <= self.dropout < 1 or self.output not in ("final", "sequence"):
            raise JaxtagError(
                f"GRU needs dropout in [0, 1) and output 'final' or 'sequence', not {self.dropout} and {self.output!r}"
            )
        super().__post_init__()

    @nn.compact
    def __call__(
        self, sequences: Float[Array, "batch steps features"], step: Step | None = None
    ) -> Float[Array, "batch 2"]:
        """The logits. Constituents come first, with a positive first feature, and zeros follow them."""
        x, units, features = sequences, self.units, sequences.shape[2]
        real = x[:, :, 0] > 0
        if step is not None and self.dropout:
            x *= (step.uniform(DROPOUT, features) >= self.dropout)[:, None].astype(x.dtype) / (
                1 - self.dropout
            )

        kernel = self.param("kernel", glorot, (features, 3 * units))
        recurrent = self.param("recurrent_kernel", nn.initializers.orthogonal(), (units, 3 * units))
        bias = self.param("bias", nn.initializers.zeros, (4 * units,))
        gates, candidate = jnp.split(kernel, [2 * units], axis=1)
        input_weights = jnp.vstack(
            [jnp.hstack([gates, jnp.zeros_like(candidate), candidate]), bias]
        )
        x = jnp.concatenate([x, jnp.ones_like(x[:, :, :1])], axis=2)

        operands = (real.sum(axis=1, dtype=jnp.float32), x, input_weights, recurrent)
        if self.output == "final":
            x = final_state(*operands)
        else:
            x = (scan_states(*operands)[1].swapaxes(0, 1) * real[:, :, None]).reshape(len(x), -1)
        for layer in range(2):
            x = BatchNorm(self.momentum, name=f"norm_{layer}")(x, step)
            x = dense_relu(self, x, self.dense_nodes, f"dense_{layer}")
        return nn.Dense(2, kernel_init=glorot, name="logits")(x)
