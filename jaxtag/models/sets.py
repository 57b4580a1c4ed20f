"""Networks that read a jet as a set of particles."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag._ops.sets import (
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
from jaxtag._utils.errors import JaxtagError
from jaxtag.models.layers import dense_relu, glorot, require_positive
from jaxtag.models.step import Step

FEATURES = 8  # of `SetInputs`, without types
ANGLES = [ETA, PHI, *range(4, FEATURES)]  # those that depend only on a direction
USUAL_PARTICLES, MOST_SLOTS = 30, 1024


class SetNetwork(nn.Module):
    """`jaxtag._ops.sets.set_sums`, and then dense layers of ``jet_nodes``."""

    @nn.compact
    def __call__(self, x: Sets, step: Step | None = None) -> Float[Array, "batch 2"]:
        """The logits of background and signal."""
        weights = self.set_weights(x.shape[2])
        self.sow("intermediates", "set_weights", weights)
        if weights.pairs and x.shape[1] > MOST_SLOTS:
            raise JaxtagError(
                f"a transformer reads every pair, and takes jets of up to {MOST_SLOTS:,} "
                "constituents: use the PFN for more"
            )
        plain, by_share = set_sums(x, weights).swapaxes(0, 1)
        h = jnp.hstack([plain / USUAL_PARTICLES, by_share]) if self.counts else by_share
        for layer, nodes in enumerate(self.jet_nodes):
            h = dense_relu(self, h, nodes, f"dense_{layer}")
        return nn.Dense(2, kernel_init=glorot, name="output")(h)

    @property
    def counts(self) -> bool:
        """Whether the dense layers read the plain sums, beside those weighted by pT."""
        return True

    def set_weights(self, features: int) -> SetWeights:
        raise NotImplementedError

    def _kernel(self, name: str, *shape: int, gain: float = 1.0) -> Array:
        stacked = tuple(range(len(shape) - 2))
        start = nn.initializers.variance_scaling(gain, "fan_in", "uniform", batch_axis=stacked)
        return self.param(name, start, shape)

    def _dense(self, name: str, *shape: int) -> Dense:
        bias = self.param(f"{name}_bias", nn.initializers.zeros, (*shape[:-2], shape[-1]))
        return Dense(self._kernel(name, *shape, gain=2.0), bias)

    def _layers(self, *sizes: int) -> tuple[Dense, ...]:
        return tuple(self._dense(f"particle_{i}", *sizes[i : i + 2]) for i in range(len(sizes) - 1))


class PFN(SetNetwork):
    """A Particle Flow Network (arXiv:1810.05165): dense layers on each particle, sums, and dense layers."""

    particle_nodes: tuple[int, ...] = (64, 64, 64)
    jet_nodes: tuple[int, ...] = (128, 64)
    energy_flow: bool = False
    """Whether it sees only directions, weighted by pT, which makes it infrared and collinear safe."""

    def __post_init__(self) -> None:
        self.particle_nodes, self.jet_nodes = tuple(self.particle_nodes), tuple(self.jet_nodes)
        require_positive(self, ("particle_nodes", "jet_nodes"))
        super().__post_init__()

    @property
    def counts(self) -> bool:
        return not self.energy_flow

    def set_weights(self, features: int) -> SetWeights:
        if not self.energy_flow:
            return SetWeights(self._layers(features, *self.particle_nodes))
        first, *later = self._layers(len(ANGLES), *self.particle_nodes)
        rows = dict(zip(ANGLES, first.kernel, strict=True))
        kernel = jnp.stack([rows.get(i, jnp.zeros_like(first.bias)) for i in range(features)])
        return SetWeights((Dense(kernel, first.bias), *later))


class Transformer(SetNetwork):
    """Attention between particles, steered by each pair's invariants as in ParT (arXiv:2202.03772).

    As in LorentzNet (arXiv:2201.08187), the pairs also send messages: here once, weighted by pT.
    """

    width: int = 32
    heads: int = 3
    blocks: int = 3
    jet_nodes: tuple[int, ...] = (128, 64)

    def __post_init__(self) -> None:
        self.jet_nodes = tuple(self.jet_nodes)
        require_positive(self, ("width", "heads", "blocks", "jet_nodes"))
        super().__post_init__()

    def set_weights(self, features: int) -> SetWeights:
        count, width, inner = self.blocks, self.width, self.heads * HEAD_SIZE
        projections: Any = self._kernel("query_key_value", count, 3, width, inner)
        query, key, value = projections.swapaxes(0, 1)
        blocks = Blocks(
            self._kernel("pair_logits", count, PAIR_NODES, self.heads),
            jnp.concatenate([query * HEAD_SIZE**-0.5, key, value], axis=2),
            self._kernel("mix", count, inner, width, gain=1 / count),
            self._dense("up", count, width, 2 * width),
            self._kernel("down", count, 2 * width, width, gain=1 / count),
        )
        layers = self._layers(PAIR_NODES + features, 2 * width, width, 2 * width)
        return SetWeights(layers, self._dense("pairs", PAIR_FEATURES, PAIR_NODES), blocks)


def set_weights_of(model: SetNetwork, params: dict[str, Any], features: int) -> SetWeights:
    """A network's parameters, in the form that `set_sums` takes."""
    no_jets = jnp.zeros((0, 1, features))
    _, found = model.apply({"params": params}, no_jets, mutable="intermediates")
    return found["intermediates"]["set_weights"][0]
