"""A command's output file, which never costs the user another."""

import argparse
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.writing import atomic_path, make_writable_folder, require_distinct


def add_output_argument(parser: argparse.ArgumentParser, example: str) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar=example,
        help="a file already there is renamed, and kept",
    )


def prepare_output(path: Path, inputs: Sequence[Path] = ()) -> Path:
    """The output's path, once it and the inputs are known to be usable."""
    path = path.expanduser()
    if path.exists() and not path.is_file():
        raise JaxtagError(f"{path} is a folder or a device: name a file for the output")
    for source in inputs:
        if source.expanduser().is_dir():
            raise JaxtagError(f"cannot read {source}: it is a folder")
        if not source.expanduser().is_file():
            raise JaxtagError(f"cannot read {source}: there is no such file")
    require_distinct(path, inputs)
    make_writable_folder(path.parent)
    return path


def new_output(path: Path) -> AbstractContextManager[Path]:
    """Where to write the output. A file that has its name once it is whole is renamed, and kept."""
    return atomic_path(path, keep_earlier=True)
