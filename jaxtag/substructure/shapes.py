"""The shapes that separate quark from gluon jets."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxtag.jets import Jets
from jaxtag.jets.batching import map_jets
from jaxtag.jets.kinematics import centred, safe_divide, safe_sqrt
from jaxtag.jets.particle_types import charge_sign


class Shapes(NamedTuple):
    """The shapes of each jet that separate quarks from gluons.

    Attributes:
        ptd: The momentum dispersion p_TD = √(Σ pT²) / Σ pT.
        axis_major: The jet's larger width in (η, φ), which is the square root of the larger eigenvalue of the
            constituents' pT²-weighted covariance.
        axis_minor: Its smaller width, from the smaller eigenvalue.
        n_charged: The number of charged constituents, or None for jets without ``pid``.
        n_neutral: The number of neutral constituents, or None for jets without ``pid``.
    """

    ptd: Float[Array, " *jets"]
    axis_major: Float[Array, " *jets"]
    axis_minor: Float[Array, " *jets"]
    n_charged: Int[Array, " *jets"] | None
    n_neutral: Int[Array, " *jets"] | None


def jet_shapes(jets: Jets) -> Shapes:
    """Compute p_TD, the widths of the pT²-weighted ellipse in (η, φ), and the multiplicities.

    Args:
        jets: A batch of jets, or one. The multiplicities need their ``pid``, in which 0 counts as neutral.

    Returns:
        The shapes, each with one value for each jet.

    Example:
        >>> ptd = jet_shapes(jets).ptd
    """
    return map_jets(shapes, jets)


def shapes(jet: Jets) -> Shapes:
    """One jet's shapes."""
    # Without masses, y is η.
    pt, eta, phi, _ = centred(Jets(jet.pt, jet.eta, jet.phi, jnp.zeros_like(jet.pt)))
    weight = safe_divide(pt**2, (pt**2).sum())
    eta, phi = (x - (weight * x).sum() for x in (eta, phi))

    # The eigenvalues are found as the variances along the principal axes. The closed formula would
    # give the smaller one as a difference of nearly equal numbers.
    skew, excess = 2 * (weight * eta * phi).sum(), (weight * (eta**2 - phi**2)).sum()
    tilt = jnp.arctan2(*jax.lax.stop_gradient((skew, excess))) / 2
    cos, sin = jnp.cos(tilt), jnp.sin(tilt)
    major, minor = (
        safe_sqrt((weight * x**2).sum()) for x in (cos * eta + sin * phi, cos * phi - sin * eta)
    )

    ptd = safe_divide(safe_sqrt((pt**2).sum()), pt.sum())
    if jet.pid is None:
        return Shapes(ptd, major, minor, None, None)
    charged = ((pt != 0) & (charge_sign(jnp.asarray(jet.pid)) != 0)).sum()
    return Shapes(ptd, major, minor, charged, (pt != 0).sum() - charged)
