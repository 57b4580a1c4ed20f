"""`Candidates`: what jets are clustered from."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxtag.data.finder import axis
from jaxtag.simulation.detectors import IMPACT_PARAMETERS
from jaxtag.simulation.events import NEUTRINOS, Particles, Rows

Values = Float[np.ndarray, " candidates"]


class Candidates(NamedTuple):
    """The towers, particle-flow candidates or true particles of many events."""

    event: Int[np.ndarray, " candidates"]
    pt: Values
    eta: Values
    phi: Values
    mass: Values
    pid: Int[np.ndarray, " candidates"]
    impact: Float[np.ndarray, "candidates 4"]
    """The columns of `IMPACT_PARAMETERS`."""

    @classmethod
    def untracked(
        cls,
        event: Int[np.ndarray, " candidates"],
        pt: Values,
        eta: Values,
        phi: Values,
        mass: Values | float = 0.0,
        pid: Int[np.ndarray, " candidates"] | int = 0,
    ) -> "Candidates":
        masses, pids = (np.broadcast_to(x, len(pt)) for x in (mass, pid))
        return cls(event, pt, eta, phi, masses, pids, np.zeros((len(pt), 4), np.float32))

    def take(self, rows: Rows) -> "Candidates":
        return Candidates(*(column[rows] for column in self))

    def axes(self) -> Float[np.ndarray, "3 candidates"]:
        return np.array([self.pt, self.eta, self.phi])

    def momentum(self) -> Float[np.ndarray, "4 candidates"]:
        p = self.pt * np.array([np.cos(self.phi), np.sin(self.phi), np.sinh(self.eta)])
        return np.vstack([p, np.hypot(self.pt * np.cosh(self.eta), self.mass)])

    def stored(self, name: str) -> np.ndarray:
        """A column as a jet file has it."""
        if name in IMPACT_PARAMETERS:
            return self.impact[:, IMPACT_PARAMETERS.index(name)].astype(np.float32)
        column: np.ndarray = getattr(self, name)
        return column.astype(np.int32 if name == "pid" else np.float32)


def true_particles(particles: Particles) -> Candidates:
    """All that is visible. With no detector in the way, every charged particle of pile-up is known and removed."""
    pt, eta, phi = axis(particles.momentum.astype(np.float64))
    is_kept = ~np.isin(np.abs(particles.pid), NEUTRINOS) & (pt > 0)
    is_kept &= ~(particles.is_pileup & (particles.charge != 0))
    every = Candidates.untracked(particles.event, pt, eta, phi, particles.mass, particles.pid)
    return every.take(is_kept)
