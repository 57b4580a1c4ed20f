"""Images that are made from particles on the device, without a calorimeter's grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxtag._utils.deposit import deposit
from jaxtag._utils.errors import JaxtagError
from jaxtag.inputs.base import Counts, beside_images
from jaxtag.inputs.particles import FromParticles
from jaxtag.inputs.slots import Particles
from jaxtag.jets import Jets


@dataclass(frozen=True, kw_only=True)
class _Pixelated(FromParticles):
    size: int = 33
    half_width: float = 0.4

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("size", "half_width")

    def encode_and_count(self, jets: Jets) -> tuple[Particles, Counts]:
        particles = self.encode(jets)
        return particles, np.count_nonzero((particles.pt > 0) & ~self._pixels(particles)[2], axis=1)

    def _sums(
        self, particles: Particles, values: Sequence[Any], *, by_type: bool
    ) -> Float[Array, "batch size size types values"]:
        kinds, (row, column, inside) = self._kinds if by_type else 1, self._pixels(particles)
        cell = jnp.where(inside, (row * self.size + column) * kinds + particles.type * by_type, 0)
        deposits = jnp.stack([x * inside for x in values], axis=-1, dtype=jnp.float32)
        sums = jax.vmap(deposit, (0, 0, None))(cell, deposits, self.size**2 * kinds)
        return sums.reshape(-1, self.size, self.size, kinds, len(values))

    def _pixels(
        self, particles: Particles
    ) -> tuple[Int[Array, "jets slots"], Int[Array, "jets slots"], Bool[Array, "jets slots"]]:
        floor: Any = np.floor if isinstance(particles.eta, np.ndarray) else jnp.floor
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
    """The FCN's images about the jet's axis, as (jets, η, φ, channels).

    The channels are each type's summed pT, each type's count, and the sum of each particle input. With
    jet inputs, it gives the pair of the images and their table. It also has the settings of `FromParticles`.

    Attributes:
        size: The number of pixels along each side.
        half_width: The Δη and Δφ from the centre to the edge. What lies beyond is left out.
    """

    def expand(self, encoded: Particles) -> Any:
        sums = self._sums(encoded, [encoded.pt, 1], by_type=bool(self.types))
        channels = [self._scaled(sums[..., 0]), sums[..., 1]]
        if encoded.particle_inputs:
            channels.append(self._sums(encoded, encoded.particle_inputs, by_type=False)[..., 0, :])
        return beside_images(jnp.concatenate(channels, axis=-1), encoded.jet_inputs)


@dataclass(frozen=True, kw_only=True)
class AlignedImageInputs(_Pixelated):
    """For the ConvNet: pT images that are centred, turned and flipped before pixelation (arXiv:1803.00107).

    The two axes run along and across the jet's major axis. With jet inputs, it gives the pair of the
    images and their table. Of the settings of `FromParticles`, it has no types and no mirrors.

    Attributes:
        size: The number of pixels along each side.
        half_width: The distance from the centre to the edge. What lies beyond is left out.
    """

    half_width: float = 1.5
    types: Literal[False] = False
    logarithmic: bool = True
    aligned: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._refuse_particle_inputs()
        if self.types or self.mirror or self.mirror_phi:
            raise JaxtagError(
                "aligned images have one channel and one orientation: no types or mirror"
            )

    def expand(self, encoded: Particles) -> Any:
        images = self._scaled(self._sums(encoded, [encoded.pt], by_type=False)[..., 0, 0])
        return beside_images(images, encoded.jet_inputs)
