"""Particle Flow and Energy Flow Networks (arXiv:1810.05165)."""

import flax.linen as nn
import jax.numpy as jnp

from jaxtag import layers
from jaxtag.models.parts import (
    ETA,
    PHI,
    SHARE,
    Logits,
    Sets,
    both_sums,
    classify,
    require_positive,
    uniform,
)

OTHER_ANGLES = slice(4, 8)  # the further features of `SetInputs` that depend only on a direction


class PFN(nn.Module):
    """A Particle Flow Network (arXiv:1810.05165): dense layers on each particle, sums, and dense layers.

    It reads `SetInputs`.

    Attributes:
        particle_nodes: The widths of the layers on each particle.
        jet_nodes: The widths of the layers after the sums.
        energy_flow: Whether it sees only directions, weighted by pT, which makes it infrared and collinear safe.
        classes: The number of logits.
        jet_inputs: With ``energy_flow``, how many of the last features are jet inputs, which it also reads.
    """

    particle_nodes: tuple[int, ...] = (64, 64, 64)
    jet_nodes: tuple[int, ...] = (128, 64)
    energy_flow: bool = False
    classes: int = 2
    jet_inputs: int = 0

    def __post_init__(self) -> None:
        self.particle_nodes, self.jet_nodes = tuple(self.particle_nodes), tuple(self.jet_nodes)
        require_positive(self, ("particle_nodes", "jet_nodes"))
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Sets, training: bool = False) -> Logits:
        mask, shares, h = layers.real_particles(x), x[:, :, SHARE], x
        if self.energy_flow:
            seen = (slice(ETA, PHI + 1), OTHER_ANGLES, slice(x.shape[2] - self.jet_inputs, None))
            h = jnp.concatenate([x[:, :, features] for features in seen], axis=2)
        for layer, nodes in enumerate(self.particle_nodes):
            h = nn.relu(layers.Dense(nodes, True, uniform(2), name=f"particle_{layer}")(h, mask))
        sums = layers.sum_pool(h, mask, shares) if self.energy_flow else both_sums(h, mask, shares)
        return classify(self, sums, self.jet_nodes)
