"""Writing files whole or not at all, and naming the file when reading one fails."""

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


@contextmanager
def reading(path: PathLike, *damage: type[Exception]) -> Iterator[None]:
    """Whatever goes wrong in the block becomes one line that names the file."""
    faults: tuple[type[Exception], ...] = (OSError, KeyError, RuntimeError, ValueError, *damage)
    try:
        yield
    except JaxtagError as error:
        raise JaxtagError(f"cannot read {path}: {error}") from error
    except faults as error:
        errno = getattr(error, "errno", None)
        cause = os.strerror(errno) if errno else f"it is damaged or of another kind ({error})"
        raise JaxtagError(f"cannot read {path}: {cause}") from error


def require_known_version(found: int, newest: int) -> None:
    if found > newest:
        raise JaxtagError(f"its format version {found} is newer than {newest}: upgrade jaxtag")
