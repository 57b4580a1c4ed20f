"""Attention between the particles of a jet."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag._ops import particles as ops
from jaxtag._ops.particles import Mask
from jaxtag._utils.errors import JaxtagError
from jaxtag.layers.pairs import require_pairs
from jaxtag.layers.particles import Dense, Features


class SelfAttention(nn.Module):
    """Multi-head attention among a jet's particles. Call it as ``SelfAttention(4)(x, mask, bias)``.

    The optional ``bias``, of shape (jets, slots, slots, heads), is added to the logit with which
    particle i attends to particle j. The output is as wide as the input.

    Attributes:
        heads: The number of heads.
        head_size: The features of each head. Multiples of 16 are fastest.
        output_init: The initialiser of the layer that mixes the heads.
    """

    heads: int
    head_size: int = 16
    output_init: nn.initializers.Initializer = nn.initializers.lecun_normal()

    @nn.compact
    def __call__(
        self, x: Features, mask: Mask, bias: Float[Array, "jets slots slots heads"] | None = None
    ) -> Features:
        shape = (*x.shape[:2], x.shape[1], self.heads)
        require_pairs(mask, shape)
        if bias is not None and bias.shape != shape:
            raise JaxtagError(f"attention needs a bias of shape {shape}, not {bias.shape}")
        start = nn.initializers.variance_scaling(1.0, "fan_in", "uniform", batch_axis=0)
        query, key, value = self.param(
            "query_key_value", start, (3, x.shape[2], self.heads * self.head_size)
        )
        kernel = jnp.hstack([query * self.head_size**-0.5, key, value])
        mixed = ops.attend(mask, ops.dense(mask, x, kernel, None), bias, heads=self.heads)
        return Dense(x.shape[2], False, self.output_init, name="mix")(mixed, mask)
