"""A list of the files that simulated jets were written to, so that the same jets are not taken for new ones."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import cache_folder
from jaxtag._utils.writing import write_atomically
from jaxtag.data.table import JetTable
from jaxtag.simulation.cache import Request
from jaxtag.simulation.samples import Sample
from jaxtag.simulation.shards import Shard


def record_file(path: Path, sample: Sample, tables: Sequence[JetTable]) -> None:
    """Note that a file holds these simulated jets of a sample."""
    path = path.resolve()
    name = hashlib.sha256(bytes(path)).hexdigest()[:16]
    seeds = [seed for table in tables for seed in table.provenance["pythia_seeds"]]
    entry = {"path": str(path), "stamp": _stamp(path), "pythia_seeds": seeds}
    with suppress(JaxtagError):  # a shared cache may be read-only
        write_atomically(_folder(sample) / f"written-{name}.json", json.dumps(entry).encode())


def files_with_same_jets(requests: Sequence[Request]) -> list[Path]:
    """The recorded files, still as they were written, that hold the first jets of these requests for one sample."""
    first = {Shard(x.sample, x.split, x.share[0]).seed for x in requests}
    files = []
    for stored in sorted(_folder(requests[0].sample).glob("written-*.json")):
        with suppress(OSError):  # the file has been moved or deleted since
            entry = json.loads(stored.read_bytes())
            shared = first & set(entry["pythia_seeds"])
            if shared and _stamp(path := Path(entry["path"])) == entry["stamp"]:
                files.append(path)
    return files


def _folder(sample: Sample) -> Path:
    return cache_folder() / sample.cache_name()


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
