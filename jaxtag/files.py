"""Writing files whole or not at all, and naming the file when reading one fails."""

import hashlib
import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import platformdirs

from jaxtag.errors import JaxtagError

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".partial"
FINGERPRINT_BYTES = 2**20


def cache_folder() -> Path:
    """``JAXTAG_DATA``, or else the user's cache folder."""
    return Path(
        os.environ.get("JAXTAG_DATA") or platformdirs.user_cache_path("jaxtag")
    ).expanduser()


def require_distinct(output: PathLike, inputs: Iterable[Path]) -> None:
    if Path(output).exists() and any(
        path.expanduser().exists() and path.expanduser().samefile(output) for path in inputs
    ):
        raise JaxtagError(f"{output} is an input: choose another name for the output")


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
    except MemoryError:
        raise
    except faults as error:
        errno = getattr(error, "errno", None)
        cause = os.strerror(errno) if errno else f"it is damaged or of another kind ({error})"
        raise JaxtagError(f"cannot read {path}: {cause}") from error


def fingerprint(path: Path) -> str:
    """Tells files apart at once, by their size and their middle."""
    with reading(path), path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size // 2 - FINGERPRINT_BYTES // 2, 0))
        return hashlib.sha256(b"%d " % size + file.read(FINGERPRINT_BYTES)).hexdigest()[:16]


def checksum(path: Path) -> str:
    """A file's SHA-256. It is read again only if it has changed."""
    with reading(path):
        status = path.stat()
        return _checksum(path, status.st_mtime_ns, status.st_size)


@cache
def _checksum(path: Path, *_: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def require_known_version(found: int, newest: int) -> None:
    if found > newest:
        raise JaxtagError(f"its format version {found} is newer than {newest}: upgrade jaxtag")
