"""`JetFile`: the jets of a file in any supported format, a chunk at a time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jaxtag._utils.errors import JaxtagError, TooManyConstituentsError, counting_jets_from
from jaxtag._utils.files import PathLike, reading
from jaxtag._utils.prefetching import prefetched
from jaxtag.data.advice import explain
from jaxtag.data.batches import GEV_PER_MEV, make_chunk
from jaxtag.data.chunk import Chunk
from jaxtag.data.classes import choose_classes
from jaxtag.data.extra_columns import find_extras
from jaxtag.data.formats import open_source, source
from jaxtag.data.formats.hdf5 import OWN_FORMAT
from jaxtag.data.formats.source import EVENTS, Batch, Events, Source, take_rows, values_of
from jaxtag.data.hdf5 import read_jet_file
from jaxtag.data.jet_columns import whole_numbers
from jaxtag.data.layout import find_layout, some_of
from jaxtag.data.options import IDENTIFIERS, NotUnderstoodError, ReadOptions
from jaxtag.data.paths import expand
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
from jaxtag.data.reshaping import reshape
from jaxtag.data.table import JetTable
from jaxtag.jets.column_names import find_column
from jaxtag.jets.conversions import require_few_enough
from jaxtag.jets.pdg_ids import are_pdg_ids

SLOTS_PER_CHUNK, ROWS_FOR_FORM = 2**23, 1000
EMPTY_TAIL, EMPTY_TAIL_SHARE = 10, 0.05


class JetFile:
    """The jets of one file, in any supported format. Iterate over it once, inside ``with``, for its chunks.

    Each chunk has ``jets``, ``columns`` such as the label, and the ``entries`` that its jets come from. Any fault
    is an error that names the file.

    Args:
        path: The file.
        options: How to read it.
        keep_events: Whether to fill ``events``. Events without any jet then give one empty chunk.
    """

    def __init__(
        self, path: PathLike, options: ReadOptions | None = None, *, keep_events: bool = False
    ) -> None:
        self.path, self._given = Path(path).expanduser(), options or ReadOptions()
        self.jets_read = self.entries_read = 0
        self.notes: Counter[str] = Counter()
        """What has been left out or is unusual so far, and how often."""
        self.events: list[dict[str, np.ndarray]] = []
        """For each batch of whole events so far: their number of ``jets``, and any run and event numbers."""
        self._keeps_events = keep_events
        self._stored: Source | None = None
        with self._explaining(), ExitStack() as files:
            self._stored = open_source(self.path, self._given, files)
            self._source, self.options, self.remarks, groups = reshape(self._stored, self._given)
            if self.options.cluster and self._source.of_events:
                raise JaxtagError("its columns are dealt out to jets already: leave out --cluster")
            if self._source.entries is None and not self.options.cluster:
                raise NotUnderstoodError("its entries are whole events")
            self._layout = find_layout(self._source, self.options)
            self._extras = find_extras(self._source, self._layout, self.options, groups)
            self._chooses = bool(self.options.signal or self.options.background)
            if self._chooses and not ("label" in self._layout.per_jet or self._layout.one_hot):
                raise JaxtagError("it has no labels to choose classes from")
            self._files = files.pop_all()
        self.format, self.entries = self._source.format, self._source.entries
        self.has_events = bool(self._source.of_events or self.options.cluster)
        """Whether an entry is an event with any number of jets, and not one jet."""
        self.is_table = not self._layout.constituents
        """Whether its rows have no constituents, as `ReadOptions.tables` allows."""
        offered = [*self._source.shapes, *self._source.unreachable]
        self._offered = sorted(offered, key=lambda name: not name.startswith(groups))
        self._behind = self._source.behind
        self.classes = None if self._chooses else self._layout.classes
        self.provenance = {key: x for key, x in self._source.provenance.items() if key != "classes"}
        if self.classes is not None:
            self.provenance["classes"] = self.classes
        if radius := self.options.cluster:
            jets = f"anti-kT jets of R = {radius:g} above {self.options.cluster_min_pt:g} GeV"
            self.provenance["clustering"] = jets
            self.remarks.append(f"finding {jets}")
        if self._layout.marks_background:
            self.remarks.append(
                f"{self._layout.per_jet['label']} marks the background, and the other jets are signal"
            )

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """An error names the file. If other options would read it, it names those too."""
        with reading(self.path, Exception):
            try:
                yield
            except NotUnderstoodError as error:
                failure = partial(_failure, self.path)
                text = explain(self.path, str(error), self._stored, self._given, failure)
                raise JaxtagError(text) from None

    @property
    def columns_read(self) -> list[str]:
        """The file's names of the columns that are read."""
        return list(dict.fromkeys([*self._layout.names(), *self._extras.names()]))

    @property
    def columns_not_read(self) -> list[str]:
        """The names of all its other columns."""
        read = {*self.columns_read, *self._behind}
        return [name for name in self._offered if name not in read]

    def progress(self) -> tuple[int, int, str]:
        """Return the entries read, the entries in all as far as that is known, and what they are."""
        total = max(self.entries or 0, self.entries_read)
        return self.entries_read, total, "events" if self.has_events else "jets"

    def __enter__(self) -> "JetFile":
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()
        del self._source, self._stored  # they may hold whole arrays

    def __iter__(self) -> Iterator[Chunk]:
        batches = prefetched(
            self._source.read(self.columns_read or self._source.per_jet[:1], source.JETS_PER_BATCH)
        )
        self._files.callback(batches.close)  # its thread must finish before the file closes
        with self._explaining():
            last_filled, rows, is_judged = 0, 0, self.is_table
            for batch in batches:
                with counting_jets_from(rows):
                    chunk, notes = self._chunk(batch) if is_judged else self._first_chunk(batch)
                rows, is_judged = rows + len(chunk), is_judged or bool(chunk.counts.any())
                self.notes.update(notes)
                chunk = self._with_entries(chunk, batch.get(EVENTS))
                filled = np.flatnonzero(chunk.counts)
                last_filled = self.jets_read + filled[-1] + 1 if len(filled) else last_filled
                self.jets_read += len(chunk)
                self.notes["jets have no constituents"] += (len(chunk) - len(filled)) * (
                    not self.is_table
                )
                if len(chunk):
                    yield from _bounded(self._selected(chunk))
            if self._keeps_events and self.entries_read and not self.jets_read:
                yield chunk  # which shows the columns
            if not self.has_events:
                self._require_whole(tail=self.jets_read - last_filled)

    def _require_whole(self, tail: int) -> None:
        if self.jets_read == 0:
            raise JaxtagError("it holds no jets")
        is_masked = self._layout.constituents.get("mask") in self._source.per_jet
        is_long = tail >= max(EMPTY_TAIL, EMPTY_TAIL_SHARE * self.jets_read)
        if is_long and self.format != OWN_FORMAT and not (is_masked or self.is_table):
            raise JaxtagError(
                f"its last {tail:,} of {self.jets_read:,} jets are empty: it looks half-written"
            )

    def _with_entries(self, chunk: Chunk, events: Events | None) -> Chunk:
        """The jets of a chunk's rows, each with its place in the file."""
        first = self.entries_read
        if self.options.cluster:
            chunk, jets, identifiers = self._clustered(chunk)
        elif events is not None:
            jets, names = events.jets, self._layout.per_jet
            identifiers = {
                x: whole_numbers(x, events.columns[names[x]])
                for x in IDENTIFIERS
                if names.get(x) in events.columns
            }
        else:
            self.entries_read += len(chunk)
            return chunk.with_entries(np.arange(first, self.entries_read))
        self.entries_read += len(jets)
        self.notes["events have no jet"] += int((jets == 0).sum())
        if self._keeps_events:
            self.events.append({"jets": jets} | identifiers)
        entries = np.repeat(np.arange(first, self.entries_read), jets)
        index = np.arange(len(entries)) - np.searchsorted(entries, entries)
        columns: dict[str, np.ndarray] = {"jet_index": index.astype(np.int32)}
        if "event" not in (*chunk.columns, *self.options.ignore):
            columns["event"] = entries  # which keeps an event's jets in one split
        return replace(chunk, columns=chunk.columns | columns, entries=entries)

    def _clustered(self, events: Chunk) -> tuple[Chunk, np.ndarray, dict[str, np.ndarray]]:
        from jaxtag.data.whole_events import find_jets  # which loads FastJet

        options = self.options
        table, jets, neutrinos = find_jets(
            events.table, options.cluster or 0, options.cluster_min_pt
        )
        with counting_jets_from(self.jets_read):
            require_few_enough(table.count)
        self.notes["neutrinos were left out"] += neutrinos
        identifiers = {x: events.columns[x] for x in IDENTIFIERS if x in events.columns}
        return Chunk(table, table.columns, events.has_mass), jets, identifiers

    def describe_notes(self) -> list[str]:
        """Return a sentence for each thing that has been left out, or is unusual."""
        return [*self.remarks, *(f"{count:,} {note}" for note, count in (+self.notes).items())]

    def describe_unread(self) -> list[str]:
        """Return a sentence on any columns that are not read, but for those that the options say to ignore."""
        unread = [
            name
            for name in self.columns_not_read
            if not any(find_column(ignored, [name]) for ignored in self.options.ignore)
        ]
        return [f"columns not read: {some_of(unread)}"] if unread else []

    def show_notes(self) -> None:
        """Print what was left out."""
        for note in (*self.describe_unread(), *self.describe_notes()):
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
        are_jets = not (self.options.any_jets or self.options.cluster)
        if is_padded and are_jets:
            sides = [x[:ROWS_FOR_FORM] for x in sides]
            require_jets_in_rows(sides[0] if len(sides) == 1 else np.hypot(*sides))
        try:
            chunk, notes = self._chunk(batch)
        except TooManyConstituentsError as error:
            raise NotUnderstoodError(str(error)) from None
        filled = chunk.counts > 0
        first = chunk.select(filled & (np.cumsum(filled) <= ROWS_TO_JUDGE))
        if are_jets and (cause := why_not_jets(first.jets)):
            raise NotUnderstoodError(f"its rows are not jets: {cause}; {ANY_JETS}")
        if are_jets:
            require_one_unit(first.jets)
        pt = typical_pt(first.table) / (
            GEV_PER_MEV if self.options.mev else 1
        )  # as the file has it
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
            ours: np.ma.filled(values_of(take_rows(batch[theirs], slice(0, ROWS_FOR_FORM))), 0)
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


class _Trial(JetFile):
    def _explaining(self) -> Any:
        return reading(self.path, Exception)


def _failure(path: Path, options: ReadOptions) -> str | None:
    """Why these options give no first jets of the file; None if they do."""
    try:
        with _Trial(path, options) as file:
            return None if next(iter(file), None) is not None else "no jets"
    except JaxtagError as error:
        return str(error)


def _bounded(chunk: Chunk) -> Iterator[Chunk]:
    """In pieces, if one large jet would make the padded form of all too large."""
    size = SLOTS_PER_CHUNK // max(int(chunk.counts.max(initial=0)), 1)
    for start in range(0, max(len(chunk), 1), size):
        yield chunk.select(np.arange(len(chunk)) // size == start // size)


def read_jets(path: PathLike, **options: Any) -> JetTable:
    """Read a whole file of any supported format, with all its numeric columns.

    Args:
        path: The file; or a folder or a pattern, whose files must have the same columns.
        **options: Any fields of `ReadOptions`. What they leave out is printed.

    Returns:
        The jets without padding. ``to_jets()`` gives `Jets`.

    Example:
        >>> jets = read_jets("tops.root", min_pt=500).to_jets()
    """
    settings: dict[str, Any] = {"all_columns": True} | options
    tables, paths, classes = [], expand(path), []
    for one in paths:
        with JetFile(one, ReadOptions(**settings)) as file:
            if file.format == OWN_FORMAT and not options and len(paths) == 1:
                return read_jet_file(one)
            tables += [chunk.table for chunk in file]
        file.show_notes()
        classes.append(file.classes)
    if not tables:
        raise JaxtagError(f"no event of {path} has a jet")
    if any(x != file.classes for x in classes):
        raise JaxtagError(f"the files of {path} have different classes, or another order of them")
    return JetTable.concatenate(tables, file.provenance)
