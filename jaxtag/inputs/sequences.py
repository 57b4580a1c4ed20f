"""The GRU's input."""

from dataclasses import dataclass

from jax import Array
from jaxtyping import Float

from jaxtag.inputs.particles import FromParticles
from jaxtag.inputs.slots import Particles


@dataclass(frozen=True, kw_only=True)
class SequenceInputs(FromParticles):
    """Constituents by falling pT, as (jets, slots, features), with rows of zeros after them.

    The features are pT, Δη and Δφ; with ``types``, the charge and a one-hot type; and then any
    particle inputs and jet inputs. It also has the settings of `FromParticles`.

    Attributes:
        length: How many constituents are kept; None keeps all.
        angle_scale: The Δη or Δφ in one unit.
    """

    length: int | None = 64
    angle_scale: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("angle_scale")

    def expand(self, encoded: Particles) -> Float[Array, "batch slots features"]:
        angles = [x / self.angle_scale for x in (encoded.eta, encoded.phi)]
        return self._stacked(encoded, [self._scaled(encoded.pt), *angles])
