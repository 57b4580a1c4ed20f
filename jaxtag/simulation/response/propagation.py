"""The paths of particles in a solenoid's field."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxtag.simulation.events import Particles

GEV_PER_TESLA_METRE = 0.299792458
MILLIMETRES_PER_METRE = 1e3


class Solenoid(NamedTuple):
    """In tesla and metres."""

    field: float
    radius: float
    half_length: float


def propagate(
    particles: Particles, solenoid: Solenoid
) -> tuple[Float[np.ndarray, " particles"], Float[np.ndarray, " particles"]]:
    """The η and φ of the point where each particle leaves the solenoid; NaN if it starts outside."""
    px, py, pz, _ = particles.momentum
    x, y, z = particles.vertex
    with np.errstate(divide="ignore", invalid="ignore"):
        pt = np.sqrt(px**2 + py**2)
        tx, ty, slope = px / pt, py / pt, pz / pt
        curvature = -GEV_PER_TESLA_METRE * solenoid.field * particles.charge / pt
        curvature[curvature == 0] = 1e-9  # so that one formula serves helices and straight lines

        # With u = (2 / curvature) tan(turn / 2), reaching the barrel is a quadratic equation in u.
        room = solenoid.radius**2 - x**2 - y**2
        along, across = x * tx + y * ty, y * tx - x * ty
        discriminant = along**2 + room * (1 + across * curvature - room * curvature**2 / 4)
        to_barrel = 2 / curvature * np.arctan2(curvature * room / 2, along + np.sqrt(discriminant))
        to_endcap = (np.copysign(solenoid.half_length, slope) - z) / slope
        path = np.fmin(to_barrel, to_endcap)  # loopers never reach the barrel: theirs is NaN
        path[(room < 0) | (np.abs(z) > solenoid.half_length)] = np.nan

        sin, cos = np.sin(curvature * path / 2), np.cos(curvature * path / 2)
        chord = 2 / curvature * sin
        x, y = x + chord * (tx * cos - ty * sin), y + chord * (ty * cos + tx * sin)
        return np.arcsinh((z + slope * path) / np.sqrt(x**2 + y**2)), np.arctan2(y, x)


def closest_approach(particles: Particles, field: float) -> Float[np.ndarray, "particles 2"]:
    """d0 and dz in mm, where each charged particle's helix comes closest to the beam. d0 has the sign of L_z there."""
    px, py, pz, _ = particles.momentum.astype(np.float64)
    x, y, z = particles.vertex.astype(np.float64)
    pt = np.hypot(px, py)
    curvature = -GEV_PER_TESLA_METRE * field * particles.charge / pt
    along, across = (x * px + y * py) / pt, (x * py - y * px) / pt
    # In units of the helix's radius, its centre lies at this distance from the beam.
    centre = np.hypot(curvature * along, 1 - curvature * across)
    d0 = (2 * across - curvature * (x**2 + y**2)) / (1 + centre)
    path = -np.arctan2(curvature * along, 1 - curvature * across) / curvature
    return MILLIMETRES_PER_METRE * np.stack([d0, z + path * pz / pt], axis=1)
