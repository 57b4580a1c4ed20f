"""A new HDF5 file, such that a full disk is an error like any other."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py


class _DeferredErrors(io.FileIO):
    """HDF5 crashes the process when it closes a file after a failed write, so it is told of none."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0

    def raise_error(self) -> None:
        if self.error:
            raise self.error


@contextmanager
def new_hdf5(path: Path, **settings: Any) -> Iterator[tuple[h5py.File, Callable[[], None]]]:
    """The open file, and a function that raises any error of writing so far, as closing does."""
    with _DeferredErrors(path, "w+") as stream:
        try:
            with h5py.File(stream, "w", **settings) as file:
                yield file, stream.raise_error
        finally:
            stream.raise_error()
