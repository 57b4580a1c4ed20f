"""A small particle transformer."""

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


class Block(nn.Module):
    """Attention that the pairs steer, and then two dense layers, each added to its input."""

    heads: int
    gain: float
    """The starting size of what is added. A deeper network needs it smaller."""

    @nn.compact
    def __call__(self, h: Array, pairs: Array, mask: Array) -> Array:
        width, normalise = h.shape[-1], layers.RMSNorm(learned=False)
        h += steered_attention(h, pairs, mask, self.heads, self.gain)
        hidden = nn.relu(
            layers.Dense(2 * width, True, uniform(2), name="up")(normalise(h, mask), mask)
        )
        return h + layers.Dense(width, False, uniform(self.gain), name="down")(hidden, mask)


class Transformer(nn.Module):
    """Attention between particles, steered by each pair's invariants as in ParT (arXiv:2202.03772).

    As in LorentzNet (arXiv:2201.08187), the pairs also send messages: here once, weighted by pT.
    It reads `SetInputs`.

    Attributes:
        width: The features of each particle.
        heads: The attention heads of each block, each of 16 features.
        blocks: The number of blocks.
        jet_nodes: The widths of the dense layers after the particles are summed.
        classes: The number of logits.
    """

    width: int = 32
    heads: int = 3
    blocks: int = 3
    jet_nodes: tuple[int, ...] = (128, 64)
    classes: int = 2

    def __post_init__(self) -> None:
        self.jet_nodes = tuple(self.jet_nodes)
        require_positive(self, ("width", "heads", "blocks", "jet_nodes"))
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Sets, training: bool = False) -> Logits:
        mask, shares = layers.real_particles(x), x[:, :, SHARE]

        def dense_relu(h: Array, nodes: int, name: str) -> Array:
            return nn.relu(layers.Dense(nodes, True, uniform(2), name=name)(h, mask))

        _, pairs = pair_embedding(x, mask)
        h = jnp.concatenate([layers.sum_pairs(pairs, mask, shares), x], axis=2)
        h = dense_relu(dense_relu(h, 2 * self.width, "particle_0"), self.width, "particle_1")
        for block in range(self.blocks):
            h = Block(self.heads, 1 / self.blocks, name=f"block_{block}")(h, pairs, mask)
        h = dense_relu(layers.RMSNorm(learned=False)(h, mask), 2 * self.width, "particle_2")
        return classify(self, both_sums(h, mask, shares), self.jet_nodes)
