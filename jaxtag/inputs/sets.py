"""The input of the PFN and the transformer, and the default for a user's network."""

from dataclasses import dataclass
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag._utils.errors import JaxtagError
from jaxtag.inputs.particles import FromParticles
from jaxtag.inputs.slots import Particles
from jaxtag.jets.kinematics import principal_offsets, safe_divide, safe_sqrt

SOFTEST, NEAREST = 1e-3, 0.1  # in units; these keep logarithms finite


@dataclass(frozen=True, kw_only=True)
class SetInputs(FromParticles):
    """Each constituent's features, as (jets, slots, features), by falling pT and with rows of zeros after them.

    | Feature | Meaning |
    | --- | --- |
    | 0 | The share of the jet's summed pT, which is positive for every particle |
    | 1, 2 | Δη and Δφ from the jet's axis |
    | 3 | log(pT / ``scale`` + 0.001) |
    | 4, 5 | The offsets along and across the jet's major axis, over ``angle_scale`` |
    | 6, 7 | The distance d from the axis over ``angle_scale``, and log(d + 0.1) |
    | next, with ``types`` | The charge, and the type as one-hot |
    | last | The standardised particle inputs, and then the jet inputs, repeated for each particle |

    It also has the settings of `FromParticles`.

    Attributes:
        scale: The GeV in one unit of pT.
        angle_scale: The distance in η and φ in one unit.
        length: A fixed number of slots, past which the softest constituents are left out. None keeps all.
    """

    scale: float = 5.0
    angle_scale: float = 0.5
    logarithmic: Literal[True] = True
    length: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("angle_scale")
        if not self.logarithmic:
            raise JaxtagError("SetInputs always gives the logarithm of pT")

    def expand(self, encoded: Particles) -> Float[Array, "batch slots features"]:
        return self._stacked(encoded, self._kinematics(encoded))

    def _kinematics(self, encoded: Particles) -> list[Float[Array, "batch slots"]]:
        pt, eta, phi = map(jnp.asarray, encoded[:3])
        along, across = (x / self.angle_scale for x in jax.vmap(principal_offsets)(pt, eta, phi))
        distance = safe_sqrt(eta**2 + phi**2) / self.angle_scale
        share, log_pt = (
            safe_divide(pt, pt.sum(axis=1, keepdims=True)),
            jnp.log(pt / self.scale + SOFTEST),
        )
        return [share, eta, phi, log_pt, along, across, distance, jnp.log(distance + NEAREST)]
