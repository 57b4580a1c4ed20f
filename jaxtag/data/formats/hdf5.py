"""HDF5: jaxtag's own files, pandas tables, and plain arrays."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.arrays import arrays_source
from jaxtag.data.formats.pandas_tables import pandas_source
from jaxtag.data.formats.source import Batch, Ragged, Shape, Source, choose_one, row_ranges
from jaxtag.data.hdf5 import is_ours, provenance_of
from jaxtag.data.options import ReadOptions
from jaxtag.data.table import STANDARD

OWN_FORMAT = "jaxtag"
DEEPEST_NESTING = 16  # of virtual datasets
LONGEST_TEXT = 1000  # a longer array of strings is a column, and no list of names


def open_hdf5(path: Path, options: ReadOptions, files: ExitStack) -> Source:
    file = files.enter_context(h5py.File(path, "r", locking=False))
    if is_ours(file):
        return _own_source(file)

    import hdf5plugin  # noqa: F401 (registers Blosc, LZ4 and Zstandard)

    links: list[str] = []
    file.visit_links(links.append)
    items = {name: file.get(name) for name in links}
    if broken := [name for name, item in items.items() if item is None]:
        link = file.get(broken[0], getlink=True)
        raise JaxtagError(
            f"{broken[0]} is a link to {getattr(link, 'filename', link.path)}, which is missing"
        )
    for item in items.values():
        _require_sources(item)
    tables = [
        name
        for name, item in items.items()
        if isinstance(item, h5py.Group)
        and "/meta/" not in name
        and ("block0_items" in item or _is_compound(item.get("table")))
    ]
    if tables:
        return pandas_source(items[choose_one("pandas table", tables, options.collection, "table")])
    arrays = {
        name: item for name, item in items.items() if isinstance(item, h5py.Dataset) and item.shape
    }
    return arrays_source(arrays, texts=dict(_texts(arrays)))


def _texts(arrays: dict[str, h5py.Dataset]) -> Iterator[tuple[str, list[str]]]:
    """Arrays of strings, and for an array of records, any attribute that has a field's name."""
    for name, array in arrays.items():
        found = {f"{name}.{x}": array.attrs[x] for x in array.dtype.names or () if x in array.attrs}
        if h5py.check_string_dtype(array.dtype) and array.size <= LONGEST_TEXT:
            found[name] = array[:]
        for key, values in found.items():
            yield (
                key,
                [
                    x.decode(errors="replace") if isinstance(x, bytes) else str(x)
                    for x in np.ravel(values)
                ],
            )


def _require_sources(item: Any, depth: int = 0) -> None:
    """Where a virtual dataset's source is missing, HDF5 would read zeros without a word."""
    if not (isinstance(item, h5py.Dataset) and item.is_virtual):
        return
    own = Path(item.file.filename)
    for source in item.virtual_sources():
        name = own if source.file_name == "." else Path(source.file_name)
        # HDF5's order of search, in which a full path that fails is tried again by its name alone.
        folders = [
            *filter(None, os.environ.get("HDF5_VDS_PREFIX", "").split(":")),
            str(own.parent),
            ".",
        ]
        first = [name] if name.is_absolute() or name is own else []
        places = [*first, *(Path(x, name.name if first else name) for x in folders)]
        if path := next(filter(Path.is_file, places), None):
            with h5py.File(path, "r", locking=False) as file:
                if source.dset_name in file and depth < DEEPEST_NESTING:
                    _require_sources(file[source.dset_name], depth + 1)
                    continue
        raise JaxtagError(
            f"the virtual dataset {item.name} needs {source.dset_name} of {name}, which is missing"
        )


def _is_compound(item: Any) -> bool:
    return isinstance(item, h5py.Dataset) and item.dtype.names is not None


def _own_source(file: h5py.File) -> Source:
    provenance, count = provenance_of(file), file["count"]
    constituents, columns = (
        {name: file[group][name] for name in file[group]} for group in ("constituents", "jets")
    )

    def read(names: list[str], most: int) -> Iterator[Batch]:
        first = 0
        for rows in row_ranges(len(count), most):
            sizes = count[rows]
            if sizes.min() < 0:
                raise JaxtagError("a jet has a negative number of constituents")
            slots = slice(first, first := first + int(sizes.sum(dtype=np.int64)))
            yield {
                x: Ragged(sizes, constituents[x][slots]) if x in constituents else columns[x][rows]
                for x in names
            }
        if any(len(x) != first for x in constituents.values()) or any(
            len(x) != len(count) for x in columns.values()
        ):
            raise JaxtagError("its columns' lengths do not fit its counts")

    extras = [name for name in constituents if name not in STANDARD]
    shapes: dict[str, Shape] = dict.fromkeys(columns, count.shape)
    shapes = dict.fromkeys(constituents, (len(count), None)) | shapes
    return Source(OWN_FORMAT, len(count), shapes, read, list(columns), provenance, extras)
