"""The cache folder, checksums, and naming the file when reading one fails."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import platformdirs

from jaxtag._utils.errors import JaxtagError

PathLike = str | os.PathLike[str]
CACHE_ADVICE = "set JAXTAG_DATA to a folder for jaxtag's cache"


def cache_folder() -> Path:
    """Return the folder in which simulated and downloaded jets are kept.

    It is named by the environment variable ``JAXTAG_DATA``, or else it is jaxtag's folder in the user's cache.
    """
    return Path(
        os.environ.get("JAXTAG_DATA") or platformdirs.user_cache_path("jaxtag")
    ).expanduser()


@contextmanager
def reading(path: PathLike, *damage: type[Exception]) -> Iterator[None]:
    """Turn a failure to read ``path`` within the block into a one-line error that names the file.

    ``damage`` lists any further types of exception that mean that the file is damaged.
    """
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
