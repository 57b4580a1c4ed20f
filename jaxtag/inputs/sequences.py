"""The GRU's input."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxtag.inputs.base import Counts, in_units
from jaxtag.inputs.particles import FromParticles, Particles
from jaxtag.jets import Jets
from jaxtag.models import Step


@dataclass(frozen=True, kw_only=True)
class SequenceInputs(FromParticles):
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
        pt, eta, phi, *_ = particles = self._augmented(encoded, step)
        columns = [self._scaled(pt), eta / self.angle_scale, phi / self.angle_scale]
        return jnp.stack(columns + self._type_columns(particles), axis=-1, dtype=jnp.float32)

    def left_out(self, jets: Jets) -> Counts:
        if self.length is None:
            return super().left_out(jets)
        return (np.count_nonzero(jets.pt, axis=1) - self.length).clip(0)

    def explain(self) -> str:
        return (
            "Constituents by falling pT, then rows of zeros. The features are a pT of x GeV as "
            f"{in_units(self.scale, self.logarithmic)}; "
            f"Δη and Δφ from {self._axis_name()}, over "
            f"{self.angle_scale:g}{self._explain_type_columns()}.{self._explain_towers()}"
        )
