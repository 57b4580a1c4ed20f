"""What the inputs share that are built from particles on the device."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxtag._utils.errors import JaxtagError
from jaxtag.images.pixels import ETA_STEP, PHI_STEP, at_tower_centres
from jaxtag.inputs.base import Inputs, mirrored
from jaxtag.jets import Jets
from jaxtag.jets.batching import map_jets, per_slot
from jaxtag.jets.kinematics import offsets_from_axis, principal_offsets, safe_divide
from jaxtag.jets.particle_types import TYPES, UNKNOWN_CHARGED, charge_sign, particle_type
from jaxtag.models import Step

WIDTH_STEP = 32  # few widths, so few programs to compile
ALIGNED_OFFSETS = (
    "Aligned offsets are Δη and Δφ from the pT centroid, turned to lie along and across the major "
    "axis, each with the sign that makes its pT-weighted third moment positive."
)


class Particles(NamedTuple):
    """Constituents by falling pT and then zeros, with η and φ measured from the jet's axis."""

    pt: Float[Array | np.ndarray, "jets slots"]
    eta: Float[Array | np.ndarray, "jets slots"]
    phi: Float[Array | np.ndarray, "jets slots"]
    charge: Int[Array | np.ndarray, "jets slots"]
    type: Int[Array | np.ndarray, "jets slots"]


def has_only_charges(jets: Jets) -> bool:
    return jets.pid is not None and bool(np.any(np.abs(jets.pid) == UNKNOWN_CHARGED))


def _particles(
    jet: Jets, *, as_hadrons: bool, towers: bool, centroid: bool, aligned: bool
) -> Particles:
    jet = at_tower_centres(jet) if towers else jet
    pt, (eta, phi) = jnp.asarray(jet.pt), offsets_from_axis(jet)
    if centroid:
        eta = jnp.where(pt == 0, 0, eta - safe_divide((pt * eta).sum(), pt.sum()))
    pid = jnp.zeros(pt.shape, jnp.int32) if jet.pid is None else jnp.where(pt == 0, 0, jet.pid)
    pid = UNKNOWN_CHARGED * charge_sign(pid) if as_hadrons else pid
    kind = (particle_type(pid) * (pt != 0) * (jet.pid is not None)).astype(jnp.int8)
    charge = charge_sign(pid).astype(jnp.int8)
    if aligned:
        eta, phi = (x * (pt > 0) for x in principal_offsets(pt, eta, phi))
    return Particles(*map(per_slot, (pt, eta, phi, charge, kind)))


def _sort_by_pt(particles: Particles) -> None:
    """In place, with ties broken by angle. Most files are in order already, and sorting is slow."""
    pt, eta, phi, _, _ = particles
    rows = np.flatnonzero(((pt[:, 1:] >= pt[:, :-1]) & (pt[:, 1:] > 0)).any(axis=1))
    order = np.lexsort((phi[rows], eta[rows], -pt[rows]))
    for column in particles:
        column[rows] = np.take_along_axis(column[rows], order, axis=1)


@dataclass(frozen=True, kw_only=True)
class FromParticles(Inputs):
    types: bool | Literal["charge"] = True
    """Whether the model reads particle types, which the jets must then have. With "charge" all count as hadrons."""
    scale: float = 1.0
    """The GeV in one unit of pT."""
    logarithmic: bool = False
    """Whether that pT, x, becomes log(1 + x)."""
    mirror: bool = False
    """Whether training mirrors jets at random in η."""
    mirror_phi: bool = False
    """Whether it does so in φ, with opposite charges, which is only for labels that are blind to charge."""
    towers: bool = False
    """Whether constituents move to the centres of DeepTop's towers, within which a simulated one lies at random."""
    centroid: bool = False
    """Whether Δη is from the pT-weighted mean η. Unlike the summed momentum's η, that follows a shift of the jet."""
    aligned: ClassVar[bool] = False

    @property
    def needs_types(self) -> bool:
        return bool(self.types)

    @property
    def uses_tower_grid(self) -> bool:
        return self.towers

    def encode(self, jets: Jets) -> Particles:
        particles = self._particles(jets)
        _sort_by_pt(particles)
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
            towers=self.towers,
            centroid=self.centroid,
            aligned=self.aligned,
        )

    def _type_names(self) -> str:
        return ", ".join(TYPES) + " (every particle counts as a hadron)" * (self.types == "charge")

    def _type_columns(self, particles: Particles) -> list[Any]:
        """The charge and a one-hot type, if the model reads them."""
        one_hot = ((particles.type == index) & (particles.pt > 0) for index in range(len(TYPES)))
        return [particles.charge, *one_hot] if self.types else []

    def _explain_type_columns(self) -> str:
        text = f"; the charge; and 1 or 0 for each of the types {self._type_names()}"
        return text if self.types else ""

    def _explain_towers(self) -> str:
        grid = f"{ETA_STEP:g} × {PHI_STEP:.6g}, with a corner at η = φ = 0"
        return f" Constituents first move to the centres of cells of {grid}." * self.towers

    def _axis_name(self) -> str:
        axis = "the axis of the summed momentum"
        return f"{axis} in φ, and the pT-weighted mean in η" if self.centroid else axis

    def _width(self, most_constituents: int) -> int:
        return max(most_constituents + -most_constituents % WIDTH_STEP, WIDTH_STEP)

    def _augmented(self, particles: Particles, step: Step | None) -> Particles:
        if step is None or not (self.mirror or self.mirror_phi):
            return particles
        in_eta, in_phi = jnp.where(mirrored(step, self.mirror, self.mirror_phi), -1, 1)[:, :, None]
        return particles._replace(
            eta=particles.eta * in_eta, phi=particles.phi * in_phi, charge=particles.charge * in_phi
        )

    def _scaled(self, pt: Any) -> Array:
        return jnp.log1p(pt / self.scale) if self.logarithmic else pt / self.scale
