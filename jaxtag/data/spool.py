"""`Spool`: jets in a temporary file, to be read back many times and well mixed, in bounded memory."""

import os
import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike
from jaxtag.data.table import JetTable

if TYPE_CHECKING:
    from jaxtag.jets import Jets

JETS_PER_SLAB, STRATA = 128, 256
RECORD = np.dtype([("pt", "f4"), ("eta", "f4"), ("phi", "f4"), ("mass", "f4"), ("pid", "i4")])


class _Slab(NamedTuple):
    first_jet: int
    offset: int
    sizes: Int[np.ndarray, " jets"]


class Spool:
    """Its file has no name, so it vanishes with the process. It takes 20 bytes a constituent."""

    def __init__(self, folder: PathLike | None = None) -> None:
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

    def append(self, table: JetTable) -> None:
        """Add the table's constituents. Its per-jet columns are the caller's to keep."""
        records = np.zeros(table.count.sum(), RECORD)
        for name, values in table.constituents.items():
            records[name] = values
        try:
            self._file.write(records.data)
            self._file.flush()
        except OSError as error:
            raise JaxtagError(f"cannot write the jets' temporary file: {error.strerror}") from error
        for start in range(0, len(table), JETS_PER_SLAB):
            count = table.count[start : start + JETS_PER_SLAB].copy()
            self._slabs.append(_Slab(self._jets, self._bytes, count))
            self._jets, self._bytes = (
                self._jets + len(count),
                self._bytes + int(count.sum()) * RECORD.itemsize,
            )
        self.most_constituents = max(self.most_constituents, int(table.count.max(initial=0)))
        self.has_types &= "pid" in table.constituents

    def blocks(
        self, size: int, seed: tuple[int, ...] | None = None
    ) -> Iterator[tuple[Int[np.ndarray, " rows"], "Jets"]]:
        """Every jet once, ``size`` at a time, with its row. With a seed, each block draws on the whole file."""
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
            self._file.fileno(), int(slab.sizes.sum()) * RECORD.itemsize, slab.offset
        )
        records = np.frombuffer(content, RECORD)
        names = ["pt", "eta", "phi", *["mass"] * self.has_masses, *["pid"] * self.has_types]
        return JetTable(slab.sizes, {name: records[name] for name in names})
