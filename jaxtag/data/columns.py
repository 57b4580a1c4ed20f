"""Writing one row per jet, in the format that a file's suffix names."""

import csv
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike
from jaxtag._utils.writing import atomic_path
from jaxtag.data.hdf5_output import new_hdf5

Columns = dict[str, Any]
ROWS_PER_WRITE = 2**14


def _npz(path: Path, columns: Columns) -> None:
    with zipfile.ZipFile(
        path, "w"
    ) as archive:  # np.savez would take some names for its own options
        for name, values in columns.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(values), allow_pickle=False)


def _hdf5(path: Path, columns: Columns) -> None:
    with new_hdf5(path) as (file, _):
        file.update(columns)


def _csv(path: Path, columns: Columns) -> None:
    numbers = [
        values.astype(np.int8) if values.dtype == bool else values for values in columns.values()
    ]
    row = ",".join("%.9g" if values.dtype == np.float32 else "%r" for values in numbers) + "\r\n"
    with path.open("w", newline="") as file:
        csv.writer(file).writerow(columns)
        for start in range(0, len(numbers[0]), ROWS_PER_WRITE):
            rows = zip(
                *(values[start : start + ROWS_PER_WRITE].tolist() for values in numbers),
                strict=True,
            )
            file.writelines(map(row.__mod__, rows))


def _parquet(path: Path, columns: Columns) -> None:
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table(columns), path)


WRITERS: dict[str, Callable[[Path, Columns], None]] = {
    ".npz": _npz,
    ".h5": _hdf5,
    ".csv": _csv,
    ".parquet": _parquet,
}


def check_format(path: Path) -> None:
    """Refuse a name that `write_columns` could not serve."""
    if path.suffix.lower() not in WRITERS:
        raise JaxtagError(f"cannot write {path}: its name must end in one of {', '.join(WRITERS)}")


def write_columns(path: PathLike, columns: Columns) -> None:
    """Write a table with one row for each jet, such as scores or observables.

    The write is atomic, so the file appears complete or not at all.

    Args:
        path: The file. Its suffix chooses the format: .npz, .h5, .csv or .parquet.
        columns: Numeric NumPy arrays of the same length, by name.
    """
    check_format(path := Path(path).expanduser())
    with atomic_path(path) as temporary:
        WRITERS[path.suffix.lower()](temporary, columns)
