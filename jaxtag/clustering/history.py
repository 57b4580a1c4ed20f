"""Clustering one jet's particles with a named algorithm."""

from typing import Literal

from jaxtag.errors import JaxtagError
from jaxtag.kinematics import Momenta
from jaxtag.ops.merge_history import History, merge_history

Algorithm = Literal["kt", "ca", "antikt"] | float
POWERS = {"kt": 1.0, "ca": 0.0, "antikt": -1.0}
UNBOUNDED = 1000.0  # FastJet's largest radius: everything ends in one jet


def cluster(particles: Momenta, algorithm: Algorithm, radius: float = UNBOUNDED) -> History:
    """The merge history under kT, C/A or anti-kT, or under the measure's power p as a number."""
    if isinstance(algorithm, str) and algorithm not in POWERS:
        raise JaxtagError(f"unknown algorithm {algorithm!r}: choose from {', '.join(POWERS)}")
    return merge_history(
        particles, POWERS[algorithm] if isinstance(algorithm, str) else algorithm, radius
    )
