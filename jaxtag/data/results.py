"""Values computed for each jet of some files, with the columns that say where each jet came from."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from jaxtag._utils.errors import JaxtagError, concerning, counting_jets_from
from jaxtag._utils.progress import Report, silent
from jaxtag.data.chunk import Chunk
from jaxtag.data.columns import Columns, FileNames
from jaxtag.data.formats.source import Ragged
from jaxtag.data.jet_file import JetFile
from jaxtag.data.options import IDENTIFIERS, ReadOptions
from jaxtag.data.table import join_column
from jaxtag.jets import Jets

COPIED = ("label", "weight", "event")
OF_FOUND_JETS = ("jet_pt", "jet_eta", "jet_phi", "jet_mass")


class Computation(Protocol):
    """The work on one file's jets, a chunk at a time."""

    def __call__(self, jets: Jets) -> Columns: ...

    def remarks(self) -> list[str]: ...


class FileResults(NamedTuple):
    jets: Columns
    events: Columns | None
    """As `JetFile.events`; None if the file's entries are jets."""
    classes: tuple[str, ...]
    remarks: list[str]


def compute_file(
    path: Path, options: ReadOptions, computation: Computation, report: Report = silent
) -> FileResults:
    tables = []
    copied = (*COPIED, *(OF_FOUND_JETS if options.cluster else ()))
    with JetFile(path, options, keep_events=True) as file:
        done = 0
        for chunk in file:
            with concerning(path), counting_jets_from(done):
                table = computation(chunk.jets)
            done += len(chunk)
            own = {x: chunk.columns[x] for x in copied if x in chunk.columns} | origins_of(chunk)
            if taken := table.keys() & {*own, "file"}:
                raise JaxtagError(f"the output has a column {taken.pop()} already: rename yours")
            tables.append(table | own)
            report(*file.progress())
    events = (
        shared_columns(file.events or [{"jets": np.zeros(0, int)}]) if file.has_events else None
    )
    remarks = [*file.describe_unread(), *file.describe_notes(), *computation.remarks()]
    return FileResults(shared_columns(tables), events, tuple(file.classes or ()), remarks)


def origins_of(chunk: Chunk) -> Columns:
    index = chunk.columns.get("jet_index", np.zeros(len(chunk), np.int32))
    identifiers = {name: chunk.columns[name] for name in IDENTIFIERS if name in chunk.columns}
    return identifiers | {"entry": chunk.entries, "jet_index": index}


def shared_columns(tables: Sequence[Columns]) -> Columns:
    """The columns that all have. The tables give them up, to save memory."""
    shared = [name for name in tables[0] if all(name in x for x in tables)] if tables else []
    return {name: join_column([table.pop(name) for table in tables]) for name in shared}


def join_results(
    names: Sequence[str], results: Sequence[FileResults], *, per_event: bool
) -> tuple[Columns, int]:
    """One table of all the files, and its number of jets. It prints what has to be left out.

    With ``per_event``, files of events get a row for each, with lists of their jets' values.
    """
    jets = [len(x.jets.get("entry", ())) for x in results]
    tables = [x.jets for x, count in zip(results, jets, strict=True) if count or not any(jets)]
    if not (any(jets) or (per_event and all(tables))):
        raise JaxtagError(f"no event of {', '.join(names[:3])}{', …' * (len(names) > 3)} has a jet")
    numberings = {x.classes for x in results if "label" in x.jets}
    if len(numberings) > 1:
        print("Left out label, since the files number their classes differently")
        for table in tables:
            table.pop("label", None)
    elif any(numberings):
        print("The labels are", ", ".join(f"{i} for {x}" for i, x in enumerate(numberings.pop())))
    events = [
        x.events
        or {"jets": np.ones(count, int)}
        | {name: x.jets[name] for name in IDENTIFIERS if name in x.jets}
        for x, count in zip(results, jets, strict=True)
    ]
    columns = shared_columns(tables)
    if partial := sorted({name for table in tables for name in table}):
        print(f"Left out {', '.join(partial)}, which only some of the files have")

    rows = jets
    if per_event and any(x.events for x in results):
        rows = [len(x["jets"]) for x in events]
        identifiers = shared_columns([x for x in events if len(x["jets"])])
        sizes, entries = identifiers.pop("jets"), np.concatenate([np.arange(x) for x in rows])
        lists = [x for x in columns if x not in (*IDENTIFIERS, "entry", "jet_index")]
        columns = {name: Ragged(sizes, columns[name]) for name in lists}
        columns |= identifiers | {"entry": entries}
    index = np.repeat(np.arange(len(names), dtype=np.int32), rows)
    return columns | {"file": FileNames(index, names)}, sum(jets)
