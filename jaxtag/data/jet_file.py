"""`JetFile`: the jets of a file in any supported format, a chunk at a time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxtag._utils.errors import JaxtagError, counting_jets_from
from jaxtag._utils.files import PathLike, reading
from jaxtag._utils.prefetching import prefetched
from jaxtag.data.chunk import GEV_PER_MEV, Chunk, make_chunk
from jaxtag.data.classes import choose_classes
from jaxtag.data.extra_columns import find_extras
from jaxtag.data.formats import open_source
from jaxtag.data.formats.hdf5 import OWN_FORMAT
from jaxtag.data.formats.source import Batch, Ragged
from jaxtag.data.hdf5 import read_jet_file
from jaxtag.data.layout import find_layout, some_of
from jaxtag.data.options import ReadOptions
from jaxtag.data.plausibility import (
    ANY_JETS,
    ROWS_TO_JUDGE,
    SOFTEST_TYPICAL_PT,
    SURELY_GEV,
    SURELY_MEV,
    require_jets_in_rows,
    require_one_unit,
    typical_pt,
    why_not_jets,
)
from jaxtag.data.table import JetTable
from jaxtag.jets.column_names import find_column
from jaxtag.jets.pdg_ids import are_pdg_ids

SLOTS_PER_CHUNK = 2**23
EMPTY_TAIL, EMPTY_TAIL_SHARE = 10, 0.05


class JetFile:
    """The jets of one file, in any supported format. Iterate over it once, inside ``with``, for its chunks.

    Each chunk has ``jets``, and ``columns`` such as the label. Any fault is an error that names the file.

    Args:
        path: The file.
        options: How to read it.
    """

    def __init__(self, path: PathLike, options: ReadOptions | None = None) -> None:
        self.path, self.options = Path(path).expanduser(), options or ReadOptions()
        self.jets_read = 0
        self.notes: Counter[str] = Counter()
        """What has been left out or is unusual so far, and how often."""
        self.remarks: list[str] = []
        """How the file as a whole was understood, where that is not plain."""
        with reading(self.path, Exception), ExitStack() as files:
            self._source = open_source(self.path, self.options, files)
            self._layout = find_layout(self._source, self.options)
            self._extras = find_extras(self._source, self._layout, self.options, self._first_batch)
            self._chooses = bool(self.options.signal or self.options.background)
            if self._chooses and not ("label" in self._layout.per_jet or self._layout.one_hot):
                raise JaxtagError("it has no labels to choose classes from")
            self._files = files.pop_all()
        self.format, self.jets_in_file = self._source.format, self._source.jets
        self._offered = (*self._source.per_constituent, *self._source.per_jet, *self._source.others)
        self.classes = None if self._chooses else self._layout.classes
        self.provenance = {key: x for key, x in self._source.provenance.items() if key != "classes"}
        if self.classes is not None:
            self.provenance["classes"] = self.classes
        if self._layout.marks_background:
            self.remarks.append(
                f"{self._layout.per_jet['label']} marks the background, and the other jets are signal"
            )

    def _first_batch(self, names: list[str]) -> Batch:
        """From a second opening, since some formats can be read only once."""
        with ExitStack() as files:
            return next(open_source(self.path, self.options, files).read(names))

    @property
    def columns_read(self) -> list[str]:
        """The file's names of the columns that are read."""
        return list(dict.fromkeys([*self._layout.names(), *self._extras.names()]))

    @property
    def columns_not_read(self) -> list[str]:
        """The names of all its other columns."""
        read = set(self.columns_read)
        return [name for name in self._offered if name not in read]

    def __enter__(self) -> "JetFile":
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()
        del self._source  # it may hold whole arrays

    def __iter__(self) -> Iterator[Chunk]:
        batches = prefetched(self._source.read(self.columns_read))
        self._files.callback(batches.close)  # its thread must finish before the file closes
        with reading(self.path, Exception):
            last_filled = 0
            for batch in batches:
                with counting_jets_from(self.jets_read):
                    chunk, notes = self._chunk(batch) if last_filled else self._first_chunk(batch)
                filled = np.flatnonzero(chunk.counts)
                last_filled = self.jets_read + filled[-1] + 1 if len(filled) else last_filled
                self.jets_read += len(chunk)
                self.notes.update(notes)
                self.notes["jets have no constituents"] += len(chunk) - len(filled)
                yield from _bounded(self._selected(chunk))
            if self.jets_read == 0:
                raise JaxtagError("it holds no jets")
            tail = self.jets_read - last_filled
            is_masked = self._layout.constituents.get("mask") in self._source.per_jet
            if (
                self.format != OWN_FORMAT
                and not is_masked
                and tail >= max(EMPTY_TAIL, EMPTY_TAIL_SHARE * self.jets_read)
            ):
                raise JaxtagError(
                    f"its last {tail:,} of {self.jets_read:,} jets are empty: it looks half-written"
                )

    def describe_notes(self) -> list[str]:
        """Return a sentence for each thing that has been left out, or is unusual."""
        return [*self.remarks, *(f"{count:,} {note}" for note, count in (+self.notes).items())]

    def show_notes(self) -> None:
        """Print what was left out, but for the columns that the options said to ignore."""
        unread = [
            name
            for name in self.columns_not_read
            if not any(find_column(ignored, [name]) for ignored in self.options.ignore)
        ]
        for note in [f"columns not read: {some_of(unread)}"] * bool(unread) + self.describe_notes():
            print(f"{self.path}: {note}")

    def _chunk(self, batch: Batch) -> tuple[Chunk, Counter[str]]:
        return make_chunk(batch, self._layout, self._extras, self.options)

    def _first_chunk(self, batch: Batch) -> tuple[Chunk, Counter[str]]:
        """The first jets decide how all are read: whether with their ids, and in which unit."""
        self._check_ids(batch)
        names = self._layout.constituents
        sides = [batch[names[x]] for x in (("pt",) if "pt" in names else ("px", "py"))]
        is_padded = all(
            isinstance(x, np.ndarray) and x.dtype.kind in "iuf" and x.shape == sides[0].shape
            for x in sides
        )
        if is_padded and not self.options.any_jets:
            require_jets_in_rows(sides[0] if len(sides) == 1 else np.hypot(*sides))
        chunk, notes = self._chunk(batch)
        filled = chunk.counts > 0
        first = chunk.select(filled & (np.cumsum(filled) <= ROWS_TO_JUDGE)).jets
        if not self.options.any_jets and (cause := why_not_jets(first)):
            raise JaxtagError(f"its rows are not jets: {cause}; {ANY_JETS}")
        if not self.options.any_jets:
            require_one_unit(first)
        pt = typical_pt(first) / (GEV_PER_MEV if self.options.mev else 1)  # as the file has it
        if self.options.mev and pt < SURELY_GEV:
            self.remarks.append(
                f"its jets' pT of about {pt:,.0f} is in GeV, so --mev was not applied to it"
            )
            self.options = replace(self.options, mev=False)
            chunk, notes = self._chunk(batch)
        elif not self.options.mev and pt > SURELY_MEV and not self.options.any_jets:
            raise JaxtagError(
                f"its jets would have a pT of about {pt:,.0f} GeV: if it is in MeV, say so with --mev"
            )
        if pt < SOFTEST_TYPICAL_PT:
            self.remarks.append(f"its jets' pT of about {pt:.2g} was read as GeV")
        return chunk, notes

    def _check_ids(self, batch: Batch) -> None:
        parts = {
            ours: np.ma.filled(x.flat if isinstance(x := batch[theirs], Ragged) else x, 0)
            for ours, theirs in self._layout.constituents.items()
            if ours in ("pt", "energy", "pid", "mask")
        }
        if "pid" not in parts or any(x.dtype.kind not in "biuf" for x in parts.values()):
            return
        ids = parts.pop("pid")
        real = np.all([x > 0 for x in parts.values() if x.shape == ids.shape], axis=0)
        if np.any(real) and not are_pdg_ids(ids[real]):
            name = self._layout.constituents.pop("pid")
            self.remarks.append(f"{name} holds no PDG ids, and was left out")

    def _selected(self, chunk: Chunk) -> Chunk:
        options = self.options
        if self._chooses:
            signal, background = choose_classes(
                chunk.columns["label"], self._layout.classes, options
            )
            self.notes["jets of other classes were left out"] += int((~signal & ~background).sum())
            chunk = replace(
                chunk, columns=chunk.columns | {"label": signal.astype(np.int8)}
            ).select(signal | background)
        if options.cuts_jets:
            pt, eta = chunk.table.jet_pt_eta()
            inside = (
                (options.min_pt <= pt) & (pt < options.max_pt) & (np.abs(eta) < options.max_eta)
            )
            self.notes["jets outside the range of pT and η were left out"] += int((~inside).sum())
            chunk = chunk.select(inside)
        return chunk


def _bounded(chunk: Chunk) -> Iterator[Chunk]:
    """In pieces, if one large jet would make the padded form of all too large."""
    size = SLOTS_PER_CHUNK // max(int(chunk.counts.max(initial=0)), 1)
    for start in range(0, max(len(chunk), 1), size):
        yield chunk.select(np.arange(len(chunk)) // size == start // size)


def read_jets(path: PathLike, **options: Any) -> JetTable:
    """Read a whole file of any supported format, with all its numeric columns.

    Args:
        path: The file.
        **options: Any fields of `ReadOptions`. What they leave out is printed.

    Returns:
        The jets without padding. ``to_jets()`` gives `Jets`.

    Example:
        >>> jets = read_jets("tops.root", min_pt=500).to_jets()
    """
    settings: dict[str, Any] = {"all_columns": True} | options
    with JetFile(path, ReadOptions(**settings)) as file:
        if file.format == OWN_FORMAT and not options:
            return read_jet_file(path)
        tables = [chunk.table for chunk in file]
    file.show_notes()
    return JetTable.concatenate(tables, file.provenance)
