"""`Spool`: jets in a temporary file, to be read back many times and well mixed, in bounded memory."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike
from jaxtag.data.table import JetTable

if TYPE_CHECKING:
    from jaxtag.jets import Jets

JETS_PER_SLAB, STRATA = 128, 256
STANDARD = [("pt", "f4"), ("eta", "f4"), ("phi", "f4"), ("mass", "f4"), ("pid", "i4")]


class _Slab(NamedTuple):
    first_jet: int
    offset: int
    sizes: Int[np.ndarray, " jets"]
    jet_inputs: dict[str, np.ndarray]


class Spool:
    """Jets in a temporary file, which `Tagger` takes in place of `Jets`. `load_for_training` makes them.

    The file has no name, so it vanishes with the process. It takes 20 bytes a constituent, and 4 for each extra column.

    Args:
        folder: Where the file lies; by default, in the system's temporary folder.
        particle_inputs: The extra columns to keep for each constituent.
        jet_inputs: Those to keep for each jet.
    """

    def __init__(
        self,
        folder: PathLike | None = None,
        particle_inputs: Sequence[str] = (),
        jet_inputs: Sequence[str] = (),
    ) -> None:
        self._folder = folder
        self._extras, self.jet_inputs = list(dict.fromkeys(particle_inputs)), jet_inputs
        self._record = np.dtype(STANDARD + [(name, "f4") for name in self._extras])
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (lives as long as the spool)
        self._slabs: list[_Slab] = []
        self._jets = self._bytes = self.most_constituents = 0
        self.has_types = True
        """Whether every jet came with ``pid``."""
        self.has_masses = True
        """If this is set to False, all constituents are read back as massless."""

    def __len__(self) -> int:
        return self._jets

    def __del__(self) -> None:
        self._file.close()

    def __getitem__(self, keep: Bool[np.ndarray, " jets"]) -> "Spool":
        """Some of the jets, in a file of their own."""
        if np.shape(keep) != (len(self),) or keep.dtype != bool:
            raise JaxtagError("jets on disk are selected by one boolean for each")
        spool = Spool(self._folder, self._extras, self.jet_inputs)
        for start in range(0, len(self._slabs), STRATA):
            slabs = self._slabs[start : start + STRATA]
            table = JetTable.concatenate(list(map(self._read, slabs)), {})
            spool.append(table.select(keep[slabs[0].first_jet :][: len(table)]))
        spool.has_masses = self.has_masses
        return spool

    def append(self, table: JetTable) -> None:
        """Add the jets of a ``table``. Their labels and weights are the caller's to keep."""
        records = np.zeros(table.count.sum(), self._record)
        for name in table.constituents.keys() & (self._record.names or ()):
            records[name] = table.constituents[name]
        try:
            self._file.write(records.data)
            self._file.flush()
        except OSError as error:
            raise JaxtagError(f"cannot write the jets' temporary file: {error.strerror}") from error
        for start in range(0, len(table), JETS_PER_SLAB):
            count = table.count[start : start + JETS_PER_SLAB].copy()
            own = {
                x: table.columns[x][start : start + len(count)].astype("f4")
                for x in self.jet_inputs
            }
            self._slabs.append(_Slab(self._jets, self._bytes, count, own))
            self._jets, self._bytes = (
                self._jets + len(count),
                self._bytes + int(count.sum()) * self._record.itemsize,
            )
        self.most_constituents = max(self.most_constituents, int(table.count.max(initial=0)))
        self.has_types &= "pid" in table.constituents

    def blocks(
        self, size: int, seed: tuple[int, ...] | None = None
    ) -> Iterator[tuple[Int[np.ndarray, " rows"], "Jets"]]:
        """Yield every jet once with its row, ``size`` at a time. With a ``seed``, the blocks are shuffled."""
        rows: list[np.ndarray] = []
        tables: list[JetTable] = []
        waiting, order = 0, self._order(seed)
        for place, index in enumerate(order, start=1):
            slab = self._slabs[index]
            rows.append(slab.first_jet + np.arange(len(slab.sizes)))
            tables.append(self._read(slab))
            waiting += len(slab.sizes)
            while waiting >= size or (waiting and place == len(order)):
                all_rows, table = np.concatenate(rows), JetTable.concatenate(tables, {})
                yield all_rows[:size], table.slice(0, size).to_jets()
                rows, tables, waiting = (
                    [all_rows[size:]],
                    [table.slice(size, waiting)],
                    max(waiting - size, 0),
                )

    def _order(self, seed: tuple[int, ...] | None) -> Int[np.ndarray, " slabs"]:
        """One slab from each part of the file in turn, so that even sorted classes come in proportion."""
        slabs = np.arange(len(self._slabs))
        if seed is None:
            return slabs
        rng = np.random.default_rng(seed)
        turns = [
            (rng.permutation(len(part)) + rng.random(len(part))) / len(part)
            for part in np.array_split(slabs, min(STRATA, len(slabs)))
        ]
        return np.argsort(np.concatenate(turns))

    def _read(self, slab: _Slab) -> JetTable:
        content = os.pread(
            self._file.fileno(), int(slab.sizes.sum()) * self._record.itemsize, slab.offset
        )
        records = np.frombuffer(content, self._record)
        names = ["pt", "eta", "phi", *["mass"] * self.has_masses, *["pid"] * self.has_types]
        return JetTable(slab.sizes, {x: records[x] for x in names + self._extras}, slab.jet_inputs)
