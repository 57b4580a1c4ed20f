"""Hooks that stop Pythia early in events that are not wanted. It lowers the cross section to match."""

import cmath
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import pythia8mc

from jaxtag._utils.errors import JaxtagError
from jaxtag.simulation.jet_cuts import Selection
from jaxtag.simulation.processes import GenerationCuts, Z
from jaxtag.simulation.samples import Sample

SHOWER_SCALE = 0.1  # where the shower is inspected, as a fraction of the window's lower edge
RADIUS_MARGIN, ETA_MARGIN = 0.3, 0.4
SOFTEST_SEED = 0.04  # of that edge, once the shower has gone on to make many soft partons
CORE = 0.75  # of the jet radius
HEAVY_QUARK_SEEN = 0.5  # the rest of a c or b quark's pT may yet go to a neutrino
RESONANCE_SHOWER = 5  # Pythia's code for a call from within a decay
MOST_VETOES = 200_000  # in a row


class Place(NamedTuple):
    pt: float
    eta: float
    phi: float
    pid: int


class Cones:
    """Judges an event by the pT in cones around its partons, or around the resonance.

    A jet gathers radiation, so jets in the window come from partons far below it, and the parton cut must be loose.
    Once the hard radiation is done, a small part of the way through an event's cost, it is clear which events can
    still make such a jet: a cone wider than the jet must reach the window, and a narrower one must not overshoot it.
    """

    def __init__(self, sample: Sample, cuts: GenerationCuts, selection: Selection) -> None:
        parts, low = sample.parts, sample.lowest_hard_pt()
        self.scale = (cuts.scale or SHOWER_SCALE) * low
        self.min_seed_pt = SOFTEST_SEED * low if self.scale < SOFTEST_SEED * low else 0
        self.min_pt, self.max_pt = cuts.cone * low, (cuts.cone_ceiling or math.inf) * sample.pt.high
        self.radius = parts.jets.radius + (cuts.margin or RADIUS_MARGIN)
        self.core = CORE * parts.jets.radius
        margin = cuts.margin or ETA_MARGIN
        self.min_eta, self.max_eta = selection.min_eta - margin, selection.max_eta + margin
        resonance = parts.process.resonance
        self.seed_pid = resonance if parts.match and parts.match.pid == resonance else None
        # A named sample's Z that is not its resonance decays to neutrinos.
        self.unseen_pid = Z if sample.process and resonance != Z else None
        # Tight cuts also ask a decay that must be contained to be narrow enough. Resonances are told apart by id.
        self.widest_decay = None
        if self.seed_pid not in (None, Z) and parts.match and parts.match.contained and cuts.margin:
            self.widest_decay = parts.match.distance(parts.jets.radius) + cuts.margin
        self.decays: dict[int, tuple[Any, list[Any]]] = {}

    def note_decays(self, process: Any) -> None:
        """Each resonance's momentum before the shower, and those of its visible products."""
        particles, self.decays = process.particles(), {}
        for product in particles:
            if product.isFinal() and product.isVisible():
                source = product
                while source.idAbs() != self.seed_pid and source.mother1():
                    source = particles[source.mother1()]
                if source.idAbs() == self.seed_pid:
                    self.decays.setdefault(source.id(), (source.p(), []))[1].append(product.p())

    def _is_narrow(self, resonance: Any) -> bool:
        """Whether the decay is, once it has followed the resonance's recoils."""
        before, products = self.decays[resonance.id()]
        boost, now = pythia8mc.RotBstMatrix(), resonance.p()
        boost.bst(before, now)
        return all(pythia8mc.REtaPhi(now, boost * p) < self.widest_decay for p in products)

    def can_make_jet(self, event: Any) -> bool:
        partons = [parton for parton in event.particles() if parton.isFinal()]
        pts = [parton.pT() for parton in partons]
        if sum(pts) < 2 * self.min_pt:  # the rest of the event must balance the cone
            return False
        places = [Place(pt, x.eta(), x.phi(), x.id()) for pt, x in zip(pts, partons, strict=True)]
        return any(
            self._is_in_range(seed, places)
            and (seed.pid not in self.decays or self._is_narrow(parton))
            for seed, parton in zip(places, partons, strict=True)
            if self._is_seed(seed)
        )

    def _is_seed(self, place: Place) -> bool:
        return (
            place.pt >= self.min_seed_pt
            and self.seed_pid in (None, abs(place.pid))
            and place.pid != self.unseen_pid
            and self.min_eta < abs(place.eta) < self.max_eta
        )

    def _is_in_range(self, seed: Place, places: list[Place]) -> bool:
        wide = narrow = 0j
        for pt, eta, phi, pid in places:
            if abs(eta - seed.eta) < self.radius:
                apart = math.hypot(eta - seed.eta, math.remainder(phi - seed.phi, math.tau))
                if apart < self.radius:
                    wide += (vector := cmath.rect(pt, phi))
                    if apart < self.core:
                        narrow += vector * (HEAVY_QUARK_SEEN if abs(pid) in (4, 5) else 1)
        return abs(wide) > self.min_pt and abs(narrow) < self.max_pt


class EarlyVeto(pythia8mc.UserHooks):  # type: ignore[misc]
    """Drops an event that has the wrong final state, or whose hard radiation has left no promising cone."""

    def __init__(self, sample: Sample) -> None:
        super().__init__()
        cuts, selection = sample.parts.cuts, sample.parts.selection
        process = sample.parts.process
        self.counts = process.chosen_decay().counts + (() if sample.lhe else process.counts)
        self.cones = None
        self.notes_weights = bool(sample.commands and not sample.lhe)
        if cuts and cuts.cone > 0 and isinstance(selection, Selection):
            self.cones = Cones(sample, cuts, selection)
        self.in_a_row = 0
        self.weights: list[float] = []
        """Of all events, vetoed or not, if a user's settings may have weighted them."""
        self.current_weight: Callable[[], float] = lambda: 1.0

    def canVetoProcessLevel(self) -> bool:  # noqa: N802 (Pythia's names)
        return self.notes_weights or bool(self.counts or (self.cones and self.cones.widest_decay))

    def doVetoProcessLevel(self, process: Any) -> bool:  # noqa: N802
        if self.notes_weights:
            self.weights.append(self.current_weight())
        if self.cones and self.cones.widest_decay:
            self.cones.note_decays(process)
        if not self.counts:
            return False
        final = [particle.idAbs() for particle in process.particles() if particle.isFinal()]
        is_wrong = any(sum(x in ids for x in final) != count for ids, count in self.counts)
        return self._counted(is_vetoed=is_wrong, is_last_check=self.cones is None)

    def canVetoPT(self) -> bool:  # noqa: N802
        return self.cones is not None

    def scaleVetoPT(self) -> float:  # noqa: N802
        return self.cones.scale if self.cones else 0.0

    def doVetoPT(self, position: int, event: Any) -> bool:  # noqa: N802
        if position == RESONANCE_SHOWER or self.cones is None:
            return False
        return self._counted(is_vetoed=not self.cones.can_make_jet(event), is_last_check=True)

    def _counted(self, *, is_vetoed: bool, is_last_check: bool) -> bool:
        """Pythia would go on for ever if every event were vetoed."""
        if is_vetoed:
            self.in_a_row += 1
        elif is_last_check:
            self.in_a_row = 0
        if self.in_a_row > MOST_VETOES:
            raise JaxtagError(
                f"{MOST_VETOES:,} events in a row had the wrong decays, or failed the generation cuts"
            )
        return is_vetoed
