"""Each supported format as named columns. A file's contents decide which it is, never its name."""

import zipfile
from contextlib import ExitStack
from pathlib import Path

import h5py

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.hepmc import hepmc_version, open_hepmc, open_text
from jaxtag.data.formats.source import Source
from jaxtag.data.options import ReadOptions
from jaxtag.data.tensors import holds_tensors

HEADER_BYTES = 1024


def open_source(path: Path, options: ReadOptions, files: ExitStack) -> Source:
    """Whatever is opened closes with ``files``. Only the library that the format needs is loaded."""
    with path.open("rb") as file:
        start = file.read(4)
    if not start:
        raise JaxtagError("it is empty")
    if holds_tensors(path):
        raise JaxtagError("it is a tagger, not a file of jets")
    if start == b"root":
        from jaxtag.data.formats.root import open_root

        return open_root(path, options, files)
    if start == b"PAR1":
        from jaxtag.data.formats.parquet import open_parquet

        return open_parquet(path, files)
    if h5py.is_hdf5(path):
        from jaxtag.data.formats.hdf5 import open_hdf5

        return open_hdf5(path, options, files)
    if zipfile.is_zipfile(path):
        from jaxtag.data.formats.npz import open_npz

        return open_npz(path, files)
    with open_text(path) as file:
        text = file.read(HEADER_BYTES)
    if version := hepmc_version(text):
        return open_hepmc(path, version)
    if start == b"PK\x03\x04":
        raise JaxtagError("it is cut short")
    if b"<LesHouchesEvents" in text:
        raise JaxtagError(
            "it is a Les Houches file, whose partons need a shower first: see jaxtag simulate --lhe"
        )
    if start == b"\x93NUM":
        raise JaxtagError("it is a single .npy array: save it with numpy.savez")
    raise JaxtagError("it is not HDF5, .npz, ROOT, Parquet or HepMC")
