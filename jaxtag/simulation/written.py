"""A list of the files that simulated jets were written to, so that the same jets are not taken for new ones."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from jaxtag.errors import JaxtagError
from jaxtag.files import cache_folder
from jaxtag.simulation.cache import Request
from jaxtag.writing import write_atomically


def record_file(path: Path, requests: Sequence[Request]) -> None:
    """Note that a file holds the jets of these requests, which are for one sample."""
    path = path.resolve()
    name = hashlib.sha256(bytes(path)).hexdigest()[:16]
    entry = {"path": str(path), "stamp": _stamp(path), "first_shards": _first_shards(requests)}
    with suppress(JaxtagError):  # a shared cache may be read-only
        write_atomically(_folder(requests) / f"written-{name}.json", json.dumps(entry).encode())


def files_with_same_jets(requests: Sequence[Request]) -> list[Path]:
    """The recorded files, still as they were written, that begin with the same jets as these requests."""
    files = []
    for stored in sorted(_folder(requests).glob("written-*.json")):
        with suppress(OSError):  # the file has been moved or deleted since
            entry = json.loads(stored.read_bytes())
            shared = set(entry["first_shards"]) & set(_first_shards(requests))
            if shared and _stamp(path := Path(entry["path"])) == entry["stamp"]:
                files.append(path)
    return files


def _folder(requests: Sequence[Request]) -> Path:
    return cache_folder() / requests[0].sample.cache_name()


def _first_shards(requests: Sequence[Request]) -> list[str]:
    return [f"{x.split}-{x.share[0]}" for x in requests]


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
