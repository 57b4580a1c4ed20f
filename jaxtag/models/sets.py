"""Networks that read a jet as a set of particles."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag.models.layers import dense_relu, glorot, require_positive
from jaxtag.models.step import Step
from jaxtag.ops.sets import (
    ETA,
    HEAD_SIZE,
    PAIR_FEATURES,
    PAIR_NODES,
    PHI,
    Blocks,
    Dense,
    Sets,
    SetWeights,
    set_sums,
)

ANGLES = (ETA, PHI, 4, 5, 6, 7)  # the features of `SetInputs` that depend only on a direction
USUAL_PARTICLES = 30


class _SetNetwork(nn.Module):
    def _kernel(self, name: str, *shape: int, gain: float = 1.0) -> Array:
        stacked = tuple(range(len(shape) - 2))
        start = nn.initializers.variance_scaling(gain, "fan_in", "uniform", batch_axis=stacked)
        return self.param(name, start, shape)

    def _dense(self, name: str, *shape: int) -> Dense:
        bias = self.param(f"{name}_bias", nn.initializers.zeros, (*shape[:-2], shape[-1]))
        return Dense(self._kernel(name, *shape, gain=2.0), bias)

    def _layers(self, *sizes: int) -> tuple[Dense, ...]:
        return tuple(self._dense(f"particle_{i}", *sizes[i : i + 2]) for i in range(len(sizes) - 1))

    def _logits(
        self,
        sums: Float[Array, "batch 2 latent"],
        nodes: tuple[int, ...],
        *,
        plain_sum: bool = True,
    ) -> Float[Array, "batch 2"]:
        x = jnp.hstack([sums[:, 0] / USUAL_PARTICLES, sums[:, 1]]) if plain_sum else sums[:, 1]
        for layer, count in enumerate(nodes):
            x = dense_relu(self, x, count, f"dense_{layer}")
        return nn.Dense(2, kernel_init=glorot, name="output")(x)


class PFN(_SetNetwork):
    """A Particle Flow Network (arXiv:1810.05165): dense layers on each particle, sums, and dense layers."""

    particle_nodes: tuple[int, ...] = (64, 64, 64)
    jet_nodes: tuple[int, ...] = (128, 64)
    energy_flow: bool = False
    """Whether it sees only directions, weighted by pT, which makes it infrared and collinear safe."""

    def __post_init__(self) -> None:
        self.particle_nodes, self.jet_nodes = tuple(self.particle_nodes), tuple(self.jet_nodes)
        require_positive(self, ("particle_nodes", "jet_nodes"))
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Sets, step: Step | None = None) -> Float[Array, "batch 2"]:
        """The logits of background and signal."""
        first, *later = self._layers(
            len(ANGLES) if self.energy_flow else x.shape[2], *self.particle_nodes
        )
        if self.energy_flow:
            blind = jnp.zeros((x.shape[2], len(first.bias)), first.kernel.dtype)
            first = first._replace(kernel=blind.at[jnp.array(ANGLES)].set(first.kernel))
        sums = set_sums(x, SetWeights((first, *later)))
        return self._logits(sums, self.jet_nodes, plain_sum=not self.energy_flow)


class Transformer(_SetNetwork):
    """Attention between particles, steered by each pair's invariants as in ParT (arXiv:2202.03772).

    As in LorentzNet (arXiv:2201.08187), the pairs also send messages: here once, weighted by pT.
    """

    width: int = 32
    heads: int = 2
    blocks: int = 4
    jet_nodes: tuple[int, ...] = (128, 64)

    def __post_init__(self) -> None:
        self.jet_nodes = tuple(self.jet_nodes)
        require_positive(self, ("width", "heads", "blocks", "jet_nodes"))
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Sets, step: Step | None = None) -> Float[Array, "batch 2"]:
        """The logits of background and signal."""
        count, width, inner = self.blocks, self.width, self.heads * HEAD_SIZE
        projections: Any = self._kernel("query_key_value", count, 3, width, inner)
        projections *= jnp.array([HEAD_SIZE**-0.5, 1, 1], projections.dtype)[None, :, None, None]
        blocks = Blocks(
            self._kernel("pair_logits", count, PAIR_NODES, self.heads),
            projections.swapaxes(1, 2).reshape(count, width, 3 * inner),
            self._kernel("mix", count, inner, width, gain=1 / count),
            self._dense("up", count, width, 2 * width),
            self._kernel("down", count, 2 * width, width, gain=1 / count),
        )
        layers = self._layers(PAIR_NODES + x.shape[2], 2 * width, width, 2 * width)
        pairs = self._dense("pairs", PAIR_FEATURES, PAIR_NODES)
        return self._logits(set_sums(x, SetWeights(layers, pairs, blocks)), self.jet_nodes)
