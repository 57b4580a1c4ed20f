"""Particle flow in the manner of Delphes: tracks, and the calorimeter energy that they leave over."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxtag.data.finder import axis
from jaxtag.simulation.events import Particles
from jaxtag.simulation.response.candidates import Candidates
from jaxtag.simulation.response.cards import Card, Layer
from jaxtag.simulation.response.impact import is_from_elsewhere, measure_impact
from jaxtag.simulation.response.propagation import propagate
from jaxtag.simulation.response.towers import INVISIBLE, ecal_share, smear

Values = Float[np.ndarray, " particles"]


class _Hits(NamedTuple):
    """Where particles enter a calorimeter, what they leave there, and what the tracker expects."""

    event: Int[np.ndarray, " particles"]
    eta: Values
    phi: Values
    energy: Values
    track_energy: Values
    track_error: Values


class _Neutrals(NamedTuple):
    candidates: Candidates
    tower: Int[np.ndarray, " neutrals"]
    """A number for the event and the cell."""


def reconstruct_particles(particles: Particles, card: Card, rng: np.random.Generator) -> Candidates:
    """The particle-flow candidates, ordered by event, without the tracks that are assigned to pile-up."""
    pid = particles.pid
    true_pt, eta, phi = axis(particles.momentum.astype(np.float64))
    outer_eta, outer_phi = propagate(particles, card.solenoid)

    pt, track_energy, efficiency, resolution = np.zeros((4, len(pid)))
    rows = np.flatnonzero(particles.charge)
    charged = pid[rows], true_pt[rows], outer_eta[rows]
    efficiency[rows] = card.tracking_efficiency(*charged)
    resolution[rows] = card.track_resolution(*charged)
    tracked = rng.random(len(pid)) < efficiency
    pt[tracked] = smear(true_pt[tracked], (resolution * true_pt)[tracked] ** 2, rng)
    track_energy[tracked] = np.hypot(pt[tracked] * np.cosh(eta[tracked]), particles.mass[tracked])

    absorbed = ~np.isin(np.abs(pid), INVISIBLE)
    neutrals, in_ecal = [], ecal_share(pid)
    for layer, share in (card.ecal, in_ecal), (card.hcal, 1 - in_ecal):
        rows = np.flatnonzero(absorbed & (share > 0) & (np.abs(outer_eta) < layer.edges[-1]))
        energy, expected = particles.momentum[3] * share, track_energy * share
        columns = (particles.event, outer_eta, outer_phi, energy, expected, expected * resolution)
        excess, track_scale = _compare(_Hits(*(x[rows] for x in columns)), layer, rng)
        pt[rows] *= track_scale
        neutrals.append(excess)
    if card.shares_towers:
        _align(*neutrals)

    # A track that takes its energy from a tower below threshold is lost.
    rows = np.flatnonzero(tracked & (pt > 0))
    # Impact parameters have random numbers of their own, so that they change nothing else.
    impact = measure_impact(particles.take(rows), card.solenoid.field, rng.spawn(1)[0])
    kinematics = (x[rows] for x in (particles.event, pt, eta, phi, particles.mass, pid))
    tracks = Candidates(*kinematics, impact)  # type: ignore[call-arg]
    tracks = tracks.take(~(particles.is_pileup[rows] & is_from_elsewhere(impact)))
    kinds = (tracks, *(x.candidates for x in neutrals))
    candidates = Candidates(*map(np.concatenate, zip(*kinds, strict=True)))
    return candidates.take(np.argsort(candidates.event, kind="stable"))


def _compare(hits: _Hits, layer: Layer, rng: np.random.Generator) -> tuple[_Neutrals, Values]:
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
        np.bincount(tower, x).astype(float)
        for x in (hits.energy, hits.track_energy, hits.track_error**2)
    )
    energy = smear(true, layer.resolution(true, (low + high) / 2) ** 2, rng)
    sigma = layer.resolution(energy, (low + high) / 2)
    energy *= (energy >= layer.min_energy) & (energy >= layer.min_significance * sigma)

    excess, variance = energy - tracks, sigma**2 + track_variance
    neutral = (excess > layer.min_energy) & (excess > layer.min_significance * np.sqrt(variance))
    # The mean of the two measurements, each weighted by its inverse variance, over the tracks' own.
    # Tracks without an error get no weight at all.
    share, whole = np.where(track_variance > 0, [track_variance, variance], 1)
    scale = 1 + np.divide(
        excess * share, whole * tracks, np.zeros(len(tracks)), where=~neutral & (tracks > 0)
    )

    eta = rng.uniform(low, high)
    phi = ((cell + rng.random(len(cell))) / layer.cells[ring] - 0.5) * 2 * np.pi
    every = Candidates.untracked(event, excess / np.cosh(eta), eta, phi, pid=layer.neutral_pid)
    return _Neutrals(every.take(neutral), towers[neutral]), scale[tower]


def _align(photons: _Neutrals, hadrons: _Neutrals) -> None:
    """Turn each neutral hadron to the direction of its tower's photon, keeping its energy."""
    _, photon, hadron = np.intersect1d(photons.tower, hadrons.tower, return_indices=True)
    leader, follower = photons.candidates, hadrons.candidates
    follower.pt[hadron] *= np.cosh(follower.eta[hadron]) / np.cosh(leader.eta[photon])
    follower.eta[hadron], follower.phi[hadron] = leader.eta[photon], leader.phi[photon]
