"""Clustering with a named algorithm."""

from typing import Literal

from jaxtag._ops.merge_history import NONE, UNBOUNDED, History, history_and_jets
from jaxtag.jets import Jets
from jaxtag.jets.batching import map_jets, per_slot, require
from jaxtag.jets.kinematics import Momenta, centred

Algorithm = Literal["kt", "ca", "antikt"] | float
KT, CA, ANTI_KT = 1.0, 0.0, -1.0
POWERS = {"kt": KT, "ca": CA, "antikt": ANTI_KT}


def jet_definition(algorithm: Algorithm, radius: float) -> dict[str, float]:
    """Check an algorithm and a radius, and return them as the ``power`` and ``radius`` of the distance measure."""
    if isinstance(algorithm, str):
        require(
            algorithm in POWERS, f"unknown algorithm {algorithm!r}: choose from {', '.join(POWERS)}"
        )
        algorithm = POWERS[algorithm]
    require(abs(algorithm) <= 4, f"the algorithm's power must be from -4 to 4, not {algorithm}")
    require(radius > 0, f"the radius must be positive, not {radius}")
    return {"power": algorithm, "radius": radius}


def cluster(particles: Momenta, power: float, radius: float = UNBOUNDED) -> History:
    """One jet's merge history."""
    return history_and_jets(particles, power, radius)[0]


def merge_history(jets: Jets, algorithm: Algorithm, radius: float = UNBOUNDED) -> History:
    """Cluster each jet's constituents, and record every step.

    The distance is min(pT_i^2p, pT_j^2p) ΔR² / R², with ΔR in rapidity and azimuth, and a merge adds the
    four-vectors. The values that are recorded carry no gradient.

    Args:
        jets: A batch of jets, or one. A "jet" can be a whole event.
        algorithm: "kt", "ca" or "antikt", or the power p of the generalised measure, from −4 to 4.
        radius: The radius R. The default is so large that all the constituents end in one jet.

    Returns:
        The two clusters of each step, with their distance, ΔR, pT and masses. Each field has the shape of
        ``jets.pt``.

    Example:
        >>> history = merge_history(jets, "kt")
    """
    return map_jets(_merge_history, jets, jet_definition(algorithm, radius))


def _merge_history(jet: Jets, *, power: float, radius: float) -> History:
    fields = cluster(centred(jet), power, radius)._asdict()
    indices = ("harder", "softer", "rank", "jet")
    return History(*(per_slot(x, NONE if name in indices else 0) for name, x in fields.items()))
