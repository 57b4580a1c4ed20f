"""`JetFile`: the jets of a file in any supported format, a chunk at a time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxtag.data.chunk import Chunk, make_chunk
from jaxtag.data.classes import choose_classes
from jaxtag.data.formats import open_source
from jaxtag.data.formats.hdf5 import OWN_FORMAT
from jaxtag.data.formats.source import Batch, Ragged
from jaxtag.data.hdf5 import read_jet_file
from jaxtag.data.layout import find_layout
from jaxtag.data.options import ReadOptions
from jaxtag.data.species import ELECTRON
from jaxtag.data.table import JetTable
from jaxtag.errors import JaxtagError, counting_jets_from
from jaxtag.files import PathLike, fingerprint, reading
from jaxtag.prefetching import prefetched

SLOTS_PER_CHUNK = 2**23
HIGHEST_TYPICAL_PT = 15_000.0  # in GeV it is past the LHC, and in MeV it is below any jet
JETS_TO_JUDGE_UNITS = 100
EMPTY_TAIL, EMPTY_TAIL_SHARE = 10, 0.05


class JetFile:
    """Iterate over it once, inside ``with``. Any fault is an error that names the file."""

    def __init__(self, path: PathLike, options: ReadOptions | None = None) -> None:
        self.path, self.options = Path(path).expanduser(), options or ReadOptions()
        self.jets_read = 0
        self.notes: Counter[str] = Counter()
        """What has been left out or is unusual so far, and how often."""
        with reading(self.path, Exception), ExitStack() as files:
            self._source = open_source(self.path, self.options, files)
            self._layout = find_layout(self._source, self.options)
            self._chooses = bool(self.options.signal or self.options.background)
            if self._chooses and not ("label" in self._layout.per_jet or self._layout.one_hot):
                raise JaxtagError("it has no labels to choose classes from")
            self._files = files.pop_all()
        self.format, self.jets_in_file = self._source.format, self._source.jets
        self.columns_read = self._layout.names()
        self.classes = None if self._chooses else self._layout.classes
        self.provenance = {key: x for key, x in self._source.provenance.items() if key != "classes"}
        if self.classes is not None:
            self.provenance["classes"] = self.classes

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
                if self.jets_read == 0:
                    self._check_ids(batch)
                with counting_jets_from(self.jets_read):
                    chunk, padding = make_chunk(batch, self._layout, self.options)
                if self.jets_read == 0:
                    self._check_units(chunk)
                filled = np.flatnonzero(chunk.counts)
                last_filled = self.jets_read + filled[-1] + 1 if len(filled) else last_filled
                self.jets_read += len(chunk)
                self.notes["list entries have no momentum, and were taken as padding"] += padding
                self.notes["jets have no constituents"] += len(chunk) - len(filled)
                yield from _bounded(self._selected(chunk))
            if self.jets_read == 0:
                raise JaxtagError("it holds no jets")
            tail = self.jets_read - last_filled
            if self.format != OWN_FORMAT and tail >= max(
                EMPTY_TAIL, EMPTY_TAIL_SHARE * self.jets_read
            ):
                raise JaxtagError(
                    f"its last {tail:,} of {self.jets_read:,} jets are empty: it looks half-written"
                )

    def fingerprints(self) -> set[str]:
        """Its own, and those of the files that it was converted from."""
        return {fingerprint(self.path)}.union(
            *(x.get("fingerprints", ()) for x in self.provenance.get("sources", ()))
        )

    def show_notes(self) -> None:
        for note, count in (+self.notes).items():
            print(f"{self.path}: {count:,} {note}")

    def _check_ids(self, batch: Batch) -> None:
        """Zeros, or a code of the user's own, would all pass for neutral hadrons."""
        if name := self._layout.constituents.get("pid"):
            ids = batch[name].flat if isinstance(batch[name], Ragged) else batch[name]
            if (
                ids.size
                and ids.dtype.kind in "biuf"
                and -ELECTRON < ids.min() <= ids.max() < ELECTRON
            ):
                del self._layout.constituents["pid"]
                self.notes[f"column, {name}, holds no PDG ids and was left out"] += 1

    def _check_units(self, chunk: Chunk) -> None:
        pt, _ = chunk.select(np.arange(len(chunk)) < JETS_TO_JUDGE_UNITS).table.jet_pt_eta()
        if len(pt) and np.median(pt) > HIGHEST_TYPICAL_PT:
            raise JaxtagError(
                f"its jets would have a pT of about {np.median(pt):,.0f} GeV: if it is in MeV, say so with --mev"
            )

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
    """A whole file of any supported format. The options are those of `ReadOptions`; what they leave out is printed."""
    with JetFile(path, ReadOptions(**options)) as file:
        if file.format == OWN_FORMAT and not options:
            return read_jet_file(path)
        tables = [chunk.table for chunk in file]
    file.show_notes()
    return JetTable.concatenate(tables, file.provenance)
