"""The files that a user means by a name, a folder or a pattern."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike

JET_FILE = re.compile(
    r".*\.(root|h5|hdf5?|npz|parquet|hepmc[23]?(\.(gz|bz2|xz|zstd?))?)", re.IGNORECASE
)


def expand(names: PathLike | Iterable[PathLike]) -> list[Path]:
    """A folder stands for the jet files in it at any depth, and a pattern for those that it matches.

    They come in the order of their names as text, as in a shell or a TChain, so part10 comes before part9.
    """
    names = [names] if isinstance(names, str | os.PathLike) else names
    return [path for name in names for path in _files(Path(name).expanduser())]


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        inside = glob.glob("**", root_dir=path, recursive=True)  # noqa: PTH207 (leaves out hidden files)
        files = [path / x for x in sorted(inside) if not (path / x).is_dir()]
        others = [x.name for x in files if not JET_FILE.fullmatch(x.name)]
        if len(others) == len(files):
            raise JaxtagError(f"the folder {path} has no .root, .h5, .npz, .parquet or .hepmc file")
        if others:
            print(f"{path}: left out {len(others):,} files of other suffixes, such as {others[0]}")
        return [x for x in files if JET_FILE.fullmatch(x.name)]
    if path.exists() or not set("*?[") & set(str(path)):
        return [path]
    if not (matches := glob.glob(str(path), recursive=True)):  # noqa: PTH207 (may be absolute)
        raise JaxtagError(f"no file matches {path}")
    return list(dict.fromkeys(x for name in sorted(matches) for x in _files(Path(name))))
