"""Parquet, with a list for each entry in its constituents' columns. Each field of a record is a column."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet

from jaxtag.data.formats.source import Batch, Ragged, Shape, Source, row_ranges

BUFFER_BYTES = 2**22  # without one, a whole row group is read at once

Fields = tuple[str, ...]


def open_parquet(path: Path, files: ExitStack) -> Source:
    file = files.enter_context(
        pyarrow.parquet.ParquetFile(path, buffer_size=BUFFER_BYTES, pre_buffer=False)
    )
    entries = file.metadata.num_rows
    leaves = {
        ".".join(fields): (fields, shape)
        for column in file.schema_arrow
        for fields, shape in _leaves(column.type, (column.name,), (entries,))
    }

    def read(names: list[str], most: int) -> Iterator[Batch]:
        if not entries:
            return
        wanted, group = {name: leaves[name][0] for name in names}, file.metadata.row_group(0)
        longest = max(group.column(x).num_values for x in range(group.num_columns))
        rows = row_ranges(entries, most, 4 * longest / max(group.num_rows, 1))[0]
        stored = list(dict.fromkeys(fields[0] for fields in wanted.values()))
        for batch in file.iter_batches(rows.stop, columns=stored):
            yield {name: _column(batch[x[0]], x[1:]) for name, x in wanted.items()}

    return Source("Parquet", entries, {name: shape for name, (_, shape) in leaves.items()}, read)


def _leaves(kind: Any, fields: Fields, shape: Shape) -> Iterator[tuple[Fields, Shape]]:
    kind = getattr(kind, "storage_type", kind)
    if hasattr(kind, "value_field"):
        yield from _leaves(kind.value_type, fields, (*shape, getattr(kind, "list_size", None)))
    elif pyarrow.types.is_struct(kind):
        for field in kind:
            yield from _leaves(field.type, (*fields, field.name), shape)
    else:
        yield fields, shape


def _column(array: Any, fields: Fields) -> Any:
    array = _plain(array)
    if hasattr(array.type, "value_field"):
        flat = _column(array.flatten(), fields)
        if hasattr(array.type, "list_size") and not (array.null_count or isinstance(flat, Ragged)):
            return flat.reshape(len(array), array.type.list_size, *flat.shape[1:])
        if hasattr(array, "offsets") and not array.null_count:
            return Ragged(np.diff(array.offsets.to_numpy()), flat)
        return Ragged(array.value_lengths().fill_null(0).to_numpy(), flat)
    if fields:
        return _column(array.flatten()[array.type.names.index(fields[0])], fields[1:])
    return _numbers(array)


def _plain(array: Any) -> Any:
    """Without the extension type that awkward may have put on it."""
    return getattr(array, "storage", array)


def _numbers(array: Any) -> np.ndarray:
    values = array.to_numpy(zero_copy_only=False)
    if not array.null_count:
        return values
    missing = array.is_null().to_numpy(zero_copy_only=False)
    return np.ma.array(np.where(missing, 0, values).astype(float), mask=missing)
