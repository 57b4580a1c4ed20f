"""A command's output file, which never costs the user another."""

import argparse
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from jaxtag.errors import JaxtagError
from jaxtag.files import make_writable_folder, require_distinct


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
            raise JaxtagError(f"cannot read {source}: it is a folder, so name the files in it")
        if not source.expanduser().is_file():
            raise JaxtagError(f"cannot read {source}: there is no such file")
    require_distinct(path, inputs)
    make_writable_folder(path.parent)
    return path


@contextmanager
def set_aside(path: Path) -> Iterator[Path]:
    """Where to write the new file. If one of that name is there already, it is renamed once the new one is whole."""
    if not path.exists():
        yield path
        return
    new = path.with_name(f".{path.stem}.{secrets.token_hex(4)}{path.suffix}")
    yield new
    names = (path.with_stem(f"{path.stem}.old{number}") for number in count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    new.rename(path)
    print(f"Kept the earlier {path.name} as {kept.name}")
