"""Serving requests for jets from the cache, and simulating the shards that it lacks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import CACHE_ADVICE, cache_folder
from jaxtag._utils.progress import Report, silent
from jaxtag._utils.writing import make_writable_folder
from jaxtag.data.hdf5 import read_jet_file, write_jets
from jaxtag.data.table import JetTable
from jaxtag.simulation.lhe import Dealt, deal
from jaxtag.simulation.pool import Pool, dask_pool, worker_pool
from jaxtag.simulation.quark_gluon_samples import QuarkGluonSample
from jaxtag.simulation.samples import SPLITS, BaseSample, Split
from jaxtag.simulation.shards import MAX_SHARDS, Shard

MAX_JETS = 5_000_000
FIRST_GUESS_OF_YIELD = 0.3  # jets per event
HOPELESS_YIELD, EVENTS_TO_JUDGE = 0.005, 3_000


class Request(NamedTuple):
    """A request for the first jets of one split of a sample.

    Attributes:
        sample: The `Sample` or `QuarkGluonSample`.
        jets: How many jets are wanted, from 1 to 5,000,000. A Les Houches file may hold fewer.
        split: "train", "validation" or "test". The splits have no events in common.
        share: Events are simulated in numbered batches called shards. (i, n) takes the jets from every n-th
            shard, starting at i, so that n jobs have no jets in common.
    """

    sample: BaseSample
    jets: int
    split: Split = "train"
    share: tuple[int, int] = (0, 1)


def simulate(
    requests: Sequence[Request],
    *,
    workers: int | None = None,
    dask: str | None = None,
    report: Report = silent,
) -> list[JetTable]:
    """Simulate jets with Pythia and a fast detector simulation, or read them from the cache if they are there.

    The jets depend on neither the workers nor what was cached before. New ones are kept under `cache_folder`.

    Args:
        requests: The sample, split and number of jets of each table that is wanted.
        workers: How many processes simulate at once, from 1 to 1,024. By default all the cores are used.
        dask: The address of a Dask scheduler, whose workers then take the place of the local cores.
        report: Called with the jets done, the jets in all, and the unit, for a progress bar.

    Returns:
        A table of jets for each request, with their labels, event numbers and provenance.

    Example:
        >>> (tops,) = simulate([Request(Sample("top", PtWindow(350, 450), seed=1), jets=1000)])
        >>> jets = tops.to_jets()
    """
    if workers is not None and not 1 <= workers <= 1024:
        raise JaxtagError(f"the number of workers must be from 1 to 1024, not {workers}")
    streams = [_Stream(request) for request in requests]
    if not all(stream.finished() for stream in streams):
        _fill(streams, dask_pool(dask, workers) if dask else worker_pool(workers), report)
    tables = [stream.table() for stream in streams]
    _account_for_events(streams, tables)
    return tables


def _account_for_events(streams: list["_Stream"], tables: list[JetTable]) -> None:
    """Say how each Les Houches file was understood, and how many of its events were lost."""
    files: dict[Path, list[tuple[Dealt, JetTable]]] = defaultdict(list)
    for stream, table in zip(streams, tables, strict=True):
        if stream.dealt:
            files[stream.dealt.source].append((stream.dealt, table))
    for source, parts in files.items():
        given, rejected = (
            sum(x.provenance[key] for _, x in parts) for key in ("lhe_events", "rejected_events")
        )
        lost = f"rejected {rejected:,} of them, as it does for unbalanced colour or momentum"
        for remark in (
            f"Pythia was given {given:,} events, and {lost if rejected else 'showered all'}",
            *parts[0][0].remarks,
        ):
            print(f"{source}: {remark}")


def _fill(streams: list["_Stream"], pool: AbstractContextManager[Pool], report: Report) -> None:
    for stream in streams:
        make_writable_folder(stream.folder, CACHE_ADVICE)
    running: dict[Future[JetTable], Shard] = {}
    with pool as (submit, workers):
        while True:
            wanted = sum(stream.wanted() for stream in streams)
            report(sum(stream.available() for stream in streams), wanted, "jets")
            if all(stream.finished() for stream in streams):
                return
            # Low-numbered shards go first, so that every request soon knows its jets per event.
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
        self.files: list[Path] | None = None
        self.dealt: Dealt | None = None
        if isinstance(request.sample, QuarkGluonSample) and request.sample.lhe:
            self.dealt = deal(request.sample.lhe, request.sample, self.folder)
            self.files = self.dealt.files[request.split]
        for _ in self.missing():  # reads what is cached
            pass

    def missing(self) -> Iterator[Shard]:
        """The shards that are probably needed and not yet cached, in order."""
        expected = 0.0
        for index in self._indices():
            if expected >= self.request.jets or (self.files and index >= len(self.files)):
                return
            lhe = self.files[index] if self.files else None
            shard = Shard(self.request.sample, self.request.split, index, lhe)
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

    def wanted(self) -> int:
        """The request, or the jets that a Les Houches file is expected to give if those are fewer."""
        if self.files is None:
            return self.request.jets
        expected = self.jets + sum(shard.events for shard in self.missing()) * self._yield()
        return min(self.request.jets, round(expected))

    def available(self) -> int:
        return min(self.jets, self.request.jets)

    def offer(self, shard: Shard, table: JetTable) -> None:
        """Store a finished shard, if it is one of ours."""
        if (
            (shard.sample, shard.split)
            == (
                self.request.sample,
                self.request.split,
            )
            and shard.index in self._indices()
            and shard.index not in self.tables
        ):
            if table.provenance["pythia_seed"] != shard.seed:
                raise JaxtagError(
                    "a worker has another version of jaxtag or Pythia: install the same on all"
                )
            write_jets(self._path(shard), table)
            self._keep(shard, table)

    def table(self) -> JetTable:
        used: list[JetTable] = []
        jets = 0
        for index in self._indices():
            if jets >= self.request.jets or index not in self.tables:
                break
            used.append(self.tables.pop(index))
            jets += len(used[-1])
        if jets == 0:
            raise self._hopeless()
        provenance = {
            **self.request.sample.describe(),
            **_effective_cross_section(used),
            "split": self.request.split,
            "pythia_seeds": [table.provenance["pythia_seed"] for table in used],
        }
        if self.dealt:
            given = self.dealt.events[self.request.split]
            provenance["lhe_events"] = sum(given[x.provenance["shard"]] for x in used)
            provenance["rejected_events"] = provenance["lhe_events"] - sum(
                x.provenance["events"] for x in used
            )
        return JetTable.concatenate(used, provenance).slice(0, self.request.jets)

    def _indices(self) -> range:
        return range(self.request.share[0], MAX_SHARDS, self.request.share[1])

    def _path(self, shard: Shard) -> Path:
        return self.folder / f"{shard.name}.h5"

    def _read(self, shard: Shard) -> JetTable:
        advice = "delete it, and it will be simulated again"
        try:
            table = read_jet_file(self._path(shard))
        except JaxtagError as error:
            raise JaxtagError(f"{error}; {advice}") from error
        if table.provenance.get("pythia_seed") != shard.seed:
            raise JaxtagError(f"{self._path(shard)} is not the shard that its name says; {advice}")
        return table

    def _keep(self, shard: Shard, table: JetTable) -> None:
        self.tables[shard.index] = table
        self.events += table.provenance["events"]
        self.jets += len(table)

    def _yield(self) -> float:
        if self.events >= EVENTS_TO_JUDGE and self.jets < HOPELESS_YIELD * self.events:
            raise self._hopeless()
        return max(self.jets / self.events, HOPELESS_YIELD) if self.events else FIRST_GUESS_OF_YIELD

    def _hopeless(self) -> JaxtagError:
        sample = self.request.sample
        return JaxtagError(
            f"only {self.jets} of {self.events:,} {sample.process} events gave a jet in the pT window "
            f"{sample.pt}: {'check the process and its cuts' if self.files else 'widen it'}"
        )


def _effective_cross_section(shards: list[JetTable]) -> dict[str, float]:
    """The cross section of the selected jets in picobarns, and its statistical error."""
    if "weight" not in shards[0].columns:
        return {}
    records = [shard.provenance for shard in shards]
    events, total = (
        sum(record[name] for record in records) for name in ("events", "sum_of_weights")
    )
    generated = sum(record["events"] * record["cross_section"] for record in records) / events
    event, weight = (
        np.concatenate([x.columns[name] for x in shards]) for name in ("event", "weight")
    )
    per_event = np.bincount(np.unique(event, return_inverse=True)[1], weight)
    variance = max((per_event**2).sum() - per_event.sum() ** 2 / events, 0)
    return {
        "effective_cross_section": float(generated * per_event.sum() / total),
        "effective_cross_section_error": float(generated * np.sqrt(variance) / total),
    }
