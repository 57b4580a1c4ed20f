"""The parameters of Delphes's detector cards (arXiv:1307.6346). Energies are in GeV."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Real

from jaxtag.simulation.response.propagation import Solenoid

Values = Float[np.ndarray, " n"]
Codes = Int[np.ndarray, " n"]

ELECTRON, MUON, PHOTON, NEUTRAL_HADRON = 11, 13, 22, 130
TRACKER_ETA, MIN_TRACK_PT = 2.5, 0.1

# By [hadron, electron, muon][|η| up to 1.5, beyond][pT up to 1, 100, beyond].
_EFFICIENCY = np.array(
    [
        [[0.70, 0.95, 0.95], [0.60, 0.85, 0.85]],
        [[0.73, 0.95, 0.99], [0.50, 0.83, 0.90]],
        [[0.75, 0.99, 0.99], [0.70, 0.98, 0.98]],
    ]
)
# σ(pT) / pT = a ⊕ b pT, by [|η| up to 0.5, 1.5, beyond][a, b].
_HADRON_TRACKS = [[0.06, 1.3e-3], [0.10, 1.7e-3], [0.25, 3.1e-3]]
_CMS_ELECTRONS = [[0.03, 1.3e-3], [0.05, 1.7e-3], [0.15, 3.1e-3]]
_CMS_MUONS = [[0.01, 1.0e-4], [0.015, 1.5e-4], [0.025, 3.5e-4]]
_ATLAS_MUONS = [[0.02, 2e-4], [0.03, 3e-4], [0.06, 6e-4]]


class Layer(NamedTuple):
    """A calorimeter of rings in η, each cut into equal cells in φ."""

    edges: Float[np.ndarray, " rings+1"]
    cells: Int[np.ndarray, " rings"]
    resolution: Callable[[Values, Values], Values]
    """σ(E), given E and η."""
    min_energy: float
    min_significance: float
    neutral_pid: int


class Card(NamedTuple):
    solenoid: Solenoid
    track_errors: Float[np.ndarray, "3 3 2"] | None
    """For hadrons, electrons and muons. Without them, tracks are exact, but get no weight beside the calorimeter."""
    ecal: Layer
    hcal: Layer
    loses_hard_muons: bool = False
    shares_towers: bool = False
    """Whether a tower's photon and neutral hadron get the same direction."""

    def tracking_efficiency(self, pid: Codes, pt: Values, eta: Values) -> Values:
        efficiency = _EFFICIENCY[
            _track_kind(pid), 1 * (np.abs(eta) > 1.5), np.searchsorted([1, 100], pt)
        ]
        if self.loses_hard_muons:
            efficiency *= np.where((np.abs(pid) == MUON) & (pt > 1000), np.exp(0.5 - 5e-4 * pt), 1)
        return efficiency * ((pt > MIN_TRACK_PT) & (np.abs(eta) <= TRACKER_ETA))

    def track_resolution(self, pid: Codes, pt: Values, eta: Values) -> Values:
        """Relative to pT, and at most 1."""
        if self.track_errors is None:
            return np.zeros_like(pt)
        region = np.searchsorted([0.5, 1.5], np.abs(eta))
        floor, slope = self.track_errors[_track_kind(pid), region].T
        return np.minimum(np.hypot(floor, slope * pt), 1)


def _track_kind(pid: Codes) -> Codes:
    return (np.abs(pid) == ELECTRON) + 2 * (np.abs(pid) == MUON)


def _rings(*regions: tuple[int, list[float]]) -> tuple[np.ndarray, np.ndarray]:
    """Edges and cells, from the cells per ring and the rings' outer edges, going out from η = 0."""
    outer = np.concatenate([edges for _, edges in regions])
    cells = np.concatenate([[count] * len(edges) for count, edges in regions])
    return np.concatenate([-outer[::-1], [0], outer]), np.concatenate([cells[::-1], cells])


def _by_region(
    limits: list[float], terms: list[tuple[float, float, float]]
) -> Callable[[Values, Values], Values]:
    """σ² = (constant E)² + stochastic² E + noise², with other terms beyond each limit in |η|."""

    def resolution(energy: Real[np.ndarray, " n"], eta: Values) -> Values:
        constant, stochastic, noise = np.array(terms)[np.searchsorted(limits, np.abs(eta))].T
        return np.sqrt((constant * energy) ** 2 + stochastic**2 * energy + noise**2)

    return resolution


def _cms_ecal_resolution(energy: Real[np.ndarray, " n"], eta: Values) -> Values:
    eta = np.abs(eta)
    material = np.where(eta <= 1.5, 1 + 0.64 * eta**2, 2.16 + 5.6 * (eta - 2) ** 2)
    crystals_then_fibres = _by_region([2.5], [(0.008, 0.11, 0.40), (0.107, 2.08, 0)])
    return np.where(eta <= 2.5, material, 1) * crystals_then_fibres(energy, eta)


_CMS_FORWARD = [*(3.125 + 0.175 * np.arange(9))]
_CMS_ENDCAP = [1.74, 1.83, 1.93, 2.043, 2.172, 2.322, 2.5, 2.65, 2.868, 2.95]
CMS = Card(
    Solenoid(field=3.8, radius=1.29, half_length=3.0),
    np.array([_HADRON_TRACKS, _CMS_ELECTRONS, _CMS_MUONS]),
    Layer(
        *_rings((360, [*(0.0174 * np.arange(1, 171))]), (36, [*_CMS_FORWARD, 4.7, 5])),
        _cms_ecal_resolution,
        min_energy=0.5,
        min_significance=2.0,
        neutral_pid=PHOTON,
    ),
    Layer(
        *_rings(
            (72, [*(0.087 * np.arange(1, 20))]), (36, _CMS_ENDCAP + _CMS_FORWARD), (18, [4.7, 5])
        ),
        _by_region([3], [(0.05, 1.5, 0), (0.13, 2.7, 0)]),
        min_energy=1.0,
        min_significance=1.0,
        neutral_pid=NEUTRAL_HADRON,
    ),
    loses_hard_muons=True,
)

_ATLAS_TOWERS = _rings(
    (36, [*(0.1 * np.arange(1, 27))]), (18, [2.8, 3.0, 3.2, *(3.3 + 0.2 * np.arange(9))])
)
ATLAS = Card(
    Solenoid(field=2.0, radius=1.15, half_length=3.51),
    np.array([_HADRON_TRACKS, _HADRON_TRACKS, _ATLAS_MUONS]),
    Layer(
        *_ATLAS_TOWERS,
        _by_region([3.2], [(0.0017, 0.101, 0), (0.035, 0.285, 0)]),
        min_energy=0.5,
        min_significance=1.0,
        neutral_pid=PHOTON,
    ),
    Layer(
        *_ATLAS_TOWERS,
        _by_region([1.7, 3.2], [(0.0302, 0.5205, 1.59), (0.05, 0.706, 0), (0.0942, 1.0, 0)]),
        min_energy=1.0,
        min_significance=1.0,
        neutral_pid=NEUTRAL_HADRON,
    ),
    shares_towers=True,
)

# JetClass's card smears d0 and dz ahead of the calorimeters. That module of Delphes also resets each track to its
# true momentum with an error of zero, which the calorimeters then take for a missing measurement.
CARDS = {"atlas": ATLAS, "cms": CMS, "jetclass": CMS._replace(track_errors=None)}
