"""Pythia 8 events as flat arrays of particles."""

from collections.abc import Callable
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
import pythia8mc
from jaxtyping import Bool, Float, Int

from jaxtag._utils.errors import JaxtagError
from jaxtag.simulation.shards import Shard

PICOBARNS_PER_MILLIBARN = 1e9

Codes = Int[np.ndarray, " particles"]
IsHard = Callable[[Codes, Codes], Bool[np.ndarray, " particles"]]
"""Picks the truth particles, given every particle's PDG id and status."""


class Particles(NamedTuple):
    """The particles of many events, ordered by event."""

    event: Int[np.ndarray, " particles"]
    pid: Int[np.ndarray, " particles"]
    charge: Float[np.ndarray, " particles"]
    momentum: Float[np.ndarray, "4 particles"]
    """px, py, pz and E in GeV."""
    vertex: Float[np.ndarray, "3 particles"]
    """x, y and z in metres."""
    mass: Float[np.ndarray, " particles"]


class Events(NamedTuple):
    stable: Particles
    hard: Particles
    weight: Float[np.ndarray, " events"]


class Generator:
    """A quiet Pythia, initialised for a shard."""

    def __init__(self, shard: Shard, hooks: Any, is_hard: IsHard) -> None:
        self.shard, self.is_hard = shard, is_hard
        self.pythia = pythia8mc.Pythia("", False)
        self.hooks = hooks  # Pythia does not keep the Python object alive
        if hooks is not None:
            self.pythia.setUserHooksPtr(hooks)
        settings = [
            *shard.sample.pythia_settings(),
            "Random:setSeed = on",
            f"Random:seed = {shard.seed}",
        ]
        understood = all(map(self.pythia.readString, ["Print:quiet = on", *settings]))
        if shard.lhe:
            self.pythia.settings.word("Beams:LHEF", str(shard.lhe))
        if not (understood and self.pythia.init()):
            source = "the Les Houches file" if shard.lhe else "; ".join(settings)
            raise JaxtagError(f"Pythia cannot generate events from {source}")

    def cross_section(self) -> float:
        """In picobarns, as estimated from the events so far."""
        return float(self.pythia.infoPython().sigmaGen()) * PICOBARNS_PER_MILLIBARN

    def generate(self, events: int) -> Events | None:
        """The next events. A Les Houches file gives fewer as it ends, and then None."""
        # Failed events are retried, so that event numbers have no gaps.
        batch = self.pythia.nextBatch(events, "skip" if self.shard.lhe else 10.0)
        if len(batch) != events and not self.shard.lhe:
            raise JaxtagError(f"Pythia completed only {len(batch)} of {events} events")
        if len(batch) == 0:
            return None
        records, events = batch.prt, len(batch)
        event = np.repeat(np.arange(events, dtype=np.int32), ak.to_numpy(ak.num(records)))
        record = ak.flatten(records)
        pid, status = ak.to_numpy(record["id"]), ak.to_numpy(record["status"])
        mass = ak.to_numpy(record["m"])
        momentum = [ak.to_numpy(record["p", name]) for name in ("px", "py", "pz", "e")]
        # Only displaced particles have a vertex; the index of the others, -1, finds the appended origin.
        vertices = record["vProd"].layout
        vertex = [np.append(vertices.content[name].data * 1e-3, 0.0) for name in ("px", "py", "pz")]

        def select(rows: Int[np.ndarray, " particles"]) -> Particles:
            species, which = _species(pid[rows])
            charges = np.array(
                [self.pythia.particleData.charge(int(code)) for code in species], np.float32
            )
            vertex_rows = vertices.index.data[rows]
            return Particles(
                event=event[rows],
                pid=pid[rows],
                charge=charges[which],
                momentum=np.array([part[rows] for part in momentum], np.float32),
                vertex=np.array([part[vertex_rows] for part in vertex], np.float32),
                mass=mass[rows].astype(np.float32),
            )

        stable, hard = (select(np.flatnonzero(x)) for x in (status > 0, self.is_hard(pid, status)))
        return Events(stable, hard, ak.to_numpy(batch.info.weights[:, 0]))


def _species(
    pid: Int[np.ndarray, " particles"],
) -> tuple[Int[np.ndarray, " species"], Int[np.ndarray, " particles"]]:
    """``np.unique`` with its inverse, without the cost of an argsort."""
    species = np.unique(pid)
    return species, np.searchsorted(species, pid)
