"""NumPy's ``.npz``. No array is loaded whole."""

import math
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.arrays import arrays_source
from jaxtag.data.formats.source import Source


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
        self.start = file.tell()
        self.whole: np.ndarray | None = None

    def __getitem__(self, rows: slice) -> np.ndarray:
        if self.dtype.hasobject:
            raise JaxtagError(
                f"{self.name} holds Python objects, which jaxtag never unpickles: pad it with zeros"
            )
        if not self.by_column:
            if rows.start == 0:
                self.file.seek(self.start)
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
    if "pt" in arrays and arrays["pt"].dtype.hasobject:
        arrays["pt"][0:0]  # raises, with the cause
    return arrays_source(arrays)
