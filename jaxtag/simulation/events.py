"""Pythia 8 events as flat arrays of particles."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxtag._utils.errors import JaxtagError
from jaxtag.simulation.pythia import complaints, quiet_pythia

PICOBARNS_PER_MILLIBARN = 1e9
LES_HOUCHES_FILE = "Beams:LHEF"
NEUTRINOS = (12, 14, 16)
MOST_TRIES = 10.0  # for each event that is asked for

Rows = Int[np.ndarray, " rows"] | Bool[np.ndarray, " particles"]


class Particles(NamedTuple):
    """The final particles of many events, ordered by event."""

    event: Int[np.ndarray, " particles"]
    pid: Int[np.ndarray, " particles"]
    """Whatever else leaves no trace in a detector, such as a neutralino, has a neutrino's id."""
    charge: Float[np.ndarray, " particles"]
    momentum: Float[np.ndarray, "4 particles"]
    """px, py, pz and E in GeV."""
    vertex: Float[np.ndarray, "3 particles"]
    """x, y and z in metres, from the hard collision."""
    mass: Float[np.ndarray, " particles"]
    is_pileup: Bool[np.ndarray, " particles"]

    def take(self, rows: Rows) -> "Particles":
        return Particles(*(column[..., rows] for column in self))


class Record(NamedTuple):
    """Pythia's whole record of many events, with the particles that have branched or decayed."""

    event: Int[np.ndarray, " entries"]
    pid: Int[np.ndarray, " entries"]
    status: Int[np.ndarray, " entries"]
    mother: Int[np.ndarray, " entries"]
    """The row of the first mother. Each event's first row is its own mother."""
    components: list[Float[np.ndarray, " entries"]]
    invisible: tuple[int, ...] = NEUTRINOS
    """The ids of the final particles that leave no trace, without their signs."""

    def momentum(self, rows: Int[np.ndarray, " rows"]) -> Float[np.ndarray, "4 rows"]:
        return np.array([part[rows] for part in self.components], np.float32)


class Events(NamedTuple):
    stable: Particles
    record: Record
    weight: Float[np.ndarray, " events"]


class Generator:
    """A quiet Pythia, initialised with a seed."""

    def __init__(
        self, settings: list[str], seed: int, hooks: Any = None, files: Mapping[str, Path] = {}
    ) -> None:
        self.pythia = quiet_pythia([*settings, "Random:setSeed = on", f"Random:seed = {seed}"])
        self.hooks = hooks  # Pythia does not keep the Python object alive
        self.lhe = LES_HOUCHES_FILE in files
        if hooks is not None:
            self.pythia.setUserHooksPtr(hooks)
        # As a line of text, a path would end at its first space.
        for setting, path in files.items():
            self.pythia.settings.word(setting, str(path))
        if not self.pythia.init():
            source = "the Les Houches file" if self.lhe else "these settings"
            raise self._failure(f"Pythia cannot generate events from {source}")

    def _failure(self, what: str) -> JaxtagError:
        return JaxtagError(f"{what}: {'; '.join(complaints(self.pythia)) or 'it gives no reason'}")

    def cross_section(self) -> float:
        """In picobarns, as estimated from the events so far."""
        return float(self.pythia.infoPython().sigmaGen()) * PICOBARNS_PER_MILLIBARN

    def generate(self, events: int) -> Events | None:
        """The next events. A Les Houches file gives fewer as it ends, and then None."""
        # Failed events are retried, so that event numbers have no gaps.
        try:
            batch = self.pythia.nextBatch(events, "skip" if self.lhe else MOST_TRIES)
        except RuntimeError:
            raise self._failure("Pythia fails on most events") from None
        if len(batch) != events and not self.lhe:
            raise self._failure(f"Pythia completed only {len(batch)} of {events} events")
        if len(batch) == 0:
            return None
        entries, sizes = ak.flatten(batch.prt), ak.to_numpy(ak.num(batch.prt))
        first_rows = np.cumsum(sizes) - sizes
        record = Record(
            np.repeat(np.arange(len(batch), dtype=np.int32), sizes),
            ak.to_numpy(entries["id"]),
            ak.to_numpy(entries["status"]),
            ak.to_numpy(entries["mother1"]) + np.repeat(first_rows, sizes),
            [ak.to_numpy(entries["p", name]) for name in ("px", "py", "pz", "e")],
        )
        rows = np.flatnonzero(record.status > 0)
        event = record.event[rows]
        # Only displaced particles have a vertex; the index of the others, -1, finds the appended origin.
        layout = entries["vProd"].layout
        places = [np.append(layout.content[x].data * 1e-3, 0.0) for x in ("px", "py", "pz")]
        own, beams = layout.index.data[rows], layout.index.data[first_rows + 1][event]
        pid, charge = self._identities(record.pid[rows])
        stable = Particles(
            event,
            pid,
            charge,
            record.momentum(rows),
            np.array([x[own] - x[beams] for x in places], np.float32),
            ak.to_numpy(entries["m"])[rows].astype(np.float32),
            is_pileup=np.zeros(len(rows), bool),
        )
        invisible = np.unique(np.abs(record.pid[rows][pid == NEUTRINOS[0]]))
        record = record._replace(invisible=tuple(invisible.tolist()))
        return Events(stable, record, ak.to_numpy(batch.info.weights[:, 0]))

    def _identities(
        self, pid: Int[np.ndarray, " particles"]
    ) -> tuple[Int[np.ndarray, " particles"], Float[np.ndarray, " particles"]]:
        """The ids, with a neutrino's for all that is invisible, and the charges."""
        data, species = self.pythia.particleData, np.unique(pid)
        which = np.searchsorted(species, pid)  # quicker than the inverse from `np.unique`
        seen_as = [x if data.isVisible(x) else NEUTRINOS[0] for x in species.tolist()]
        charges = [data.charge(x) for x in species.tolist()]
        return np.array(seen_as, np.int32)[which], np.array(charges, np.float32)[which]
