"""Writing files whole or not at all, and never at the cost of another file."""

import fcntl
import os
import secrets
import shutil
import socket
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike

PARTIAL_SUFFIX = ".partial"
OWNER = ".owner"  # in a partial folder: locked by its writer, and holding the name of its host
SECONDS_UNTIL_ABANDONED, SECONDS_TO_WAIT_FOR_LOCK = 24 * 3600, 5


def require_distinct(output: PathLike, inputs: Iterable[Path]) -> None:
    if Path(output).exists() and any(
        path.expanduser().exists() and path.expanduser().samefile(output) for path in inputs
    ):
        raise JaxtagError(f"{output} is an input: choose another name for the output")


def make_writable_folder(folder: Path, advice: str = "") -> None:
    """Create a folder and prove that it takes files, before any long job relies on it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise JaxtagError(
            f"cannot write to the folder {folder}: {error.strerror}{advice and f'; {advice}'}"
        ) from error


def is_writable(folder: Path) -> bool:
    """`make_writable_folder` for a cache that the work can do without."""
    try:
        make_writable_folder(folder)
    except JaxtagError:
        return False
    return True


def write_atomically(path: PathLike, content: bytes) -> None:
    """Replace a file's content in one step."""
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)


@contextmanager
def atomic_path(path: PathLike, *, keep_earlier: bool = False) -> Iterator[Path]:
    """A temporary path of the same name, which becomes ``path`` if the block succeeds.

    With ``keep_earlier``, a file that is at ``path`` by then is renamed first, by `set_aside`.
    """
    path = Path(path)
    try:
        with _partial_folder(path) as folder:
            temporary = folder / path.name
            try:
                yield temporary
            except JaxtagError as error:
                if str(temporary) not in str(error):
                    raise
                raise JaxtagError(str(error).replace(str(temporary), str(path))) from error
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            with _one_writer_at_a_time(path.parent):
                if keep_earlier and path.exists():
                    set_aside(path)
                temporary.replace(path)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise JaxtagError(f"cannot write {path}: {cause}") from error


def set_aside(path: Path) -> None:
    """Rename NAME.h5 to the first free one of NAME.old1.h5, NAME.old2.h5 and so on, and say so."""
    names = (path.with_stem(f"{path.stem}.old{number}") for number in count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    print(f"Kept the earlier {path.name} as {kept.name}")


@contextmanager
def _partial_folder(path: Path) -> Iterator[Path]:
    """A hidden folder beside ``path``. If this process is killed, the next writer there removes it."""
    for other in path.parent.glob(f".*.{'[0-9a-f]' * 8}{PARTIAL_SUFFIX}"):
        _remove_if_abandoned(other)
    folder = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    folder.mkdir()
    try:
        with (folder / OWNER).open("wb", buffering=0) as owner:
            _lock(owner.fileno())
            owner.write(socket.gethostname().encode())
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _remove_if_abandoned(folder: Path) -> None:
    """A lock dies with its process. Another host's may not be visible here, so those get a day."""
    with suppress(OSError), (folder / OWNER).open("rb+") as owner:
        fcntl.flock(owner, fcntl.LOCK_EX | fcntl.LOCK_NB)
        idle = time.time() - max(item.stat().st_mtime for item in folder.rglob("*"))
        if owner.read() == socket.gethostname().encode() or idle > SECONDS_UNTIL_ABANDONED:
            shutil.rmtree(folder)


@contextmanager
def _one_writer_at_a_time(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _lock(descriptor)
        yield
    finally:
        os.close(descriptor)


def _lock(descriptor: int) -> None:
    """Wait briefly for the lock. Some cluster file systems have none, and the file is still wanted."""
    deadline = time.monotonic() + SECONDS_TO_WAIT_FOR_LOCK
    while time.monotonic() < deadline:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.01)
            continue
        except OSError:
            pass
        return
