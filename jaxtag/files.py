"""Writing files so that they are either whole or absent."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxtag.errors import JaxtagError

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".partial"


def make_writable_folder(folder: Path) -> None:
    """Create a folder and prove that it takes files, before any long job relies on it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise JaxtagError(f"cannot write to the folder {folder}: {error.strerror}") from error


def write_atomically(path: PathLike, content: bytes) -> None:
    """Replace a file's content in one step."""
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A temporary path, which becomes ``path`` if the block succeeds and vanishes otherwise."""
    path = Path(path)
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        temporary.touch()
        try:
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise JaxtagError(f"cannot write {path}: {cause}") from error
