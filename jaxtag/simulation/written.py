"""A list of the files that simulated jets were written to, so that the same jets are not taken for new ones."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import cache_folder
from jaxtag._utils.writing import make_writable_folder, write_atomically
from jaxtag.data.table import JetTable
from jaxtag.simulation.cache import Request
from jaxtag.simulation.samples import Sample
from jaxtag.simulation.shards import Shard


def record_file(path: Path, requests: Sequence[Request], tables: Sequence[JetTable]) -> None:
    """Note that a file holds the jets of these requests for one sample."""
    path, sample = path.resolve(), requests[0].sample
    name = hashlib.sha256(bytes(path)).hexdigest()[:16]
    seeds = [seed for table in tables for seed in table.provenance["pythia_seeds"]]
    entry = {"path": str(path), "stamp": _stamp(path), "pythia_seeds": seeds}
    entry |= {"shards": [_first_shard(x).name for x in requests]}
    with suppress(JaxtagError):  # a shared cache may be read-only
        make_writable_folder(_folder(sample))
        write_atomically(_folder(sample) / f"written-{name}.json", json.dumps(entry).encode())


def files_with_same_jets(requests: Sequence[Request]) -> list[Path]:
    """The recorded files, still as they were written, that hold the first jets of these requests for one sample.

    The hard events of a Les Houches file are the same for any seed and detector, so only their shards tell.
    """
    sample, shards = requests[0].sample, [_first_shard(x) for x in requests]
    key = "shards" if sample.lhe else "pythia_seeds"
    first = {shard.name if sample.lhe else shard.seed for shard in shards}
    files = []
    for stored in sorted(_folder(sample).glob("written-*.json")):
        with suppress(OSError):  # the file has been moved or deleted since
            entry = json.loads(stored.read_bytes())
            if first & set(entry[key]) and _stamp(path := Path(entry["path"])) == entry["stamp"]:
                files.append(path)
    return files


def _first_shard(request: Request) -> Shard:
    return Shard(request.sample, request.split, request.share[0])


def _folder(sample: Sample) -> Path:
    file = sample.events_file
    return cache_folder() / (f"lhe-{file.digest[:12]}" if file else sample.cache_name())


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
