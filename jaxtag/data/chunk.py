"""`Chunk`: some of a file's jets, checked, and in jaxtag's coordinates and units."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Int

from jaxtag.data.table import JetTable, jet_inputs_among
from jaxtag.jets import Jets
from jaxtag.jets.conversions import extra_columns


@dataclass(frozen=True, eq=False)
class Chunk:
    """It keeps the file's form, padded or not, and makes the other only if that is asked for."""

    stored: Jets | JetTable
    columns: dict[str, np.ndarray]
    """One value per jet, such as ``label``."""
    has_mass: bool = True
    entries: Int[np.ndarray, " jets"] | None = None
    """The file's entry that each jet comes from: its row, or its event."""

    def __len__(self) -> int:
        return len(self.stored)

    @cached_property
    def jets(self) -> Jets:
        if isinstance(self.stored, JetTable):
            return self.table.to_jets()
        per_jet = extra_columns(jet_inputs_among(self.columns), (len(self),))
        return replace(self.stored, jet_inputs=per_jet)

    @cached_property
    def counts(self) -> Int[np.ndarray, " jets"]:
        return (
            self.stored.count
            if isinstance(self.stored, JetTable)
            else np.einsum("ij->i", np.not_equal(self.stored.pt, 0), dtype=np.int32)
        )

    @property
    def table(self) -> JetTable:
        if isinstance(self.stored, JetTable):
            return replace(self.stored, columns=self.columns)
        table = JetTable.from_jets(self.stored)
        if not self.has_mass:
            del table.constituents["mass"]
        return replace(table, columns=self.columns)

    def select(self, keep: Bool[np.ndarray, " jets"]) -> "Chunk":
        if keep.all():
            return self
        stored = self.stored[keep] if isinstance(self.stored, Jets) else self.stored.select(keep)
        columns = {name: x[keep] for name, x in self.columns.items()}
        entries = None if self.entries is None else self.entries[keep]
        return Chunk(stored, columns, self.has_mass, entries)

    def with_entries(self, entries: Int[np.ndarray, " jets"]) -> "Chunk":
        chunk = replace(self, entries=entries)
        vars(chunk)["counts"] = self.counts  # which took a pass over all the slots
        return chunk

    def emptied(self) -> "Chunk":
        """The same columns, and no jets."""
        return self.select(np.zeros(len(self), bool))
