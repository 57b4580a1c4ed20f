"""What the inputs share that are built from particles on the device."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxtag._utils.errors import JaxtagError
from jaxtag.images.pixels import at_tower_centres
from jaxtag.inputs.base import BuiltInInputs, mirrored
from jaxtag.inputs.slots import Particles, compact
from jaxtag.jets import particle_types
from jaxtag.jets.batching import map_jets, per_slot
from jaxtag.jets.container import Jets, is_traced
from jaxtag.jets.kinematics import offsets_from_axis, principal_offsets, safe_divide
from jaxtag.jets.particle_types import UNKNOWN_CHARGED, charge_sign
from jaxtag.layers.step import Step

Types = bool | Literal["charge", "full"]


def has_only_charges(jets: Jets) -> bool:
    return jets.pid is not None and bool(np.any(np.abs(jets.pid) == UNKNOWN_CHARGED))


def _particles(jet: Jets, *, types: Types, towers: bool, centroid: bool, aligned: bool) -> Any:
    jet = at_tower_centres(jet) if towers else jet
    pt, (eta, phi) = jnp.asarray(jet.pt), offsets_from_axis(jet)
    if centroid:
        eta = jnp.where(pt == 0, 0, eta - safe_divide((pt * eta).sum(), pt.sum()))
    if aligned:
        eta, phi = (x * (pt > 0) for x in principal_offsets(pt, eta, phi))
    charge = kind = jnp.zeros(pt.shape, jnp.int8)
    if jet.pid is not None:
        pid = UNKNOWN_CHARGED * charge_sign(jet.pid) if types == "charge" else jet.pid
        classify = (
            particle_types.particle_species if types == "full" else particle_types.particle_type
        )
        charge, kind = (x.astype(jnp.int8) for x in (charge_sign(pid), classify(pid) * (pt != 0)))
    return tuple(map(per_slot, (pt, eta, phi, charge, kind)))


@dataclass(frozen=True, kw_only=True)
class FromParticles(BuiltInInputs):
    """The settings of all inputs that are built from a jet's particles.

    Attributes:
        types: Whether the model reads the charge and the five particle-flow types, which the jets must
            then have. With ``"charge"`` all count as hadrons; ``"full"`` tells 13 species apart.
        scale: The GeV in one unit of pT.
        logarithmic: Whether that pT, x, becomes log(1 + x).
        mirror: Whether training mirrors jets at random in η. Extra columns are not mirrored.
        mirror_phi: Whether it does so in φ, with opposite charges, which is only for labels that are blind to charge.
        towers: Whether constituents move to the centres of DeepTop's towers, within which a simulated one is at random.
        centroid: Whether Δη is from the pT-weighted mean η, which follows a shift of the jet, or the summed momentum's.
    """

    types: Types = True
    scale: float = 1.0
    logarithmic: bool = False
    mirror: bool = False
    mirror_phi: bool = False
    towers: bool = False
    centroid: bool = False
    aligned: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("scale", *["length"] * (self.length is not None))
        if self.types not in (True, False, "charge", "full"):
            raise JaxtagError(f"types must be True, False, 'charge' or 'full', not {self.types!r}")

    @property
    def needs_types(self) -> bool:  # type: ignore[override]
        return bool(self.types)

    @property
    def uses_tower_grid(self) -> bool:
        return self.towers

    def encode(self, jets: Jets) -> Particles:
        per_particle, per_jet = self.standardised(jets)
        if self.types in (True, "full") and not is_traced(jets.pid) and has_only_charges(jets):
            raise JaxtagError("this tagger needs particle types, but these jets have only charges")
        columns = map_jets(
            _particles,
            replace(jets, pid=jets.pid if self.types else None, particle_inputs={}, jet_inputs={}),
            types=self.types,
            towers=self.towers,
            centroid=self.centroid,
            aligned=self.aligned,
        )
        return compact(
            Particles._make([*columns, tuple(per_particle), tuple(per_jet), None]), self.length
        )

    def augment(self, encoded: Particles, step: Step) -> Particles:
        if not (self.mirror or self.mirror_phi):
            return encoded
        in_eta, in_phi = jnp.where(mirrored(step, self.mirror, self.mirror_phi), -1, 1)[:, :, None]
        return encoded._replace(
            eta=encoded.eta * in_eta,
            phi=encoded.phi * in_phi,
            charge=encoded.charge * in_phi,
            jet_eta=None if encoded.jet_eta is None else encoded.jet_eta * in_eta[:, 0],
        )

    @property
    def _kinds(self) -> int:
        return len(particle_types.SPECIES if self.types == "full" else particle_types.TYPES)

    def _stacked(self, particles: Particles, kinematics: list[Any]) -> Array:
        """Each particle's features: these, any charge and one-hot type, its extra columns, and its jet's."""
        one_hot = (particles.type == index for index in range(self._kinds))
        columns = [
            *kinematics,
            *([particles.charge, *one_hot] if self.types else []),
            *particles.particle_inputs,
            *(x[:, None] for x in particles.jet_inputs),
        ]
        return jnp.stack([x * (particles.pt > 0) for x in columns], axis=-1, dtype=jnp.float32)

    def _scaled(self, pt: Any) -> Array:
        return jnp.log1p(pt / self.scale) if self.logarithmic else pt / self.scale
