"""Serving requests for jets from the cache, and simulating the shards that it lacks."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import NamedTuple

import loky
import platformdirs

from jaxtag.data.hdf5 import read_jets, write_jets
from jaxtag.data.table import JetTable
from jaxtag.errors import JaxtagError
from jaxtag.files import make_writable_folder
from jaxtag.progress import Report, silent
from jaxtag.simulation.pool import worker_pool
from jaxtag.simulation.samples import SPLITS, Sample, Split
from jaxtag.simulation.shards import MAX_SHARDS, Shard

MAX_JETS = 5_000_000
FIRST_GUESS_OF_YIELD = 0.3  # jets per event
HOPELESS_YIELD, EVENTS_TO_JUDGE = 0.005, 3_000


class Request(NamedTuple):
    """The first ``jets`` jets of one split of a sample."""

    sample: Sample
    jets: int
    split: Split = "train"


def cache_folder() -> Path:
    """``JAXTAG_DATA``, or else the user's cache folder."""
    return Path(
        os.environ.get("JAXTAG_DATA") or platformdirs.user_cache_path("jaxtag")
    ).expanduser()


def simulate(
    requests: Sequence[Request], *, workers: int | None = None, report: Report = silent
) -> list[JetTable]:
    """The jets of each request. They depend on neither the workers nor what was cached before."""
    workers = loky.cpu_count() if workers is None else workers
    if not 1 <= workers <= 1024:
        raise JaxtagError(f"the number of workers must be from 1 to 1024, not {workers}")
    streams = [_Stream(request) for request in requests]
    if not all(stream.finished() for stream in streams):
        _fill(streams, workers, report)
    return [stream.table() for stream in streams]


def _fill(streams: list["_Stream"], workers: int, report: Report) -> None:
    for stream in streams:
        make_writable_folder(stream.folder)
    running: dict[Future[JetTable], Shard] = {}
    with worker_pool(workers) as submit:
        while True:
            wanted = sum(stream.request.jets for stream in streams)
            report(sum(stream.available() for stream in streams), wanted, "jets")
            if all(stream.finished() for stream in streams):
                return
            # Early shards go first, so that every stream soon knows its yield.
            missing = (shard for stream in streams for shard in stream.missing())
            for shard in sorted(missing, key=lambda shard: shard.index):
                if len(running) == workers:
                    break
                if shard not in running.values():
                    running[submit(shard)] = shard
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                shard = running.pop(future)
                for stream in streams:
                    stream.offer(shard, future.result())


class _Stream:
    """The shards behind one request."""

    def __init__(self, request: Request) -> None:
        if not 1 <= request.jets <= MAX_JETS:
            raise JaxtagError(
                f"the number of jets must be from 1 to {MAX_JETS:,}, not {request.jets:,}"
            )
        if request.split not in SPLITS:
            raise JaxtagError(f"unknown split {request.split!r}: choose from {', '.join(SPLITS)}")
        self.request = request
        self.folder = cache_folder() / request.sample.cache_name()
        self.tables: dict[int, JetTable] = {}
        self.events = self.jets = 0
        for _ in self.missing():  # reads what is cached
            pass

    def missing(self) -> Iterator[Shard]:
        """The shards that are probably needed and not yet cached, in order."""
        expected = 0.0
        for index in range(MAX_SHARDS):
            if expected >= self.request.jets:
                return
            shard = Shard(self.request.sample, self.request.split, index)
            if index not in self.tables and self._path(shard).exists():
                self._keep(shard, self._read(shard))
            if index in self.tables:
                expected += len(self.tables[index])
            else:
                yield shard
                expected += shard.events * self._yield()
        raise JaxtagError(
            f"{self.request.jets:,} jets would take over {MAX_SHARDS:,} shards: use several seeds"
        )

    def finished(self) -> bool:
        return next(self.missing(), None) is None

    def available(self) -> int:
        return min(self.jets, self.request.jets)

    def offer(self, shard: Shard, table: JetTable) -> None:
        """Store a finished shard, if it is one of ours."""
        if (shard.sample, shard.split) == (
            self.request.sample,
            self.request.split,
        ) and shard.index not in self.tables:
            write_jets(self._path(shard), table)
            self._keep(shard, table)

    def table(self) -> JetTable:
        used: list[JetTable] = []
        jets = 0
        while jets < self.request.jets:
            used.append(self.tables.pop(len(used)))
            jets += len(used[-1])
        provenance = {
            **self.request.sample.describe(),
            "split": self.request.split,
            "pythia_seeds": [table.provenance["pythia_seed"] for table in used],
        }
        return JetTable.concatenate(used, provenance).slice(0, self.request.jets)

    def _path(self, shard: Shard) -> Path:
        return self.folder / f"{shard.split}-{shard.index:05d}.h5"

    def _read(self, shard: Shard) -> JetTable:
        advice = "delete it, and it will be simulated again"
        try:
            table = read_jets(self._path(shard))
        except JaxtagError as error:
            raise JaxtagError(f"{error}; {advice}") from error
        if table.provenance.get("pythia_seed") != shard.seed:
            raise JaxtagError(f"{self._path(shard)} is not the shard that its name says; {advice}")
        return table

    def _keep(self, shard: Shard, table: JetTable) -> None:
        self.tables[shard.index] = table
        self.events += shard.events
        self.jets += len(table)

    def _yield(self) -> float:
        if self.events >= EVENTS_TO_JUDGE and self.jets < HOPELESS_YIELD * self.events:
            sample = self.request.sample
            raise JaxtagError(
                f"only {self.jets} of {self.events:,} {sample.process} events gave a jet in the "
                f"pT window {sample.pt}: widen it"
            )
        return max(self.jets / self.events, HOPELESS_YIELD) if self.events else FIRST_GUESS_OF_YIELD
