"""The shapes that separate quark from gluon jets."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxtag.batching import map_jets
from jaxtag.jets import Jets
from jaxtag.kinematics import centred, safe_divide, safe_sqrt


class Shapes(NamedTuple):
    """The multiplicities are None for jets without ``pid``."""

    ptd: Float[Array, " *jets"]
    axis_major: Float[Array, " *jets"]
    axis_minor: Float[Array, " *jets"]
    n_charged: Int[Array, " *jets"] | None
    n_neutral: Int[Array, " *jets"] | None


def jet_shapes(jets: Jets) -> Shapes:
    """p_TD, the widths of the pT²-weighted ellipse in (η, φ), and the multiplicities."""
    return map_jets(shapes, jets)


def is_charged(pid: Int[Array, " *shape"]) -> Bool[Array, " *shape"]:
    """From a PDG id's digits: a hadron's are its quarks, of which the even ones are up-type."""
    pid = jnp.abs(pid)
    up_quarks = sum((pid // place % 10 > 0) & (pid // place % 2 == 0) for place in (10, 100, 1000))
    hadron = jnp.where(pid // 1000 % 10 > 0, up_quarks != 1, up_quarks == 1)
    elementary = ((pid >= 1) & (pid <= 6)) | (pid == 11) | (pid == 13) | (pid == 15) | (pid == 24)
    nucleus = pid // 10_000 % 1000 > 0
    return jnp.where(pid < 100, elementary, jnp.where(pid >= 10**9, nucleus, hadron))


def shapes(jet: Jets) -> Shapes:
    """One jet's shapes."""
    pt, eta, phi, _ = centred(
        Jets(jet.pt, jet.eta, jet.phi, jnp.zeros_like(jet.pt))
    )  # massless, y is η
    weight = safe_divide(pt**2, (pt**2).sum())
    eta, phi = (x - (weight * x).sum() for x in (eta, phi))

    # Variances along the principal axes are the eigenvalues, without cancellation in the smaller.
    skew, excess = 2 * (weight * eta * phi).sum(), (weight * (eta**2 - phi**2)).sum()
    tilt = jnp.arctan2(*jax.lax.stop_gradient((skew, excess))) / 2
    cos, sin = jnp.cos(tilt), jnp.sin(tilt)
    major, minor = (
        safe_sqrt((weight * x**2).sum()) for x in (cos * eta + sin * phi, cos * phi - sin * eta)
    )

    ptd = safe_divide(safe_sqrt((pt**2).sum()), pt.sum())
    if jet.pid is None:
        return Shapes(ptd, major, minor, None, None)
    charged = ((pt != 0) & is_charged(jnp.asarray(jet.pid))).sum()
    return Shapes(ptd, major, minor, charged, (pt != 0).sum() - charged)
