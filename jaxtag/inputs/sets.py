"""The input of the PFN and the transformer."""

from dataclasses import dataclass
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag._utils.errors import JaxtagError
from jaxtag.inputs.particles import ALIGNED_OFFSETS, FromParticles, Particles
from jaxtag.jets.kinematics import principal_offsets, safe_divide
from jaxtag.models import Step

SOFTEST, NEAREST = 1e-3, 0.1  # in units; these keep logarithms finite


@dataclass(frozen=True, kw_only=True)
class SetInputs(FromParticles):
    """Eight features of each constituent, and with ``types`` its charge and a one-hot type."""

    scale: float = 5.0
    angle_scale: float = 0.5
    """The distance in η and φ in one unit."""
    logarithmic: Literal[True] = True

    def __post_init__(self) -> None:
        self._require_positive("scale", "angle_scale")
        if not self.logarithmic:
            raise JaxtagError("SetInputs always gives the logarithm of pT")

    def expand(
        self, encoded: Particles, step: Step | None = None
    ) -> Float[Array, "batch slots features"]:
        particles = self._augmented(encoded, step)
        pt, eta, phi = map(jnp.asarray, particles[:3])
        along, across = (x / self.angle_scale for x in jax.vmap(principal_offsets)(pt, eta, phi))
        distance = jnp.sqrt(eta**2 + phi**2) / self.angle_scale
        columns = [
            safe_divide(pt, pt.sum(axis=1, keepdims=True)),
            eta,
            phi,
            jnp.log(pt / self.scale + SOFTEST),
            along,
            across,
            distance,
            jnp.log(distance + NEAREST),
            *self._type_columns(particles),
        ]
        return jnp.stack([x * (pt > 0) for x in columns], axis=-1, dtype=jnp.float32)

    def explain(self) -> str:
        return (
            "Constituents in any order, with rows of zeros as padding. The features are the share of the "
            f"summed pT; Δη and Δφ from {self._axis_name()}; "
            f"log(pT / {self.scale:g} GeV + {SOFTEST:g}); the two aligned offsets and the distance d from "
            f"the axis, each over {self.angle_scale:g}; log(d / {self.angle_scale:g} + {NEAREST:g})"
            f"{self._explain_type_columns()}. {ALIGNED_OFFSETS}{self._explain_towers()}"
        )
