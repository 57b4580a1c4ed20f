"""Energy correlators and their ratios C2 (arXiv:1305.0007), D2 (1409.6298) and N2 (1609.07483)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag.jets import Jets
from jaxtag.jets.batching import map_jets, require
from jaxtag.jets.kinematics import Momenta, centred, delta_r2, safe_divide, safe_power, safe_sqrt


class Correlators(NamedTuple):
    """Each jet's normalised energy correlators, and their ratios.

    Here z_i = pT_i / Σ pT and θ_ij = ΔR_ij^β. A value is 0 if the jet has too few distinct directions for it.

    Attributes:
        e2: The sum of z_i z_j θ_ij over all pairs of constituents.
        e3: The sum of z_i z_j z_k θ_ij θ_ik θ_jk over all triplets.
        c2: The ratio C2 = e3 / e2².
        d2: The ratio D2 = e3 / e2³.
        n2: The ratio N2, which is C2 with only the two smallest θ of each triplet.
    """

    e2: Float[Array, " *jets"]
    e3: Float[Array, " *jets"]
    c2: Float[Array, " *jets"]
    d2: Float[Array, " *jets"]
    n2: Float[Array, " *jets"]


def energy_correlators(jets: Jets, *, beta: float = 1.0) -> Correlators:
    """Compute the energy correlators and their ratios C2 (arXiv:1305.0007), D2 (1409.6298) and N2 (1609.07483).

    They use each constituent's share of the scalar sum of pT, and the angles ΔR^β. Their cost grows as the cube
    of the number of constituents.

    Args:
        jets: A batch of jets, or one.
        beta: The angular exponent β, which must be positive.

    Returns:
        The correlators e2 and e3 and the three ratios, each with one value for each jet.

    Example:
        >>> d2 = energy_correlators(jets, beta=2.0).d2
    """
    require(beta > 0, f"beta must be positive, not {beta}")
    return map_jets(_correlators, jets, {"beta": beta})


def _correlators(jet: Jets, *, beta: float) -> Correlators:
    return correlators(centred(jet), beta)


def correlators(particles: Momenta, beta: float = 1.0) -> Correlators:
    """One jet's correlators. Sums run over ordered tuples, in which a repeated particle gives 0."""
    z = safe_divide(particles.pt, particles.pt.sum())
    angle = safe_power(safe_sqrt(delta_r2(particles, particles)), beta)
    pairs = z[:, None] * z[None, :]
    e2 = (pairs * angle).sum() / 2
    e3 = (pairs * angle * jnp.matmul(angle * z[None, :], angle, precision="highest")).sum() / 6

    @jax.checkpoint
    def two_smallest_angles(third: tuple[Array, Array]) -> Float[Array, ""]:
        """Summed over pairs, for one third particle at a time, so that memory stays quadratic."""
        share, to_third = third
        a, b = to_third[:, None], to_third[None, :]
        return share * (pairs * jnp.minimum(a, b) * jnp.minimum(jnp.maximum(a, b), angle)).sum()

    e3_of_two = jax.lax.map(two_smallest_angles, (z, angle)).sum() / 6
    # Dividing by e2 one power at a time keeps narrow jets from underflowing.
    c2, n2 = (safe_divide(safe_divide(x, e2), e2) for x in (e3, e3_of_two))
    return Correlators(e2, e3, c2, safe_divide(c2, e2), n2)
