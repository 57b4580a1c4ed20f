"""Writing a table of results, in the format that a file's suffix names."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from jaxtyping import Int
from numpy.lib import format as npy

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike
from jaxtag._utils.writing import atomic_path
from jaxtag.data.formats.source import Ragged, row_ranges, rows_of, take_rows
from jaxtag.data.hdf5_output import new_hdf5

Columns = dict[str, Any]
ROWS_PER_WRITE, ROWS_PER_BASKET = 2**14, 2**16
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # in a spreadsheet
TREE, COUNTER = "Events", "n_jets"
WITH_LISTS = (".root", ".parquet")


class FileNames(NamedTuple):
    """A column that names a file in each row, without a copy of the name for each."""

    numbers: Int[np.ndarray, " rows"]
    names: Sequence[str]

    def pieces(self, names: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        for rows in row_ranges(len(self.numbers), ROWS_PER_WRITE):
            yield rows, names[self.numbers[rows]]


def _length(columns: Columns) -> int:
    first = next(iter(columns.values()))
    return rows_of(first.numbers if isinstance(first, FileNames) else first)


def _npz(path: Path, columns: Columns) -> None:
    # np.savez would take some names for its own options.
    with zipfile.ZipFile(path, "w", compresslevel=1) as archive:
        for name, values in columns.items():
            is_text = isinstance(values, FileNames)
            archive.compression = zipfile.ZIP_DEFLATED if is_text else zipfile.ZIP_STORED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                if not is_text:
                    npy.write_array(member, np.asarray(values), allow_pickle=False)
                    continue
                names = np.array(values.names)
                header = npy.header_data_from_array_1_0(names) | {"shape": values.numbers.shape}
                npy.write_array_header_1_0(member, header)
                member.writelines(piece.tobytes() for _, piece in values.pieces(names))


def _hdf5(path: Path, columns: Columns) -> None:
    with new_hdf5(path) as (file, _):
        for name, values in columns.items():
            if not isinstance(values, FileNames):
                file[name] = values
                continue
            names = np.strings.encode(values.names)
            names = names.view(h5py.string_dtype(length=names.itemsize))
            texts = file.create_dataset(name, values.numbers.shape, names.dtype, compression=1)
            for rows, piece in values.pieces(names):
                texts[rows] = piece


def _csv_cell(file_name: str) -> str:
    """Quoted where need be. A spreadsheet takes no path for a formula, once it begins with a dot."""
    cell = io.StringIO()
    csv.writer(cell).writerow(["./" * file_name.startswith(FORMULA_STARTS) + file_name])
    return cell.getvalue().removesuffix("\r\n")


def _csv(path: Path, columns: Columns) -> None:
    arrays = [
        np.array([*map(_csv_cell, x.names)], object)[x.numbers]
        if isinstance(x, FileNames)
        else x.astype(np.int8 if x.dtype == bool else x.dtype, copy=False)
        for x in columns.values()
    ]
    row = ",".join("%.9g" if x.dtype == np.float32 else "%s" for x in arrays) + "\r\n"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerow(columns)
        for rows in row_ranges(len(arrays[0]), ROWS_PER_WRITE):
            file.writelines(map(row.__mod__, zip(*(x[rows].tolist() for x in arrays), strict=True)))


def _parquet(path: Path, columns: Columns) -> None:
    import pyarrow.parquet

    def arrow(values: Any) -> Any:
        if isinstance(values, FileNames):
            return pyarrow.DictionaryArray.from_arrays(values.numbers, list(values.names))
        if isinstance(values, Ragged):
            offsets = np.concatenate([[0], np.cumsum(values.sizes)])
            return pyarrow.LargeListArray.from_arrays(offsets, values.flat)
        return values

    table = pyarrow.table({name: arrow(x) for name, x in columns.items()})
    pyarrow.parquet.write_table(table, path, store_schema=False)


def _root(path: Path, columns: Columns) -> None:
    import awkward as ak
    import uproot

    def branch(values: Any, rows: slice) -> Any:
        if isinstance(values, FileNames):
            return ak.to_packed(ak.Array(list(values.names))[values.numbers[rows]])
        part = take_rows(values, rows)
        return ak.unflatten(part.flat, part.sizes) if isinstance(part, Ragged) else ak.Array(part)

    types = {name: branch(x, slice(0, 0)).type.content for name, x in columns.items()}
    with path.open("w+b") as stream, uproot.recreate(stream) as file:
        tree = file.mktree(TREE, types, counter_name=lambda _: COUNTER)
        for rows in row_ranges(_length(columns), ROWS_PER_BASKET):
            tree.extend({name: branch(x, rows) for name, x in columns.items()})


WRITERS: dict[str, Callable[[Path, Columns], None]] = {
    ".npz": _npz,
    ".h5": _hdf5,
    ".csv": _csv,
    ".parquet": _parquet,
    ".root": _root,
}


def check_format(path: Path, with_lists: bool = False) -> None:
    """Refuse a name that `write_columns` could not serve."""
    suffixes = WITH_LISTS if with_lists else WRITERS
    if path.suffix.lower() not in suffixes:
        raise JaxtagError(
            f"cannot write {path}{' with a row for each event' * with_lists}: "
            f"its name must end in one of {', '.join(suffixes)}"
        )


def write_columns(path: PathLike, columns: Columns) -> None:
    """Write a table with one row for each jet, such as scores or observables.

    The write is atomic, so the file appears complete or not at all.

    Args:
        path: The file. Its suffix chooses the format: .npz, .h5, .csv, .parquet or .root.
        columns: Numeric NumPy arrays of the same length, by name.
    """
    check_format(path := Path(path).expanduser())
    with atomic_path(path) as temporary:
        WRITERS[path.suffix.lower()](temporary, columns)
