"""Networks unlike the built-in ones, written as a user would write them."""

from collections.abc import Iterator
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

import jaxtag
from benchmarks.harness import Case
from benchmarks.inputs import fat_jets, jets_of_50
from benchmarks.networks import Job, network_cases
from jaxtag import layers

SCORED_JETS = 30_000  # enough that several widths of size groups are compiled


class MessagePassing(nn.Module):
    """An interaction network, from `jaxtag.layers`: in each block, every particle sends every other a message."""

    width: int = 48
    message: int = 16
    blocks: int = 3

    @nn.compact
    def __call__(self, x: Array, training: bool = False) -> Array:
        mask, shares = layers.real_particles(x), x[:, :, 0]
        invariants = layers.pair_features(x[:, :, 1], x[:, :, 2], x[:, :, 3], mask)
        h = layers.Dense(self.width, name="embed")(x, mask)
        for block in range(self.blocks):
            own = layers.Dense(self.message, name=f"own_{block}")(h, mask)
            other = layers.Dense(self.message, name=f"other_{block}")(h, mask)
            pairs = layers.PairDense(self.message, name=f"edge_{block}")(invariants, mask)
            pairs = nn.relu(pairs + layers.outer_sum(own, other, mask))
            pairs = nn.relu(layers.PairDense(self.message, name=f"message_{block}")(pairs, mask))
            both = jnp.concatenate([h, layers.sum_pairs(pairs, mask, shares)], axis=2)
            h += nn.silu(layers.Dense(self.width, name=f"update_{block}")(both, mask))
            h = layers.LayerNorm(name=f"norm_{block}")(h, mask)
        pooled = jnp.hstack([layers.mean_pool(h, mask), layers.max_pool(h, mask)])
        return nn.Dense(2, name="output")(nn.relu(nn.Dense(64, name="hidden")(pooled)))


class ParticleNet(nn.Module):
    """ParticleNet-Lite (arXiv:1902.08570), from `jaxtag.layers`."""

    blocks: tuple[tuple[int, ...], ...] = ((32, 32, 32), (64, 64, 64))
    neighbours: int = 7

    @nn.compact
    def __call__(self, x: Array, training: bool = False) -> Array:
        mask, h, coordinates = layers.real_particles(x), x, x[:, :, 1:3]
        for block, widths in enumerate(self.blocks):
            edge_conv = layers.EdgeConv(widths, self.neighbours, name=f"block_{block}")
            h = coordinates = edge_conv(h, coordinates, mask, training)
        pooled = layers.mean_pool(h, mask)
        return nn.Dense(2, name="output")(nn.relu(nn.Dense(128, name="hidden")(pooled)))


class PlainAttention(nn.Module):
    """A transformer on padded particles, in Flax's own layers alone."""

    width: int = 32
    heads: int = 2
    blocks: int = 3

    @nn.compact
    def __call__(self, x: Array, training: bool = False) -> Array:
        mask, h = x[:, :, 0] > 0, nn.Dense(self.width, name="embed")(x)
        for block in range(self.blocks):
            attention = nn.MultiHeadDotProductAttention(self.heads, name=f"attention_{block}")
            h += attention(nn.LayerNorm(name=f"first_{block}")(h), mask=mask[:, None, None])
            hidden = nn.Dense(2 * self.width, name=f"up_{block}")(
                nn.LayerNorm(name=f"second_{block}")(h)
            )
            h += nn.Dense(self.width, name=f"down_{block}")(nn.relu(hidden))
        pooled = (h * mask[:, :, None]).sum(axis=1) / jnp.maximum(
            mask.sum(axis=1, keepdims=True), 1
        )
        return nn.Dense(2, name="output")(nn.relu(nn.Dense(64, name="hidden")(pooled)))


def cases() -> Iterator[Case]:
    inputs = jaxtag.inputs.SetInputs(types=False)
    for size, sample in (30, fat_jets), (50, jets_of_50):

        def job(model: nn.Module, jets: int, sample: Any = sample, **settings: Any) -> Job:
            return Job(jaxtag.Tagger(inputs, model), jets, 128, sample=sample, **settings)

        jobs = {
            "Message passing": job(MessagePassing(), 4096),
            "ParticleNet-Lite": job(ParticleNet(), 8192),
            "Plain Flax attention": job(PlainAttention(), 4096, through_fit=True),
            "Transformer without lowerings": job(
                jaxtag.models.Transformer(), 2048, lowerings=False
            ),
        }
        for name, x in jobs.items():
            yield from network_cases(
                f"{name}, jets of {size},", x, batch_sizes=(128,), scored_jets=SCORED_JETS
            )
