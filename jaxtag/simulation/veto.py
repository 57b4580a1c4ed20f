"""Hooks that stop Pythia early in events that are not wanted."""

import cmath
import math
from typing import Any

import pythia8mc

from jaxtag.simulation.fat_jet_samples import PROCESSES, Sample

SHOWER_SCALE = 0.1  # where the shower is inspected, as a fraction of the window's lower edge
RADIUS_MARGIN, ETA_MARGIN = 0.3, 0.4
RESONANCE_SHOWER = 5  # Pythia's code for a call from within a decay
OUTGOING = (5, 6)  # their rows in the record of a 2 → 2 process


class ConeVeto(pythia8mc.UserHooks):  # type: ignore[misc]
    """Keeps an event if a wide cone around a parton, or the resonance, holds enough pT.

    An R = 1.5 jet gathers radiation, so jets in the window come from partons far below it, and the
    parton cut must be loose. Once the hard radiation is done, a thirtieth of the way through an
    event's cost, it is clear which events can still make such a jet.
    """

    def __init__(self, sample: Sample) -> None:
        super().__init__()
        self.scale = SHOWER_SCALE * sample.pt.low
        self.min_pt = sample.cuts.cone * sample.pt.low
        self.radius = sample.selection.radius + RADIUS_MARGIN
        self.min_eta = sample.selection.min_eta - ETA_MARGIN
        self.max_eta = sample.selection.max_eta + ETA_MARGIN
        self.seed_pid = PROCESSES[sample.process].match_to

    def canVetoPT(self) -> bool:  # noqa: N802 (Pythia's names)
        return True

    def scaleVetoPT(self) -> float:  # noqa: N802
        return self.scale

    def doVetoPT(self, position: int, event: Any) -> bool:  # noqa: N802
        if position == RESONANCE_SHOWER:
            return False
        partons = [parton for parton in event.particles() if parton.isFinal()]
        pts = [parton.pT() for parton in partons]
        if sum(pts) < 2 * self.min_pt:  # the rest of the event must balance the cone
            return True
        places = [(pt, parton.eta(), parton.phi()) for pt, parton in zip(pts, partons, strict=True)]
        return not any(
            self._cone_pt(places, eta, phi) > self.min_pt
            for parton, (_, eta, phi) in zip(partons, places, strict=True)
            if self.min_eta < abs(eta) < self.max_eta and self.seed_pid in (None, parton.idAbs())
        )

    def _cone_pt(self, places: list[tuple[float, float, float]], eta0: float, phi0: float) -> float:
        return abs(
            sum(
                cmath.rect(pt, phi)
                for pt, eta, phi in places
                if math.hypot(eta - eta0, math.remainder(phi - phi0, math.tau)) < self.radius
            )
        )


class HeavyQuarkVeto(pythia8mc.UserHooks):  # type: ignore[misc]
    """Drops events whose incoming c or b quark passes through. Pythia lowers the cross section."""

    def canVetoProcessLevel(self) -> bool:  # noqa: N802
        return True

    def doVetoProcessLevel(self, process: Any) -> bool:  # noqa: N802
        return any(process[row].idAbs() in (4, 5) for row in OUTGOING)
