"""A calorimeter in the manner of Delphes: propagate, sum into towers, smear, apply thresholds."""

import numpy as np
from jaxtyping import Float, Int, Real

from jaxtag.simulation.detectors import Calorimeter, Layer
from jaxtag.simulation.events import NEUTRINOS, Particles
from jaxtag.simulation.response.candidates import Candidates
from jaxtag.simulation.response.propagation import Solenoid, propagate

INVISIBLE = (*NEUTRINOS, 13)  # muons too cross the calorimeter
ECAL_SHARE = {11: 1.0, 22: 1.0, 111: 1.0, 310: 0.3, 3122: 0.3}  # the HCAL takes the rest


def smear(
    true: Real[np.ndarray, " n"], variance: Float[np.ndarray, " n"], rng: np.random.Generator
) -> Float[np.ndarray, " n"]:
    """Log-normal values with the given positive means and variances."""
    width = np.sqrt(np.log1p(variance / true**2))
    return true * np.exp(width * (rng.standard_normal(len(true)) - width / 2))


def ecal_share(pid: Int[np.ndarray, " particles"]) -> Float[np.ndarray, " particles"]:
    species, shares = np.abs(pid), np.zeros(len(pid))
    for code, share in ECAL_SHARE.items():
        shares[species == code] = share
    return shares


def measure(
    deposit: Float[np.ndarray, " towers"], layer: Layer, rng: np.random.Generator
) -> Float[np.ndarray, " towers"]:
    """Smear deposits, and zero those below threshold."""

    def variance(energy: Float[np.ndarray, " hits"]) -> Float[np.ndarray, " hits"]:
        return (layer.constant * energy) ** 2 + layer.stochastic**2 * energy + layer.noise**2

    hit = np.flatnonzero(deposit > 0)
    true = deposit[hit]
    energy = smear(true, variance(true), rng)
    significant = energy**2 >= layer.min_significance**2 * variance(energy)
    measured = np.zeros_like(deposit)
    measured[hit] = energy * (significant & (energy >= layer.min_energy))
    return measured


def lit_towers(particles: Particles, detector: Calorimeter, rng: np.random.Generator) -> Candidates:
    """The massless towers that the particles light up, ordered by event."""
    eta, phi = propagate(particles, Solenoid(detector.field, detector.radius, detector.half_length))
    species = np.abs(particles.pid)
    seen = np.flatnonzero((np.abs(eta) < detector.max_eta) & ~np.isin(species, INVISIBLE))
    species, energy = species[seen], particles.momentum[3, seen]

    eta_size, phi_size = 2 * detector.max_eta / detector.eta_cells, 2 * np.pi / detector.phi_cells
    row = np.minimum((eta[seen] + detector.max_eta) / eta_size, detector.eta_cells - 1).astype(int)
    column = ((phi[seen] + np.pi) / phi_size).astype(int) % detector.phi_cells
    cell = (particles.event[seen] * detector.eta_cells + row) * detector.phi_cells + column
    cell, tower = np.unique(cell, return_inverse=True)

    share = ecal_share(species)
    in_ecal, in_hcal = (np.bincount(tower, energy * x).astype(float) for x in (share, 1 - share))
    energy = measure(in_ecal, detector.ecal, rng) + measure(in_hcal, detector.hcal, rng)
    lit = energy > detector.min_tower_energy
    event, within = np.divmod(cell[lit], detector.eta_cells * detector.phi_cells)
    row, column = np.divmod(within, detector.phi_cells)

    # Positions are spread over the cell: a regular grid would fill C/A with exact ties.
    eta = (row + rng.random(len(row))) * eta_size - detector.max_eta
    phi = (column + rng.random(len(row))) * phi_size - np.pi
    return Candidates.untracked(event, energy[lit] / np.cosh(eta), eta, phi)
