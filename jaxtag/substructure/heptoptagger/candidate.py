"""From a triplet of hard substructures to a top candidate: filtering, three subjets, the mass plane."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float

from jaxtag._ops.merge_history import history_and_jets
from jaxtag.clustering.history import CA, cluster
from jaxtag.clustering.subjets import exclusive_subjets
from jaxtag.jets.kinematics import Momenta, combine, delta_r2, safe_divide

TOP_MASS, W_MASS = 172.3, 80.4
FILTER_RADIUS, FILTER_PIECES = 0.3, 5
W_TOLERANCE, MIN_M23_SHARE, ARCTAN_RANGE = 0.15, 0.35, (0.2, 1.3)
PAIRS_AND_ALL = np.array([[1, 1, 0], [1, 0, 1], [0, 1, 1], [1, 1, 1]], bool)


class Candidate(NamedTuple):
    pt: Float[Array, ""]
    mass: Float[Array, ""]
    f_rec: Float[Array, ""]
    has_three_pieces: Bool[Array, ""]
    in_mass_plane: Bool[Array, ""]


def filter_triplet(particles: Momenta, members: Bool[Array, "3 particles"]) -> Candidate:
    axes = combine(particles, members)
    closest: Any = jnp.sqrt(jnp.where(np.eye(3, dtype=bool), jnp.inf, delta_r2(axes, axes)).min())
    radius = (closest / 2).clip(1e-9, FILTER_RADIUS)
    _, found = history_and_jets(particles.only(members.any(axis=0)), CA, radius)
    pieces = found.first(FILTER_PIECES)

    subjets, _ = exclusive_subjets(pieces, cluster(pieces, CA), 3)
    sums = combine(subjets, jnp.asarray(PAIRS_AND_ALL))
    shares = safe_divide(sums.mass[:3], sums.mass[3])
    f_rec = jnp.abs(shares / (W_MASS / TOP_MASS) - 1).min()
    return Candidate(sums.pt[3], sums.mass[3], f_rec, pieces.pt[2] > 0, _in_mass_plane(*shares))


def _in_mass_plane(m12: Array, m13: Array, m23: Array) -> Bool[Array, ""]:
    """Whether one pair of subjets can be the W. Masses are shares of the candidate's."""
    low, high = ((1 + side * W_TOLERANCE) * W_MASS / TOP_MASS for side in (-1, 1))

    def between(x: Array, lower: Array | float, upper: Array | float) -> Bool[Array, ""]:
        return (lower < x) & (x < upper)

    def is_w(pair: Array, other: Array) -> Bool[Array, ""]:
        both = pair**2 + other**2
        return (m23 > MIN_M23_SHARE) & between(
            (1 - m23**2) * pair**2, low**2 * both, high**2 * both
        )

    soft_pair_is_w = between(jnp.arctan2(m13, m12), *ARCTAN_RANGE) & between(m23, low, high)
    return soft_pair_is_w | is_w(m12, m13) | is_w(m13, m12)
