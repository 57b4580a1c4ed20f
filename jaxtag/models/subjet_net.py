"""A Lorentz-equivariant network of learned subjets and attention."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from jaxtag import layers
from jaxtag.models.parts import (
    SHARE,
    Logits,
    Sets,
    both_sums,
    classify,
    pair_embedding,
    require_positive,
    steered_attention,
    uniform,
)

MOMENTUM = slice(8, 12)  # among the features of `MomentumInputs`
HEAD_SIZE = 16


class GatedDense(nn.Module):
    """Two dense layers, with a SiLU gate between them (arXiv:2002.05202)."""

    gain: float

    @nn.compact
    def __call__(self, h: Array, mask: Array) -> Array:
        width, h = h.shape[-1], layers.RMSNorm(learned=False)(h, mask)
        gate, value = (
            layers.Dense(2 * width, True, uniform(1), name=name)(h, mask) for name in ("gate", "up")
        )
        down = layers.Dense(width, False, uniform(self.gain), name="down")
        return down(nn.silu(gate) * value, mask)


class SubjetNet(nn.Module):
    """Learned subjets (`jaxtag.layers.Subjets`) in turn with attention that the pairs' invariants steer.

    It reads `MomentumInputs`. The four-momenta enter only through their Lorentz-invariant products, and the other
    features tell it where the beams are.

    Attributes:
        width: The features of each particle. Attention has a head for every 16.
        blocks: The number of blocks, each with subjets and then attention.
        subjets: How many subjets each particle gathers, at the start and in each block.
        jet_nodes: The widths of the dense layers after the particles are summed.
        classes: The number of logits.
    """

    width: int = 48
    blocks: int = 1
    subjets: int = 8
    jet_nodes: tuple[int, ...] = (128, 64)
    classes: int = 2

    def __post_init__(self) -> None:
        self.jet_nodes = tuple(self.jet_nodes)
        require_positive(self, ("width", "blocks", "subjets", "jet_nodes"))
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Sets, training: bool = False) -> Logits:
        mask, shares, momenta = layers.real_particles(x), x[:, :, SHARE], x[:, :, MOMENTUM]
        scalars = jnp.concatenate([x[:, :, : MOMENTUM.start], x[:, :, MOMENTUM.stop :]], axis=2)
        invariants, pairs = pair_embedding(x, mask)
        normalise, gain = layers.RMSNorm(learned=False), 1 / (2 * self.blocks)

        def dense(h: Array, nodes: int, gain: float, name: str) -> Array:
            return layers.Dense(nodes, True, uniform(gain), name=name)(h, mask)

        def subjets(name: str, h: Array | None = None) -> Array:
            return layers.Subjets(self.subjets, name=name)(invariants, momenta, shares, mask, h) - 1

        h = jnp.concatenate([subjets("cones"), layers.sum_pairs(pairs, mask, shares), scalars], 2)
        h = dense(nn.relu(dense(h, 2 * self.width, 2, "particle_0")), self.width, 1, "particle_1")
        for block in range(self.blocks):
            found = subjets(f"subjets_{block}", normalise(h, mask))
            h += dense(found, self.width, gain, f"from_subjets_{block}")
            h += GatedDense(gain, name=f"after_subjets_{block}")(h, mask)
            h += steered_attention(h, pairs, mask, -(-self.width // HEAD_SIZE), gain, f"_{block}")
            h += GatedDense(gain, name=f"after_attention_{block}")(h, mask)
        h = nn.relu(dense(normalise(h, mask), 2 * self.width, 2, "particle_2"))
        return classify(self, both_sums(h, mask, shares), self.jet_nodes)
