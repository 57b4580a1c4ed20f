"""The inputs that are built from particles on the device: the FCN's images and the GRU's sequences."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxtag.batching import map_jets, per_slot
from jaxtag.deposit import deposit
from jaxtag.errors import JaxtagError
from jaxtag.inputs.base import Inputs, in_units, mirrored
from jaxtag.jets import Jets
from jaxtag.kinematics import offsets_from_axis
from jaxtag.models import Step
from jaxtag.particle_types import TYPES, UNKNOWN_CHARGED, charge_sign, particle_type

WIDTH_STEP = 32  # few widths, so few programs to compile


class Particles(NamedTuple):
    """Constituents by falling pT and then zeros, with η and φ measured from the jet's axis."""

    pt: Float[Array | np.ndarray, "jets slots"]
    eta: Float[Array | np.ndarray, "jets slots"]
    phi: Float[Array | np.ndarray, "jets slots"]
    charge: Int[Array | np.ndarray, "jets slots"]
    type: Int[Array | np.ndarray, "jets slots"]


def has_only_charges(jets: Jets) -> bool:
    return jets.pid is not None and bool(np.any(np.abs(jets.pid) == UNKNOWN_CHARGED))


def _particles(jet: Jets, *, as_hadrons: bool) -> Particles:
    pt, (eta, phi) = jnp.asarray(jet.pt), offsets_from_axis(jet)
    pid = jnp.zeros(pt.shape, jnp.int32) if jet.pid is None else jnp.where(pt == 0, 0, jet.pid)
    pid = UNKNOWN_CHARGED * charge_sign(pid) if as_hadrons else pid
    order, eta, phi, pid = jax.lax.sort((-pt, eta, phi, pid), num_keys=3)
    kind = (particle_type(pid) * (order != 0) * (jet.pid is not None)).astype(jnp.int8)
    return Particles(
        *map(per_slot, (jnp.abs(order), eta, phi, charge_sign(pid).astype(jnp.int8), kind))
    )


@dataclass(frozen=True, kw_only=True)
class _FromParticles(Inputs):
    types: bool | Literal["charge"] = True
    """Whether the model reads particle types, which the jets must then have. With "charge" all count as hadrons."""
    scale: float = 1.0
    """The GeV in one unit of pT."""
    logarithmic: bool = False
    """Whether that pT, x, becomes log(1 + x)."""
    mirror: bool = False
    """Whether training mirrors jets at random."""

    @property
    def needs_types(self) -> bool:
        return bool(self.types)

    def encode(self, jets: Jets) -> Particles:
        particles = self._particles(jets)
        width = self._width(int(np.count_nonzero(particles.pt.any(axis=0))))
        return Particles(
            *(np.pad(x[:, :width], ((0, 0), (0, max(width - x.shape[1], 0)))) for x in particles)
        )

    def _particles(self, jets: Jets) -> Particles:
        if self.types and jets.pid is None:
            raise JaxtagError("this tagger needs particle types, but these jets have no pid")
        if self.types is True and has_only_charges(jets):
            raise JaxtagError("this tagger needs particle types, but these jets have only charges")
        return map_jets(
            _particles,
            jets if self.types else replace(jets, pid=None),
            as_hadrons=self.types == "charge",
        )

    def _type_names(self) -> str:
        return ", ".join(TYPES) + " (every particle counts as a hadron)" * (self.types == "charge")

    def _width(self, most_constituents: int) -> int:
        return max(most_constituents + -most_constituents % WIDTH_STEP, WIDTH_STEP)

    def _augmented(self, particles: Particles, step: Step | None) -> Particles:
        if step is None or not self.mirror:
            return particles
        in_eta, in_phi = jnp.where(mirrored(step), -1, 1)[:, :, None]
        # In a magnetic field, the mirror image in φ has opposite charges.
        return particles._replace(
            eta=particles.eta * in_eta, phi=particles.phi * in_phi, charge=particles.charge * in_phi
        )

    def _scaled(self, pt: Any) -> Array:
        return jnp.log1p(pt / self.scale) if self.logarithmic else pt / self.scale


@dataclass(frozen=True, kw_only=True)
class ParticleImageInputs(_FromParticles):
    """Images about the jet's axis, indexed [η, φ, channel]: each type's summed pT, then each type's count."""

    size: int = 33
    half_width: float = 0.4

    def __post_init__(self) -> None:
        self._require_positive("scale", "size", "half_width")

    def expand(
        self, encoded: Particles, step: Step | None = None
    ) -> Float[Array, "batch size size channels"]:
        particles, kinds = self._augmented(encoded, step), len(TYPES) if self.types else 1
        row, column, inside = self._pixels(particles)
        values = jnp.stack([particles.pt * inside, inside], axis=-1, dtype=jnp.float32)
        cell = (row * self.size + column) * kinds + particles.type
        sums = jax.vmap(deposit, (0, 0, None))(
            jnp.where(inside, cell, 0), values, self.size**2 * kinds
        )
        pt, count = (sums[..., i].reshape(-1, self.size, self.size, kinds) for i in range(2))
        return jnp.concatenate([self._scaled(pt), count], axis=-1)

    def left_out(self, jets: Jets) -> int:
        particles = self._particles(jets)
        return int(np.count_nonzero(particles.pt) - np.count_nonzero(self._pixels(particles)[2]))

    def explain(self) -> str:
        kinds = f", each for the types {self._type_names()} in that order" if self.types else ""
        return (
            f"Indexed [η, φ, channel], over ±{self.half_width:g} about the axis of the "
            "summed momentum. The channels are "
            f"the summed pT and then the number of particles{kinds}. A sum of x GeV is given as "
            f"{in_units(self.scale, self.logarithmic)}."
        )

    def _pixels(
        self, particles: Particles
    ) -> tuple[Int[Array, "jets slots"], Int[Array, "jets slots"], Bool[Array, "jets slots"]]:
        row, column = (
            ((x / self.half_width + 1) * (self.size / 2) // 1).astype(np.int32)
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
class SequenceInputs(_FromParticles):
    """For each constituent, by falling pT: pT, Δη, Δφ, and with ``types`` the charge and a one-hot type."""

    length: int | None = 64
    """How many constituents are kept; None keeps all."""
    angle_scale: float = 1.0
    """The Δη or Δφ in one unit."""

    def __post_init__(self) -> None:
        self._require_positive(
            "scale", "angle_scale", *(() if self.length is None else ("length",))
        )

    def _width(self, most_constituents: int) -> int:
        return self.length or super()._width(most_constituents)

    def expand(
        self, encoded: Particles, step: Step | None = None
    ) -> Float[Array, "batch length features"]:
        pt, eta, phi, charge, kind = self._augmented(encoded, step)
        columns = [self._scaled(pt), eta / self.angle_scale, phi / self.angle_scale]
        if self.types:
            columns += [charge, *((kind == index) & (pt > 0) for index in range(len(TYPES)))]
        return jnp.stack(columns, axis=-1, dtype=jnp.float32)

    def left_out(self, jets: Jets) -> int:
        count = np.count_nonzero(jets.pt, axis=1)
        return int((count - self.length).clip(0).sum()) if self.length else 0

    def explain(self) -> str:
        kinds = (
            f"; the charge; and 1 or 0 for each of the types {self._type_names()}"
            if self.types
            else ""
        )
        return (
            "Constituents by falling pT, then rows of zeros. The features are a pT of x GeV as "
            f"{in_units(self.scale, self.logarithmic)}; "
            f"Δη and Δφ from the axis of the summed momentum, over {self.angle_scale:g}{kinds}."
        )
