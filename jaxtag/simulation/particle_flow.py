"""Particle flow in the manner of Delphes: tracks, and the calorimeter energy that they leave over."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxtag.simulation import cms_card
from jaxtag.simulation.detector import INVISIBLE, ecal_share, propagate, smear
from jaxtag.simulation.events import Particles
from jaxtag.simulation.fat_jet_samples import Calorimeter
from jaxtag.simulation.finder import axis

SOLENOID = Calorimeter()  # DeepTop's field and cylinder are this card's

Values = Float[np.ndarray, " particles"]


class Candidates(NamedTuple):
    """Reconstructed particles of many events. Tracks keep their PDG id, and neutrals are 22 or 130."""

    event: Int[np.ndarray, " candidates"]
    pt: Float[np.ndarray, " candidates"]
    eta: Float[np.ndarray, " candidates"]
    phi: Float[np.ndarray, " candidates"]
    mass: Float[np.ndarray, " candidates"]
    pid: Int[np.ndarray, " candidates"]

    def take(
        self, rows: Int[np.ndarray, " rows"] | Bool[np.ndarray, " candidates"]
    ) -> "Candidates":
        return Candidates(*(column[rows] for column in self))

    def axes(self) -> Float[np.ndarray, "3 candidates"]:
        return np.array([self.pt, self.eta, self.phi])

    def momentum(self) -> Float[np.ndarray, "4 candidates"]:
        p = self.pt * np.array([np.cos(self.phi), np.sin(self.phi), np.sinh(self.eta)])
        return np.vstack([p, np.hypot(self.pt * np.cosh(self.eta), self.mass)])


class _Hits(NamedTuple):
    """Where particles enter a calorimeter, what they leave there, and what the tracker expects."""

    event: Int[np.ndarray, " particles"]
    eta: Values
    phi: Values
    energy: Values
    track_energy: Values
    track_error: Values


def reconstruct_particles(particles: Particles, rng: np.random.Generator) -> Candidates:
    """The particle-flow candidates, ordered by event."""
    pid = particles.pid
    with np.errstate(divide="ignore", invalid="ignore"):
        true_pt, eta, phi = axis(particles.momentum.astype(np.float64))
    outer_eta, outer_phi = propagate(particles, SOLENOID)

    efficiency = cms_card.tracking_efficiency(pid, true_pt, outer_eta) * (particles.charge != 0)
    tracked = rng.random(len(pid)) < efficiency
    resolution = cms_card.track_resolution(pid, true_pt, outer_eta)
    pt, track_energy = np.zeros((2, len(pid)))
    pt[tracked] = smear(true_pt[tracked], (resolution * true_pt)[tracked] ** 2, rng)
    track_energy[tracked] = np.hypot(pt[tracked] * np.cosh(eta[tracked]), particles.mass[tracked])

    absorbed = ~np.isin(np.abs(pid), INVISIBLE)
    neutrals = []
    for layer, share in (cms_card.ECAL, ecal_share(pid)), (cms_card.HCAL, 1 - ecal_share(pid)):
        rows = np.flatnonzero(absorbed & (share > 0) & (np.abs(outer_eta) < layer.edges[-1]))
        energy, expected = particles.momentum[3] * share, track_energy * share
        columns = (particles.event, outer_eta, outer_phi, energy, expected, expected * resolution)
        excess, track_scale = _compare(_Hits(*(x[rows] for x in columns)), layer, rng)
        pt[rows] *= track_scale
        neutrals.append(excess)

    tracks = Candidates(particles.event, pt, eta, phi, particles.mass, pid).take(tracked)
    candidates = Candidates(*map(np.concatenate, zip(tracks, *neutrals, strict=True)))
    return candidates.take(np.argsort(candidates.event, kind="stable"))


def _compare(
    hits: _Hits, layer: cms_card.Layer, rng: np.random.Generator
) -> tuple[Candidates, Values]:
    """A tower's significant excess over its tracks is a neutral. Without one, it corrects them."""
    ring = np.searchsorted(layer.edges, hits.eta) - 1
    cell = ((hits.phi / (2 * np.pi) + 0.5) * layer.cells[ring]).astype(int) % layer.cells[ring]
    shape = (int(hits.event.max(initial=0)) + 1, len(layer.cells), int(layer.cells.max()))
    towers, tower = np.unique(
        np.ravel_multi_index((hits.event, ring, cell), shape), return_inverse=True
    )
    event, ring, cell = np.unravel_index(towers, shape)
    low, high = layer.edges[ring], layer.edges[ring + 1]

    true, tracks, track_variance = (
        np.bincount(tower, x) for x in (hits.energy, hits.track_energy, hits.track_error**2)
    )
    energy = smear(true, layer.resolution(true, (low + high) / 2) ** 2, rng)
    sigma = layer.resolution(energy, (low + high) / 2)
    energy *= (energy >= layer.min_energy) & (energy >= layer.min_significance * sigma)

    excess, variance = energy - tracks, sigma**2 + track_variance
    neutral = (excess > layer.min_energy) & (excess > layer.min_significance * np.sqrt(variance))
    # The mean of the two measurements, each weighted by its inverse variance, over the tracks' own.
    scale = 1 + np.divide(
        excess * track_variance,
        variance * tracks,
        np.zeros(len(tracks)),
        where=~neutral & (tracks > 0),
    )

    eta = rng.uniform(low, high)
    phi = ((cell + rng.random(len(cell))) / layer.cells[ring] - 0.5) * 2 * np.pi
    pid = np.full(len(eta), layer.neutral_pid)
    candidates = Candidates(event, excess / np.cosh(eta), eta, phi, np.zeros_like(eta), pid)
    return candidates.take(neutral), scale[tower]
