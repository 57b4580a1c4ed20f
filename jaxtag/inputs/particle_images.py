"""Images that are made from particles on the device, without a calorimeter's grid."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxtag._utils.deposit import deposit
from jaxtag._utils.errors import JaxtagError
from jaxtag.inputs.base import Counts, in_units
from jaxtag.inputs.particles import ALIGNED_OFFSETS, FromParticles, Particles
from jaxtag.jets import Jets
from jaxtag.jets.particle_types import TYPES
from jaxtag.models import Step


@dataclass(frozen=True, kw_only=True)
class _Pixelated(FromParticles):
    size: int = 33
    half_width: float = 0.4

    def __post_init__(self) -> None:
        self._require_positive("scale", "size", "half_width")

    def encode_and_count(self, jets: Jets) -> tuple[Particles, Counts]:
        particles = self.encode(jets)
        return particles, np.count_nonzero((particles.pt > 0) & ~self._pixels(particles)[2], axis=1)

    def left_out(self, jets: Jets) -> Counts:
        return self.encode_and_count(jets)[1]

    def _sums(
        self, particles: Particles, *values: Any
    ) -> Float[Array, "batch size size types values"]:
        kinds, (row, column, inside) = len(TYPES) if self.types else 1, self._pixels(particles)
        cell = jnp.where(inside, (row * self.size + column) * kinds + particles.type, 0)
        deposits = jnp.stack([x * inside for x in values], axis=-1, dtype=jnp.float32)
        sums = jax.vmap(deposit, (0, 0, None))(cell, deposits, self.size**2 * kinds)
        return sums.reshape(len(sums), self.size, self.size, kinds, len(values))

    def _pixels(
        self, particles: Particles
    ) -> tuple[Int[Array, "jets slots"], Int[Array, "jets slots"], Bool[Array, "jets slots"]]:
        floor = particles.eta.__array_namespace__().floor  # NumPy's or JAX's
        row, column = (
            floor((x / self.half_width + 1) * (self.size / 2)).astype(np.int32)
            for x in (particles.eta, particles.phi)
        )
        inside = (
            (particles.pt > 0)
            & (row >= 0)
            & (row < self.size)
            & (column >= 0)
            & (column < self.size)
        )
        return row, column, inside  # type: ignore[return-value]


@dataclass(frozen=True, kw_only=True)
class ParticleImageInputs(_Pixelated):
    """Images about the jet's axis, indexed [η, φ, channel]: each type's summed pT, then each type's count."""

    def expand(
        self, encoded: Particles, step: Step | None = None
    ) -> Float[Array, "batch size size channels"]:
        particles = self._augmented(encoded, step)
        sums = self._sums(particles, particles.pt, 1)
        return jnp.concatenate([self._scaled(sums[..., 0]), sums[..., 1]], axis=-1)

    def explain(self) -> str:
        kinds = f", each for the types {self._type_names()} in that order" if self.types else ""
        return (
            f"Indexed [η, φ, channel], over ±{self.half_width:g} about {self._axis_name()}. "
            "The channels are "
            f"the summed pT and then the number of particles{kinds}. A sum of x GeV is given as "
            f"{in_units(self.scale, self.logarithmic)}.{self._explain_towers()}"
        )


@dataclass(frozen=True, kw_only=True)
class AlignedImageInputs(_Pixelated):
    """For the ConvNet: pT images that are centred, turned and flipped before pixelation (arXiv:1803.00107)."""

    half_width: float = 1.5
    types: Literal[False] = False
    logarithmic: bool = True
    aligned: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.types or self.mirror or self.mirror_phi:
            raise JaxtagError(
                "aligned images have one channel and one orientation: no types or mirror"
            )

    def expand(
        self, encoded: Particles, step: Step | None = None
    ) -> Float[Array, "batch size size"]:
        return self._scaled(self._sums(encoded, encoded.pt)[..., 0, 0])

    def explain(self) -> str:
        return (
            f"Summed pT over ±{self.half_width:g}, indexed by the two aligned offsets. {ALIGNED_OFFSETS} "
            f"A sum of x GeV is given as {in_units(self.scale, self.logarithmic)}.{self._explain_towers()}"
        )
