"""The jaxtag jet file, described in ``data/README.md``."""

import json
from collections.abc import Iterable
from typing import Any

import h5py
import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike, reading, require_known_version
from jaxtag._utils.writing import atomic_path
from jaxtag.data.hdf5_output import new_hdf5
from jaxtag.data.table import STANDARD, JetTable

FORMAT, VERSION = b"jaxtag-jets", 2  # version 2 allows extra columns per constituent
SMALLEST_CHUNK, LARGEST_CHUNK = 2**8, 2**16


def write_jets(path: PathLike, table: JetTable) -> None:
    """Write jets in jaxtag's own HDF5 format, with checksums on everything in the file.

    The write is atomic, so the file appears complete or not at all.

    Args:
        path: The file to write.
        table: The jets, with their columns and provenance. `JetTable.from_jets` makes one from `Jets`.
    """
    write_tables(path, [table], table.provenance)


def write_tables(path: PathLike, tables: Iterable[JetTable], provenance: dict[str, Any]) -> int:
    """Write tables of the same columns one after another, and return the number of jets."""
    # HDF5 checksums its own structures from format 1.10 on, and the data with Fletcher-32.
    with (
        atomic_path(path) as temporary,
        new_hdf5(temporary, libver=("v110", "v110")) as (file, stop_if_disk_is_full),
    ):

        def append(name: str, values: np.ndarray) -> None:
            if name not in file:
                chunks = (min(max(len(values), SMALLEST_CHUNK), LARGEST_CHUNK),)
                file.create_dataset(
                    name, (0,), values.dtype, chunks=chunks, maxshape=(None,), fletcher32=True
                )
            dataset = file[name]
            dataset.resize((len(dataset) + len(values),))
            dataset[len(dataset) - len(values) :] = values

        file.attrs.update(format=np.bytes_(FORMAT))
        file.create_group("jets")
        append("provenance", np.frombuffer(json.dumps(provenance).encode(), np.uint8))
        for table in tables:
            if odd := [x for x in (*table.constituents, *table.columns) if "/" in x]:
                raise JaxtagError(f"a column's name cannot contain a slash, as {odd[0]} does")
            append("count", table.count)
            for group, columns in ("constituents", table.constituents), ("jets", table.columns):
                for name, values in columns.items():
                    append(f"{group}/{name}", values)
            stop_if_disk_is_full()
        # A file that needs nothing newer says so, and stays readable by earlier releases.
        file.attrs["version"] = 1 if set(file["constituents"]) <= set(STANDARD) else VERSION
        return len(file["count"])


def is_ours(file: h5py.File) -> bool:
    return np.array_equal(file.attrs.get("format", b""), FORMAT)


def provenance_of(file: h5py.File) -> dict[str, Any]:
    """Return an open file's provenance, after checking that this jaxtag knows the version of its format."""
    require_known_version(file.attrs["version"], VERSION)
    return dict(json.loads(file["provenance"][:].tobytes()))


def read_jet_file(path: PathLike) -> JetTable:
    """Read a whole file as it was written. Damage of any kind is an error that names the file."""
    with reading(path), h5py.File(path, "r", locking=False) as file:
        if not is_ours(file):
            raise JaxtagError("it is not a jaxtag jet file")
        provenance = provenance_of(file)
        constituents, columns = (
            {name: file[group][name][:] for name in file[group]}
            for group in ("constituents", "jets")
        )
        return JetTable(file["count"][:], constituents, columns, provenance)
