"""Reading the jets of any supported file, a chunk at a time. Its contents decide the format."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from jaxtag.conversions import SPELLINGS, choose_columns
from jaxtag.data.hdf5 import is_jet_file, read_jets
from jaxtag.errors import JaxtagError, counting_jets_from
from jaxtag.files import PathLike, reading
from jaxtag.jets import Jets

JETS_PER_CHUNK = 2**15
PER_JET = ("label", "weight")


class Chunk(NamedTuple):
    jets: Jets
    columns: dict[str, np.ndarray]
    """One value per jet, such as ``label``."""
    jets_in_file: int


def read_chunks(path: PathLike) -> Iterator[Chunk]:
    """A jaxtag jet file, or plain arrays in ``.npz`` or HDF5. There is at least one chunk."""
    if is_jet_file(path):
        table = read_jets(path)
        with reading(path):
            for start in _starts(len(table)):
                with counting_jets_from(start):
                    part = table.slice(start, start + JETS_PER_CHUNK)
                    jets = part.to_jets()
                yield Chunk(jets, part.columns, len(table))
        return

    with reading(path, zipfile.BadZipFile, zlib.error, EOFError), Path(path).open("rb") as file:
        if h5py.is_hdf5(path):
            with h5py.File(path, "r", locking=False) as arrays:
                yield from _plain_arrays(arrays)
        elif zipfile.is_zipfile(path):
            yield from _plain_arrays(np.load(file, allow_pickle=False))
        else:
            raise JaxtagError("it is neither HDF5 nor a whole .npz file")


def _starts(jets: int) -> range:
    return range(0, max(jets, 1), JETS_PER_CHUNK)


def _plain_arrays(file: Mapping[str, Any]) -> Iterator[Chunk]:
    offered = {name: file[name] for name in file if any(name in x for x in SPELLINGS.values())}
    # A jet's own pT or mass may stand beside those of its constituents.
    names = [name for name, values in offered.items() if getattr(values, "ndim", 0) > 1]
    arrays = {ours: offered[name] for ours, name in choose_columns(names).items()}
    per_jet = {name: file[name] for name in PER_JET if name in file}
    shapes = {name: getattr(values, "shape", ()) for name, values in (arrays | per_jet).items()}
    shape: tuple[int, ...] = next(iter(shapes.values()))
    if len(shape) != 2 or shapes != dict.fromkeys(arrays, shape) | dict.fromkeys(
        per_jet, shape[:1]
    ):
        raise JaxtagError(
            f"constituents need one shape, (jets, constituents), and labels and weights (jets,), not {shapes}"
        )
    for name, values in per_jet.items():
        if values.dtype.kind not in "biuf":
            raise JaxtagError(f"{name} must hold numbers, not {values.dtype}")
    for start in _starts(shape[0]):
        rows = slice(start, start + JETS_PER_CHUNK)
        with counting_jets_from(start):
            jets = Jets.from_columns({name: values[rows] for name, values in arrays.items()})
        yield Chunk(jets, {name: values[rows] for name, values in per_jet.items()}, shape[0])
