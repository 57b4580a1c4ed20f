"""Writing the jets of any files as one jaxtag jet file."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike
from jaxtag._utils.writing import require_distinct
from jaxtag.data.hdf5 import write_tables
from jaxtag.data.reader import Reader
from jaxtag.data.table import JetTable, joined_dtype

# What a file without the column stands for. Nothing can stand for labels or types.
FILLERS = {"mass": 0, "weight": 1}
ESSENTIAL = ("label", "pid")


def convert(reader: Reader, output: PathLike) -> int:
    """Write the jets of any files as one jaxtag jet file, with all their numeric columns.

    Args:
        reader: The files, with their labels and any selection.
        output: The HDF5 file to write. It appears whole or not at all.

    Returns:
        The number of jets written.
    """
    reader = replace(reader, options=replace(reader.options, all_columns=True))
    require_distinct(output, reader.paths())
    first = reader.first_chunks()
    classes = reader.joinable_classes(first)
    offered = [(file.path, chunk.table.constituents | chunk.columns) for file, chunk in first]
    dtypes = {}
    for name in dict.fromkeys(name for _, columns in offered for name in columns):
        lacking = [path for path, columns in offered if name not in columns]
        if lacking and name in ESSENTIAL:
            raise JaxtagError(
                f"{lacking[0]} has no {name}, which other files have: they cannot be joined"
            )
        if lacking and name not in (*FILLERS, "event"):
            print(f"Left out {name}, which {lacking[0]} lacks")
        else:
            parts = [columns[name] for _, columns in offered if name in columns]
            # Jets without an event number get negative ones.
            dtypes[name] = (
                np.dtype(np.int64) if lacking and name == "event" else joined_dtype(parts)
            )
    per_jet = {name for _, chunk in first for name in chunk.columns}

    def tables() -> Iterator[JetTable]:
        jets = signal = 0
        for _, chunk in reader:
            table = chunk.table
            own = (
                FILLERS
                | {"event": -1 - jets - np.arange(len(table))}
                | table.constituents
                | table.columns
            )
            for name in (x for x in dtypes if np.result_type(own[x]).kind == "f" != dtypes[x].kind):
                raise JaxtagError(
                    f"{name} has missing values among whole numbers: pass --ignore {name}"
                )
            filled = {
                name: np.broadcast_to(
                    np.asarray(own[name], dtype),
                    len(table) if name in per_jet else table.count.sum(),
                )
                for name, dtype in dtypes.items()
            }
            columns = {name: filled.pop(name) for name in dtypes if name in per_jet}
            yield JetTable(table.count, filled, columns)
            jets += len(table)
            signal += int(np.count_nonzero(columns.get("label", ())))
        if reader.options.signal or reader.options.background:
            print(
                f"The classes chosen give {signal:,} signal and {jets - signal:,} background jets"
            )
        if not jets:
            raise JaxtagError(
                f"no jet of {', '.join(map(str, reader.paths()))} is left after the selection"
            )

    sources = [
        {
            "file": file.path.name,
            "format": file.format,
            **file.provenance,
        }
        for file, _ in first
    ]
    return write_tables(
        output, tables(), {"sources": sources} | ({} if classes is None else {"classes": classes})
    )
