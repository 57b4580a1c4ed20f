"""The impact parameters d0 and dz that a tracker measures, in mm."""

import numpy as np
from jaxtyping import Bool, Float

from jaxtag.data.finder import axis
from jaxtag.simulation.events import Particles
from jaxtag.simulation.response.propagation import closest_approach

Impact = Float[np.ndarray, "tracks 4"]
"""d0, dz, and their errors."""

# σ = a + b / (pT + c), by [|η| up to 0.9, 1.4, beyond][d0, dz][a, b, c]. These are our fits to the CMS tracker's
# resolutions (arXiv:1405.6569) as JetClass tabulates them, which they follow within 7% on average, and 21% at worst.
_ETA_LIMITS = [0.9, 1.4]
_RESOLUTION = np.array(
    [
        [[0.0103, 0.0783, 0.049], [0.0290, 0.0936, 0.0587]],
        [[0.0092, 0.0956, 0.0356], [0.0320, 0.1745, 0.0438]],
        [[0.0122, 0.1439, -0.004], [0.0692, 0.5934, 0.0299]],
    ]
)
SAME_VERTEX = 3.0  # standard deviations of dz


def measure_impact(tracks: Particles, field: float, rng: np.random.Generator) -> Impact:
    pt, eta, _ = axis(tracks.momentum)
    floor, scattering, offset = _RESOLUTION[np.searchsorted(_ETA_LIMITS, np.abs(eta))].T
    error = (floor + scattering / (pt + offset)).T
    return np.hstack([rng.normal(closest_approach(tracks, field), error), error])


def is_from_elsewhere(impact: Impact) -> Bool[np.ndarray, " tracks"]:
    """Whether each track is told from those of the hard collision by its dz."""
    return np.abs(impact[:, 1]) > SAME_VERTEX * impact[:, 3]
