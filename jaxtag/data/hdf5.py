"""The jaxtag jet file, described in ``data/README.md``."""

import json

import h5py
import numpy as np

from jaxtag.data.table import JetTable
from jaxtag.errors import JaxtagError
from jaxtag.files import PathLike, atomic_path, reading, require_known_version

FORMAT, VERSION = b"jaxtag-jets", 1
CHUNK = 2**16


def write_jets(path: PathLike, table: JetTable) -> None:
    """Write a table atomically, with checksums on everything in it."""
    arrays = {
        "provenance": np.frombuffer(json.dumps(table.provenance).encode(), np.uint8),
        "count": table.count,
        **{f"constituents/{name}": values for name, values in table.constituents.items()},
        **{f"jets/{name}": values for name, values in table.columns.items()},
    }
    # HDF5 checksums its own structures from format 1.10 on, and the data with Fletcher-32.
    with (
        atomic_path(path) as temporary,
        h5py.File(temporary, "w", libver=("v110", "v110"), locking=False) as file,
    ):
        file.attrs.update(format=np.bytes_(FORMAT), version=VERSION)
        file.create_group("jets")
        for name, values in arrays.items():
            chunks = (min(max(len(values), 1), CHUNK),)
            file.create_dataset(name, data=values, chunks=chunks, maxshape=(None,), fletcher32=True)


def is_jet_file(path: PathLike) -> bool:
    """Whether a file says that it is in this format."""
    with reading(path):
        if not h5py.is_hdf5(path):
            return False
        with h5py.File(path, "r", locking=False) as file:
            return np.array_equal(file.attrs.get("format", b""), FORMAT)


def read_jets(path: PathLike) -> JetTable:
    """Read a whole file. Damage of any kind is an error that names the file."""
    with reading(path), h5py.File(path, "r", locking=False) as file:
        if file.attrs.get("format") != FORMAT:
            raise JaxtagError("it is not a jaxtag jet file")
        require_known_version(file.attrs["version"], VERSION)
        return JetTable(
            file["count"][:],
            {name: file["constituents"][name][:] for name in file["constituents"]},
            {name: file["jets"][name][:] for name in file["jets"]},
            json.loads(file["provenance"][:].tobytes()),
        )
