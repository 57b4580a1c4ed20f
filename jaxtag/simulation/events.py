"""Pythia 8 events as flat arrays of particles."""

from typing import NamedTuple

import awkward as ak
import numpy as np
import pythia8mc
from jaxtyping import Float, Int

from jaxtag.errors import JaxtagError
from jaxtag.simulation.samples import PROCESSES, Sample
from jaxtag.simulation.veto import ConeVeto

# A hard-process particle's last copy, after all recoils, has this status in the event record.
LAST_COPY_STATUS = -62


class Particles(NamedTuple):
    """The particles of many events, ordered by event."""

    event: Int[np.ndarray, " particles"]
    pid: Int[np.ndarray, " particles"]
    charge: Float[np.ndarray, " particles"]
    momentum: Float[np.ndarray, "4 particles"]
    """px, py, pz and E in GeV."""
    vertex: Float[np.ndarray, "3 particles"]
    """x, y and z in metres."""


class Generator:
    """A quiet, initialised Pythia for a sample."""

    def __init__(self, sample: Sample, seed: int) -> None:
        self.truth_pid = PROCESSES[sample.process].match_to
        self.pythia = pythia8mc.Pythia("", False)
        self.veto = ConeVeto(sample)  # Pythia does not keep the Python object alive
        if sample.cuts.cone > 0:
            self.pythia.setUserHooksPtr(self.veto)
        settings = [*sample.pythia_settings(), "Random:setSeed = on", f"Random:seed = {seed}"]
        understood = all(map(self.pythia.readString, ["Print:quiet = on", *settings]))
        if not (understood and self.pythia.init()):
            raise JaxtagError(f"Pythia cannot generate events with {'; '.join(settings)}")

    def generate(self, events: int) -> tuple[Particles, Particles]:
        """The next events' stable particles, and the hard particles that jets are matched to."""
        # Failed events are retried, so that event numbers have no gaps.
        records = self.pythia.nextBatch(events, 10.0).prt
        if len(records) != events:
            raise JaxtagError(f"Pythia completed only {len(records)} of {events} events")
        event = np.repeat(np.arange(events, dtype=np.int32), ak.to_numpy(ak.num(records)))
        record = ak.flatten(records)
        pid, status = ak.to_numpy(record["id"]), ak.to_numpy(record["status"])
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
            )

        hard = np.flatnonzero(status == LAST_COPY_STATUS)
        return select(np.flatnonzero(status > 0)), select(hard[np.abs(pid[hard]) == self.truth_pid])


def _species(
    pid: Int[np.ndarray, " particles"],
) -> tuple[Int[np.ndarray, " species"], Int[np.ndarray, " particles"]]:
    """``np.unique`` with its inverse, without the cost of an argsort."""
    species = np.unique(pid)
    return species, np.searchsorted(species, pid)
