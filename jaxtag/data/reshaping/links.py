"""Entries that are events, with a list of jets: constituents linked to them by index, or in lists of lists."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.source import EVENTS, Batch, Events, Ragged, Shape, Source
from jaxtag.data.layout import require_column
from jaxtag.data.options import AXIS, LINKS, PER_CONSTITUENT, PER_JET, RELATIVE
from jaxtag.jets.column_names import USUAL

Indices = Int[np.ndarray, " _"]


def group_of(name: str) -> str:
    """What the columns of one table begin with, as ``PFCands_`` or ``Jet.`` do."""
    match = re.match(r"[^.]*\.|.*[_/]", name)
    return match[0] if match else ""


def jets_of_events(source: Source, columns: dict[str, str]) -> tuple[Source, dict[str, str]]:
    """A row for each jet, if ``columns`` names links, or lists of lists."""
    links = {ours: theirs for ours, theirs in columns.items() if ours in LINKS}
    own = [x for ours, x in columns.items() if ours in (*PER_CONSTITUENT, *RELATIVE)]
    is_nested = any(source.shapes.get(name, ())[1:] == (None, None) for name in own)
    if not (links or is_nested):
        return source, columns
    for ours, theirs in columns.items():
        if ours in (*LINKS, *PER_CONSTITUENT, *RELATIVE, *AXIS) and not is_nested:
            require_column(theirs, ours, source.per_constituent)
    tables = _Nested(source, own) if is_nested else _Linked(source, columns, own)
    of_events = source.per_jet
    # A label or a weight in another table has one value for each jet, or for each event.
    named = [x for ours, x in columns.items() if ours in (*PER_JET, *AXIS)]
    named += [x for x in source.per_constituent if x in (*USUAL["label"], *USUAL["weight"])]
    in_tables = (*tables.of_constituents, *tables.of_jets)
    loose = [x for x in named if x in source.per_constituent and x not in in_tables]
    shapes: dict[str, Shape] = dict.fromkeys(tables.of_constituents, (None, None))
    shapes |= dict.fromkeys([*tables.of_jets, *loose, *of_events], (None,))

    def read(names: list[str], most: int) -> Iterator[Batch]:
        first = 0
        for batch in source.read(list(dict.fromkeys([*names, *tables.needs])), most):
            wanted = [name for name in names if len(shapes[name]) == 2]
            jets, result = tables.constituents(batch, wanted, first)
            events = Events(jets, {})
            for name in (x for x in names if x not in wanted):
                column = batch[name]
                if isinstance(column, Ragged) and name in loose and (column.sizes == 1).all():
                    column = column.flat
                if name in of_events or (name in loose and not isinstance(column, Ragged)):
                    events.columns[name] = column
                    result[name] = np.repeat(column, jets, axis=0)
                else:
                    result[name] = _flat(name, column, jets, "jet")
            first += len(jets)
            yield result | {EVENTS: events}

    jets = replace(
        source,
        shapes={name: x for name, x in shapes.items() if name not in links.values()},
        read=read,
        of_events=True,
        unreachable=[name for name in source.shapes if name not in (*shapes, *links.values())],
    )
    return jets, {ours: theirs for ours, theirs in columns.items() if ours not in LINKS}


def _lists(column: Any) -> Ragged:
    if isinstance(column, Ragged):
        return column
    return Ragged(np.full(len(column), column.shape[1]), column.reshape(-1, *column.shape[2:]))


def _flat(name: str, column: Any, sizes: Indices, unit: str) -> Any:
    if not np.array_equal((column := _lists(column)).sizes, sizes):
        raise JaxtagError(f"{name} does not have one value for each {unit}")
    return column.flat


class _Nested:
    """Columns of events × jets × constituents."""

    def __init__(self, source: Source, coordinates: list[str]) -> None:
        self.of_constituents = [
            x for x, shape in source.shapes.items() if shape[1:] == (None, None)
        ]
        self.needs = [name for name in coordinates if name in self.of_constituents][:1]
        self.of_jets = source.per_constituent  # any of another length is found out when it is read

    def constituents(self, batch: Batch, names: list[str], _: int) -> tuple[Indices, Batch]:
        jets = batch[self.needs[0]].sizes
        return jets, {name: _flat(name, batch[name], jets, "jet") for name in names}


class _Linked:
    """A table of jets, one of candidates, and perhaps one of links between them."""

    def __init__(self, source: Source, columns: dict[str, str], coordinates: list[str]) -> None:
        self.columns = columns
        by_range = "first_link" in columns and "end_link" in columns
        if not (coordinates and (by_range or {"jet_link", "jet_pt"} <= set(columns))):
            raise JaxtagError(
                "linked constituents need their coordinates in --columns, and either jet_link and "
                "jet_pt, or first_link and end_link"
            )
        self.jets = columns["first_link" if by_range else "jet_pt"]
        self.candidates = coordinates[0]
        self.links = columns.get("constituent_link") or columns.get("jet_link") or self.candidates
        self.needs = [self.jets, self.candidates, *(columns[x] for x in LINKS if x in columns)]

        # A column belongs to the table with the longest beginning that it shares.
        by_group = {group_of(x): x for x in (self.links, self.jets, self.candidates)}
        self.tables = {
            name: by_group[max(groups, key=len)]
            for name in source.per_constituent
            if (groups := [group for group in by_group if name.startswith(group)])
        }
        self.tables |= dict.fromkeys(coordinates, self.candidates) | {self.jets: self.jets}
        self.of_jets = [name for name, table in self.tables.items() if table == self.jets]
        self.of_constituents = [name for name in self.tables if name not in self.of_jets]

    def constituents(self, batch: Batch, names: list[str], first: int) -> tuple[Indices, Batch]:
        tables = {name: _lists(batch[name]) for name in self.needs}
        jets, links, candidates = (
            tables[x].sizes for x in (self.jets, self.links, self.candidates)
        )

        def rows(role: str, own: Indices, target: Indices, past: int = 0) -> Indices:
            """Indices within each event, as rows of the batch's whole table. Negative ones stay so."""
            index = _flat(self.columns[role], tables[self.columns[role]], own, "link")
            if index.dtype.kind not in "iu":
                raise JaxtagError(f"{self.columns[role]} must hold indices, not {index.dtype}")
            if (beyond := index >= np.repeat(target + past, own)).any():
                event = np.searchsorted(np.cumsum(own), beyond.argmax(), side="right")
                raise JaxtagError(
                    f"in entry {first + event}, {self.columns[role]} is {index[beyond.argmax()]}, "
                    f"but the list that it points into has {target[event]} items"
                )
            starts = np.repeat(np.cumsum(target) - target, own)
            return np.where(index < 0, -1, index.astype(np.int64) + starts)

        if "jet_link" in self.columns:  # a link of −1 belongs to no jet
            jet = rows("jet_link", links, jets)
            order = np.argsort(jet, kind="stable")[np.count_nonzero(jet < 0) :]
            sizes = np.bincount(jet[order], minlength=jets.sum())
        else:
            begin, end = (rows(role, jets, links, past=1) for role in ("first_link", "end_link"))
            if ((sizes := end - begin) < 0).any() or (begin < 0).any():
                raise JaxtagError(f"{self.columns['first_link']} is negative, or past a jet's end")
            order = np.repeat(begin - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
        chosen = order
        if "constituent_link" in self.columns:
            chosen = rows("constituent_link", links, candidates)[order]
            if (chosen < 0).any():
                raise JaxtagError(f"{self.links} is negative for a constituent, which is missing")

        def gather(name: str) -> Ragged:
            if self.tables[name] == self.candidates:
                return Ragged(sizes, _flat(name, batch[name], candidates, "candidate")[chosen])
            return Ragged(sizes, _flat(name, batch[name], links, "link")[order])

        return jets, {name: gather(name) for name in names}
