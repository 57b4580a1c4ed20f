"""Clustering with a named algorithm."""

from typing import Literal

from jaxtag.batching import map_jets, per_slot, require
from jaxtag.jets import Jets
from jaxtag.kinematics import Momenta, centred
from jaxtag.ops import merge_history as primitive
from jaxtag.ops.merge_history import NONE, History

Algorithm = Literal["kt", "ca", "antikt"] | float
POWERS = {"kt": 1.0, "ca": 0.0, "antikt": -1.0}
UNBOUNDED = 1000.0  # FastJet's largest radius: everything ends in one jet


def cluster(particles: Momenta, algorithm: Algorithm, radius: float = UNBOUNDED) -> History:
    """One jet's merge history."""
    return cluster_into_jets(particles, algorithm, radius)[0]


def cluster_into_jets(
    particles: Momenta, algorithm: Algorithm, radius: float
) -> tuple[History, Momenta]:
    """One jet's merge history, and its inclusive jets by falling pT, with a slot per particle."""
    if isinstance(algorithm, str):
        require(
            algorithm in POWERS, f"unknown algorithm {algorithm!r}: choose from {', '.join(POWERS)}"
        )
        algorithm = POWERS[algorithm]
    require(abs(algorithm) <= 4, f"the algorithm's power must be from -4 to 4, not {algorithm}")
    require(
        (radius > 0) & (radius <= UNBOUNDED),
        f"the radius must be above 0 and at most {UNBOUNDED:g}, not {radius}",
    )
    return primitive.merge_history(particles, algorithm, radius)


def merge_history(jets: Jets, algorithm: Algorithm, radius: float = UNBOUNDED) -> History:
    """Every step of clustering each jet's constituents; each field has the shape of ``jets.pt``.

    ``algorithm`` is "kt", "ca" or "antikt", or the power p of the generalised measure.
    """
    return map_jets(_merge_history, jets, algorithm=algorithm, radius=radius)


def _merge_history(jet: Jets, *, algorithm: Algorithm, radius: float) -> History:
    fields = cluster(centred(jet), algorithm, radius)._asdict()
    indices = ("harder", "softer", "rank", "jet")
    return History(*(per_slot(x, NONE if name in indices else 0) for name, x in fields.items()))
