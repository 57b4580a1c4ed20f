"""A calorimeter in the manner of Delphes: propagate, sum into towers, smear, apply thresholds."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Real

from jaxtag.simulation.events import Particles
from jaxtag.simulation.fat_jet_samples import Calorimeter, Layer

GEV_PER_TESLA_METRE = 0.299792458
INVISIBLE = (12, 13, 14, 16)  # neutrinos, and muons, which cross the calorimeter
ECAL_SHARE = {11: 1.0, 22: 1.0, 111: 1.0, 310: 0.3, 3122: 0.3}  # the HCAL takes the rest


class Towers(NamedTuple):
    """The massless towers of many events, ordered by event."""

    event: Int[np.ndarray, " towers"]
    pt: Float[np.ndarray, " towers"]
    eta: Float[np.ndarray, " towers"]
    phi: Float[np.ndarray, " towers"]


def propagate(
    particles: Particles, detector: Calorimeter
) -> tuple[Float[np.ndarray, " particles"], Float[np.ndarray, " particles"]]:
    """The η and φ of the point where each particle leaves the solenoid; NaN if it starts outside."""
    px, py, pz, _ = particles.momentum
    x, y, z = particles.vertex
    with np.errstate(divide="ignore", invalid="ignore"):
        pt = np.sqrt(px**2 + py**2)
        tx, ty, slope = px / pt, py / pt, pz / pt
        curvature = -GEV_PER_TESLA_METRE * detector.field * particles.charge / pt
        curvature[curvature == 0] = 1e-9  # so that one formula serves helices and straight lines

        # With u = (2 / curvature) tan(turn / 2), reaching the barrel is a quadratic equation in u.
        room = detector.radius**2 - x**2 - y**2
        along, across = x * tx + y * ty, y * tx - x * ty
        discriminant = along**2 + room * (1 + across * curvature - room * curvature**2 / 4)
        to_barrel = 2 / curvature * np.arctan2(curvature * room / 2, along + np.sqrt(discriminant))
        to_endcap = (np.copysign(detector.half_length, slope) - z) / slope
        path = np.fmin(to_barrel, to_endcap)  # loopers never reach the barrel: theirs is NaN
        path[(room < 0) | (np.abs(z) > detector.half_length)] = np.nan

        sin, cos = np.sin(curvature * path / 2), np.cos(curvature * path / 2)
        chord = 2 / curvature * sin
        x, y = x + chord * (tx * cos - ty * sin), y + chord * (ty * cos + tx * sin)
        return np.arcsinh((z + slope * path) / np.sqrt(x**2 + y**2)), np.arctan2(y, x)


def smear(
    true: Real[np.ndarray, " n"], variance: Float[np.ndarray, " n"], rng: np.random.Generator
) -> Float[np.ndarray, " n"]:
    """Log-normal values with the given positive means and variances."""
    width = np.sqrt(np.log1p(variance / true**2))
    return true * np.exp(width * (rng.standard_normal(len(true)) - width / 2))


def ecal_share(pid: Int[np.ndarray, " particles"]) -> Float[np.ndarray, " particles"]:
    return np.sum([share * (np.abs(pid) == code) for code, share in ECAL_SHARE.items()], axis=0)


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


def detect(particles: Particles, detector: Calorimeter, rng: np.random.Generator) -> Towers:
    """The towers that the particles light up."""
    eta, phi = propagate(particles, detector)
    species = np.abs(particles.pid)
    seen = np.flatnonzero((np.abs(eta) < detector.max_eta) & ~np.isin(species, INVISIBLE))
    species, energy = species[seen], particles.momentum[3, seen]

    eta_size, phi_size = 2 * detector.max_eta / detector.eta_cells, 2 * np.pi / detector.phi_cells
    row = np.minimum((eta[seen] + detector.max_eta) / eta_size, detector.eta_cells - 1).astype(int)
    column = ((phi[seen] + np.pi) / phi_size).astype(int) % detector.phi_cells
    cell = (particles.event[seen] * detector.eta_cells + row) * detector.phi_cells + column
    cell, tower = np.unique(cell, return_inverse=True)

    share = ecal_share(species)
    energy = measure(np.bincount(tower, energy * share), detector.ecal, rng) + measure(
        np.bincount(tower, energy * (1 - share)), detector.hcal, rng
    )
    lit = energy > detector.min_tower_energy
    event, within = np.divmod(cell[lit], detector.eta_cells * detector.phi_cells)
    row, column = np.divmod(within, detector.phi_cells)

    # Positions are spread over the cell: a regular grid would fill C/A with exact ties.
    eta = (row + rng.random(len(row))) * eta_size - detector.max_eta
    phi = (column + rng.random(len(row))) * phi_size - np.pi
    return Towers(event, energy[lit] / np.cosh(eta), eta, phi)
