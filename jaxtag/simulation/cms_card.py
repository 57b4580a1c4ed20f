"""The parameters of the CMS card of Delphes 3.5.1 (arXiv:1307.6346). Energies are in GeV."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Real

Values = Float[np.ndarray, " n"]
Codes = Int[np.ndarray, " n"]

ELECTRON, MUON, PHOTON, NEUTRAL_HADRON = 11, 13, 22, 130
TRACKER_ETA, MIN_TRACK_PT = 2.5, 0.1
MIN_JET_PT = 20.0
MUON_EFFICIENCY, MUON_MIN_PT, MUON_MAX_ETA = 0.95, 10.0, 2.4
ISOLATION_RADIUS, ISOLATION_MIN_PT, ISOLATION_RATIO = 0.5, 0.5, 0.25

# By [hadron, electron, muon][|η| up to 1.5, beyond][pT up to 1, 100, beyond].
_EFFICIENCY = np.array(
    [
        [[0.70, 0.95, 0.95], [0.60, 0.85, 0.85]],
        [[0.73, 0.95, 0.99], [0.50, 0.83, 0.90]],
        [[0.75, 0.99, 0.99], [0.70, 0.98, 0.98]],
    ]
)
# σ(pT) / pT = a ⊕ b pT, by [hadron, electron, muon][|η| up to 0.5, 1.5, beyond][a, b].
_RESOLUTION = np.array(
    [
        [[0.06, 1.3e-3], [0.10, 1.7e-3], [0.25, 3.1e-3]],
        [[0.03, 1.3e-3], [0.05, 1.7e-3], [0.15, 3.1e-3]],
        [[0.01, 1.0e-4], [0.015, 1.5e-4], [0.025, 3.5e-4]],
    ]
)


def _track_kind(pid: Codes) -> Codes:
    return (np.abs(pid) == ELECTRON) + 2 * (np.abs(pid) == MUON)


def tracking_efficiency(pid: Codes, pt: Values, eta: Values) -> Values:
    efficiency = _EFFICIENCY[
        _track_kind(pid), 1 * (np.abs(eta) > 1.5), np.searchsorted([1, 100], pt)
    ]
    efficiency *= np.where((np.abs(pid) == MUON) & (pt > 1000), np.exp(0.5 - 5e-4 * pt), 1)
    return efficiency * ((pt > MIN_TRACK_PT) & (np.abs(eta) <= TRACKER_ETA))


def track_resolution(pid: Codes, pt: Values, eta: Values) -> Values:
    """Relative to pT, and at most 1."""
    floor, slope = _RESOLUTION[_track_kind(pid), np.searchsorted([0.5, 1.5], np.abs(eta))].T
    return np.minimum(np.hypot(floor, slope * pt), 1)


def jet_energy_scale(pt: Values, eta: Values) -> Values:
    return np.sqrt(1 + (2.5 - 0.15 * np.abs(eta)) ** 2 / pt)


class Layer(NamedTuple):
    """A calorimeter of rings in η, each cut into equal cells in φ."""

    edges: Float[np.ndarray, " rings+1"]
    cells: Int[np.ndarray, " rings"]
    resolution: Callable[[Values, Values], Values]
    """σ(E), given E and η."""
    min_energy: float
    min_significance: float
    neutral_pid: int


def _ecal_resolution(energy: Real[np.ndarray, " n"], eta: Values) -> Values:
    eta = np.abs(eta)
    crystals = np.sqrt((0.008 * energy) ** 2 + 0.11**2 * energy + 0.40**2)
    material = np.where(eta <= 1.5, 1 + 0.64 * eta**2, 2.16 + 5.6 * (eta - 2) ** 2)
    return np.where(
        eta <= 2.5, material * crystals, np.sqrt((0.107 * energy) ** 2 + 2.08**2 * energy)
    )


def _hcal_resolution(energy: Real[np.ndarray, " n"], eta: Values) -> Values:
    constant, stochastic = np.where(np.abs(eta) <= 3, [[0.05], [1.5]], [[0.13], [2.7]])
    return np.sqrt((constant * energy) ** 2 + stochastic**2 * energy)


def _rings(*regions: tuple[int, list[float]]) -> tuple[np.ndarray, np.ndarray]:
    """Edges and cells, from the cells per ring and the rings' outer edges, going out from η = 0."""
    outer = np.concatenate([edges for _, edges in regions])
    cells = np.concatenate([[count] * len(edges) for count, edges in regions])
    return np.concatenate([-outer[::-1], [0], outer]), np.concatenate([cells[::-1], cells])


_FORWARD = [*(3.125 + 0.175 * np.arange(9))]
_ENDCAP = [1.74, 1.83, 1.93, 2.043, 2.172, 2.322, 2.5, 2.65, 2.868, 2.95]
ECAL = Layer(
    *_rings((360, [*(0.0174 * np.arange(1, 171))]), (36, [*_FORWARD, 4.7, 5])),
    _ecal_resolution,
    min_energy=0.5,
    min_significance=2.0,
    neutral_pid=PHOTON,
)
HCAL = Layer(
    *_rings((72, [*(0.087 * np.arange(1, 20))]), (36, _ENDCAP + _FORWARD), (18, [4.7, 5])),
    _hcal_resolution,
    min_energy=1.0,
    min_significance=1.0,
    neutral_pid=NEUTRAL_HADRON,
)
