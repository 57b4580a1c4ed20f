"""Reading each format into checked jets, beside the bare library's reading of the same columns."""

import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import h5py
import loky
import numpy as np

from benchmarks.files import WRITERS
from benchmarks.harness import Case, Contender, Work
from benchmarks.inputs import REFERENCE, flow_jets
from jaxtag.data import JetFile

JETS = 100_000
DELPHES = REFERENCE.with_name("delphes_gluons.root")


def _write(name: str, path: Path) -> None:
    WRITERS[name](path, flow_jets(JETS, distinct=True))


def _ours(path: Path) -> Work:
    def read() -> list[int]:
        with JetFile(path) as file:
            return [sum(map(len, file))]

    return read


def _h5py(path: Path, _: list[str]) -> Any:
    import hdf5plugin  # noqa: F401

    with h5py.File(path) as file:
        items: dict[str, Any] = {}
        file.visititems(items.__setitem__)
        return [
            x[:] for name, x in items.items() if isinstance(x, h5py.Dataset) and "_i_" not in name
        ]


def _numpy(path: Path, _: list[str]) -> Any:
    with np.load(path) as file:
        return dict(file)


def _uproot(path: Path, names: list[str]) -> Any:
    import uproot

    with uproot.open(path, array_cache=None) as file:
        if "tree" in file:
            return file["tree"].arrays(names)
        leaves = r"/^(EFlow\w+\.(fUniqueID|PT|ET|Eta|Phi|Mass|PID)|Jet\.(Constituents|PT)|Event\.Weight)$/"
        return file["Delphes"].arrays(filter_name=leaves)


def _pyarrow(path: Path, names: list[str]) -> Any:
    import pyarrow.parquet

    return pyarrow.parquet.read_table(path, columns=names)


def _bare(read: Any, path: Path) -> Work:
    with JetFile(path) as file:
        names = file.columns_read
    return lambda: [len(read(path, names))]


LIBRARIES = {
    "plain npz": _numpy,
    "EnergyFlow": _numpy,
    "JetClass": _uproot,
    "Parquet": _pyarrow,
    "Delphes": _uproot,
}


def cases() -> Iterator[Case]:
    if not all(map(find_spec, ("awkward", "uproot", "pandas", "tables"))):
        return
    with tempfile.TemporaryDirectory() as folder:
        for name in (*WRITERS, "Delphes"):
            path = Path(folder, name) if name in WRITERS else DELPHES
            if name in WRITERS:
                with loky.ProcessPoolExecutor(
                    1
                ) as other:  # a child's peak memory starts at its parent's
                    other.submit(_write, name, path).result()
            with JetFile(path) as file:
                read, jets = LIBRARIES.get(name, _h5py), file.jets_in_file
            peer = Contender(read.__name__.strip("_"), partial(_bare, read, path))
            yield Case(
                f"Reading {name}", jets, Contender("jaxtag", partial(_ours, path)), [peer], None
            )
