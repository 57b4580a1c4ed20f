"""Parquet with a list per jet in each constituent column, as weaver writes it."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow.parquet

from jaxtag.data.formats import source
from jaxtag.data.formats.source import Batch, Ragged, Source
from jaxtag.errors import JaxtagError

BUFFER_BYTES = 2**22  # without one, a whole row group is read at once


def open_parquet(path: Path, files: ExitStack) -> Source:
    file = files.enter_context(
        pyarrow.parquet.ParquetFile(path, buffer_size=BUFFER_BYTES, pre_buffer=False)
    )
    types = {
        field.name: getattr(field.type, "storage_type", field.type) for field in file.schema_arrow
    }
    lists = [name for name, kind in types.items() if hasattr(kind, "value_field")]

    def read(names: list[str]) -> Iterator[Batch]:
        for batch in file.iter_batches(source.JETS_PER_BATCH, columns=names):
            arrays = {name: _plain(batch[name]) for name in names}
            yield {
                name: Ragged(x.value_lengths().fill_null(0).to_numpy(), _numbers(name, x.flatten()))
                if name in lists
                else _numbers(name, x)
                for name, x in arrays.items()
            }

    return Source(
        "Parquet",
        file.metadata.num_rows,
        lists,
        [name for name in types if name not in lists],
        read,
    )


def _plain(array: Any) -> Any:
    """Without the extension type that awkward may have put on it."""
    return getattr(array, "storage", array)


def _numbers(name: str, array: Any) -> Any:
    if array.null_count:
        raise JaxtagError(f"{name} has missing values")
    return _plain(array).to_numpy(zero_copy_only=False)
