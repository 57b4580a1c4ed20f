"""Parquet with a list per jet in each constituent column, as weaver writes it."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet

from jaxtag.data.formats import source
from jaxtag.data.formats.source import Batch, Ragged, Source

BUFFER_BYTES = 2**22  # without one, a whole row group is read at once


def open_parquet(path: Path, files: ExitStack) -> Source:
    file = files.enter_context(
        pyarrow.parquet.ParquetFile(path, buffer_size=BUFFER_BYTES, pre_buffer=False)
    )
    types = {
        field.name: getattr(field.type, "storage_type", field.type) for field in file.schema_arrow
    }
    # A list of records, as ``ak.zip`` makes, is a column for each field.
    lists = {
        f"{name}.{part}" if part else name: (name, part)
        for name, kind in types.items()
        if hasattr(kind, "value_field")
        for part in getattr(
            getattr(kind.value_type, "storage_type", kind.value_type), "names", [""]
        )
    }

    def column(batch: Any, name: str) -> Any:
        if name not in lists:
            return _numbers(_plain(batch[name]))
        stored, part = lists[name]
        sizes, flat = _plain(batch[stored]).value_lengths(), _plain(_plain(batch[stored]).flatten())
        return Ragged(
            sizes.fill_null(0).to_numpy(),
            _numbers(_plain(flat.flatten()[flat.type.names.index(part)]) if part else flat),
        )

    def read(names: list[str]) -> Iterator[Batch]:
        stored = list(dict.fromkeys(lists.get(name, (name,))[0] for name in names))
        for batch in file.iter_batches(source.JETS_PER_BATCH, columns=stored):
            yield {name: column(batch, name) for name in names}

    per_jet = [name for name, kind in types.items() if not hasattr(kind, "value_field")]
    return Source("Parquet", file.metadata.num_rows, list(lists), per_jet, read)


def _plain(array: Any) -> Any:
    """Without the extension type that awkward may have put on it."""
    return getattr(array, "storage", array)


def _numbers(array: Any) -> np.ndarray:
    values = array.to_numpy(zero_copy_only=False)
    if not array.null_count:
        return values
    missing = array.is_null().to_numpy(zero_copy_only=False)
    return np.ma.array(np.where(missing, 0, values).astype(float), mask=missing)
