"""The input of networks that work with four-momenta."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag.inputs.sets import SOFTEST, SetInputs
from jaxtag.inputs.slots import Particles
from jaxtag.jets.container import Jets, is_traced
from jaxtag.jets.kinematics import host_axes, jet_axis, minkowski

USUAL_PT, USUAL_PARTICLES = 80, 45  # of a jet; the pT is in units of ``scale``
# In units of the momenta. They keep a jet of one particle, and a very soft particle, finite.
LIGHTEST, LEAST_ENERGY = 0.01, 1e-4


@dataclass(frozen=True, kw_only=True)
class MomentumInputs(SetInputs):
    """`SetInputs` with four-momenta, and with features of the whole jet and of its rest frame.

    These come after feature 7, and before any types and extra columns. Constituents count as massless.

    | Feature | Meaning |
    | --- | --- |
    | 8 to 11 | E, px, py and pz, in a frame where a usual jet is nearly at rest, and in units of its mass |
    | 12 to 15 | The jet's log pT, its mass, its log mass, and its number of constituents |
    | 16, 17 | The constituent's energy in the jet's rest frame, and its logarithm |
    | 18 to 20 | Its direction there: along the jet's flight, along its major axis, and across that |
    | next, with ``jet_eta`` | The jet's η, and the constituent's \\|η\\| |

    A usual jet has a pT of 80 ``scale``, and a mass of that times ``angle_scale``.

    Attributes:
        jet_eta: Whether the model sees where the jet lies in η. It then needs jets in the detector's coordinates.
    """

    jet_eta: bool = False

    def encode(self, jets: Jets) -> Particles:
        encoded = super().encode(jets)
        if not self.jet_eta:
            return encoded
        eta = jax.vmap(jet_axis)(jets)[0] if is_traced(jets) else host_axes(jets)[1]
        return encoded._replace(jet_eta=eta.astype("float32"))

    def _kinematics(self, encoded: Particles) -> list[Float[Array, "batch slots"]]:
        features = super()._kinematics(encoded)
        _, eta, phi, _, along, across, *_ = features
        pt = jnp.asarray(encoded.pt) / (USUAL_PT * self.scale)
        momenta = _boosted(pt, eta, phi, self.angle_scale)
        total = momenta.sum(axis=1, keepdims=True)
        mass = jnp.sqrt(minkowski(total, total).clip(0) + LIGHTEST**2)
        energy = minkowski(momenta, total).clip(0) / mass + LEAST_ENERGY
        # E + px in the rest frame, where the jet's own is its mass.
        forward = (momenta[..., 0] + momenta[..., 1]) / (total[..., 0] + total[..., 1] + SOFTEST)
        count = (pt > 0).sum(axis=1, keepdims=True)
        # The numbers bring each feature to about 0 ± 1.
        features += [
            *jnp.unstack(momenta, axis=2),
            2 * jnp.log(pt.sum(axis=1, keepdims=True) + SOFTEST),
            3 * (mass - 0.8),
            jnp.log(mass) + 0.3,
            2 * jnp.log((count + 1) / USUAL_PARTICLES),
            10 * energy,
            jnp.log(50 * energy),
            jnp.minimum(forward * mass / energy - 1, 1),  # a massless jet has no rest frame
            along * pt / energy,
            across * pt / energy,
        ]
        if encoded.jet_eta is not None:
            axis = jnp.asarray(encoded.jet_eta)[:, None]
            features += [axis, jnp.abs(axis + eta) - 1]
        return features


def _boosted(
    pt: Float[Array, "batch slots"],
    eta: Float[Array, "batch slots"],
    phi: Float[Array, "batch slots"],
    angle: float,
) -> Float[Array, "batch slots 4"]:
    """Massless four-momenta over ``angle``, boosted against the x axis so that E + px shrinks by that factor.

    E − px is formed from half angles, since the plain difference would cancel in float32.
    """
    sinh, sin = jnp.sinh(eta / 2), jnp.sin(phi / 2)
    plus = 2 * pt * (1 + sinh**2 - sin**2)
    minus = 2 * pt * (sinh**2 + sin**2) / angle**2
    sideways = (pt * x / angle for x in (jnp.sin(phi), 2 * sinh * jnp.sqrt(1 + sinh**2)))
    return jnp.stack([(plus + minus) / 2, (plus - minus) / 2, *sideways], axis=2)
