"""NumPy's ``.npz``: plain arrays, and the EnergyFlow quark/gluon files. No array is loaded whole."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.source import Batch, Source, arrays_source, row_ranges


class _Rows:
    """One array of the archive, read from its first row to its last."""

    def __init__(self, name: str, file: IO[bytes]) -> None:
        self.name, self.file = name, file
        read_header = (
            npy.read_array_header_1_0
            if npy.read_magic(file) == (1, 0)
            else npy.read_array_header_2_0
        )
        self.shape, self.by_column, self.dtype = read_header(file)
        self.whole: np.ndarray | None = None

    def __getitem__(self, rows: slice) -> np.ndarray:
        if self.dtype.hasobject:
            raise JaxtagError(
                f"{self.name} holds Python objects, which jaxtag never unpickles: pad it with zeros"
            )
        if not self.by_column:
            return self._next((rows.stop - rows.start, *self.shape[1:]))
        if self.whole is None:  # as a transposed array is saved; its rows are not contiguous
            self.whole = self._next(self.shape[::-1]).T
        return np.ascontiguousarray(self.whole[rows])

    def _next(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.frombuffer(
            self.file.read(math.prod(shape) * self.dtype.itemsize), self.dtype
        ).reshape(shape)


def open_npz(path: Path, files: ExitStack) -> Source:
    archive = files.enter_context(zipfile.ZipFile(path))
    members = {
        name.removesuffix(".npy"): name for name in archive.namelist() if name.endswith(".npy")
    }
    arrays = {
        name: _Rows(name, files.enter_context(archive.open(member)))
        for name, member in members.items()
    }
    if "X" in arrays and len(arrays["X"].shape) == 3:
        return _energyflow(arrays.pop("X"), arrays)
    if "pt" in arrays and arrays["pt"].dtype.hasobject:
        arrays["pt"][0:0]  # raises, with the cause
    return arrays_source("plain arrays", arrays)


def _energyflow(particles: _Rows, others: dict[str, _Rows]) -> Source:
    jets, width, quantities = particles.shape
    per_jet = {
        "label" if name == "y" else name: x for name, x in others.items() if x.shape[:1] == (jets,)
    }
    if quantities != 4 or ("y" in others and "label" not in per_jet):
        shapes = {"X": particles.shape} | {name: x.shape for name, x in others.items()}
        raise JaxtagError(
            f"EnergyFlow's X is (jets, constituents, 4) and y is (jets,), not {shapes}"
        )
    parts = ("pt", "rapidity", "phi", "pid")

    def read(names: list[str]) -> Iterator[Batch]:
        for rows in row_ranges(jets, 2 * width):
            columns = dict(zip(parts, np.moveaxis(particles[rows], 2, 0), strict=True))
            yield columns | {name: per_jet[name][rows] for name in names if name in per_jet}

    unread = [name for name, x in others.items() if x not in per_jet.values()]
    flat = [name for name, x in per_jet.items() if x.shape != (jets, width)]
    padded = [*parts, *(name for name in per_jet if name not in flat)]
    return Source("EnergyFlow", jets, padded, flat, read, others=unread)
