"""The jaxtag jet file, described in ``data/README.md``."""

import json
import os

import h5py
import numpy as np

from jaxtag.data.table import JetTable
from jaxtag.errors import JaxtagError
from jaxtag.files import PathLike, atomic_path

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


def read_jets(path: PathLike) -> JetTable:
    """Read a whole file. Damage of any kind is an error that names the file."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            if file.attrs.get("format") != FORMAT:
                raise JaxtagError("it is not a jaxtag jet file")
            if file.attrs["version"] > VERSION:
                raise JaxtagError(
                    f"its format version {file.attrs['version']} is newer than {VERSION}: upgrade jaxtag"
                )
            return JetTable(
                file["count"][:],
                {name: file["constituents"][name][:] for name in file["constituents"]},
                {name: file["jets"][name][:] for name in file["jets"]},
                json.loads(file["provenance"][:].tobytes()),
            )
    except JaxtagError as error:
        raise JaxtagError(f"cannot read {path}: {error}") from error
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        errno = getattr(error, "errno", None)
        cause = os.strerror(errno) if errno else f"it is damaged or not HDF5 ({error})"
        raise JaxtagError(f"cannot read {path}: {cause}") from error
