"""Serving requests for jets from the cache, and simulating the shards that it lacks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import CACHE_ADVICE, cache_folder
from jaxtag._utils.progress import Report, silent
from jaxtag._utils.writing import make_writable_folder
from jaxtag.data.hdf5 import read_jet_file, write_jets
from jaxtag.data.table import JetTable
from jaxtag.simulation.accounts import HOPELESS_YIELD, Tally, effective_cross_section
from jaxtag.simulation.dealing import deal, events_path
from jaxtag.simulation.named import QUARK_GLUON
from jaxtag.simulation.pool import Pool, dask_pool, worker_pool
from jaxtag.simulation.samples import SPLITS, Sample, Split
from jaxtag.simulation.shards import MAX_SHARDS, Shard, join_tables

MAX_JETS = 5_000_000
FIRST_GUESS_OF_YIELD = 0.3  # jets per event
EVENTS_TO_JUDGE = 3_000


class Request(NamedTuple):
    """A request for the first jets of one split of a sample.

    Attributes:
        sample: The `Sample`.
        jets: How many jets are wanted, from 1 to 5,000,000. A Les Houches file may hold fewer, and a
            split of it none.
        split: "train", "validation" or "test". The splits have no events in common.
        share: Events are simulated in numbered batches called shards. (i, n) takes the jets from every n-th
            shard, starting at i, so that n jobs have no jets in common.
    """

    sample: Sample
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
    _account_for_files(streams)
    return tables


def _account_for_files(streams: list["_Stream"]) -> None:
    """Say how each Les Houches file was understood. It fails only if none of the splits asked for has a jet."""
    tallies: dict[Sample, Tally] = defaultdict(Tally)
    for stream in streams:
        if stream.dealt is not None:
            tallies[stream.request.sample] += stream.used
    for sample, tally in tallies.items():
        print(*tally.remarks_on_file(sample), sep="\n")
        if not tally.jets:
            raise tally.too_few_jets(sample)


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
                folder_name = shard.sample.cache_name()
                for stream in streams:
                    if stream.folder.name == folder_name:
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
        self.seen, self.used = Tally(), Tally()
        self.dealt: list[int] | None = None
        """How many events of a Les Houches file each shard has."""
        if file := request.sample.events_file:
            self.dealt = deal(file.path, request.sample, self.folder)[request.split]
        for _ in self.missing():  # reads what is cached
            pass

    def missing(self) -> Iterator[Shard]:
        """The shards that are probably needed and not yet cached, in order."""
        expected = 0.0
        for index in self._indices():
            is_past_end = self.dealt is not None and index >= len(self.dealt)
            if expected >= self.request.jets or is_past_end:
                return
            shard = Shard(self.request.sample, self.request.split, index)
            if self.dealt:
                shard = replace(shard, lhe=events_path(self.folder, shard))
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
        if self.dealt is None:
            return self.request.jets
        expected = self.seen.jets + sum(shard.events for shard in self.missing()) * self._yield()
        return min(self.request.jets, round(expected))

    def available(self) -> int:
        return min(self.seen.jets, self.request.jets)

    def offer(self, shard: Shard, table: JetTable) -> None:
        """Store a finished shard of our sample, if this request takes it."""
        if (
            shard.split == self.request.split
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
        for index in self._indices():
            if self.used.jets >= self.request.jets or index not in self.tables:
                break
            used.append(self.tables.pop(index))
            self.used += Tally.of(used[-1], self.dealt[index] if self.dealt else None)
        provenance = {
            **self.request.sample.describe(),
            **effective_cross_section(used),
            "split": self.request.split,
            "pythia_seeds": [table.provenance["pythia_seed"] for table in used],
        }
        if self.dealt is not None:
            provenance["lhe_events"] = self.used.given
            provenance["rejected_events"] = self.used.given - self.used.events
        table = join_tables(used, provenance).slice(0, self.request.jets)
        if _are_weights_needless(self.request.sample, table):
            del table.columns["weight"]
        return table

    def _indices(self) -> range:
        return range(self.request.share[0], MAX_SHARDS, self.request.share[1])

    def _path(self, shard: Shard) -> Path:
        return self.folder / shard.file_name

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
        self.seen += Tally.of(table)

    def _yield(self) -> float:
        """The jets per event so far. A Les Houches file comes to an end, so any yield will do."""
        jets, events = self.seen.jets, self.seen.events
        if self.dealt is None and events >= EVENTS_TO_JUDGE and jets < HOPELESS_YIELD * events:
            raise self.seen.too_few_jets(self.request.sample)
        return max(jets / events, HOPELESS_YIELD) if events else FIRST_GUESS_OF_YIELD


def _are_weights_needless(sample: Sample, table: JetTable) -> bool:
    """Whether a user's settings left Pythia's events unweighted, so that the jets can mix with a named sample's."""
    if sample.lhe or sample.process in QUARK_GLUON or "weight" not in table.columns:
        return False
    # Pythia gives a rare event a weight above 1, if it has underestimated the largest cross section.
    weights = table.columns["weight"]
    return bool(weights.min(initial=1) == 1 and (weights == 1).sum() >= len(weights) / 2)
