"""Collisions to cached jets, beside Pythia's bare event loop on all cores."""

import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import loky

from benchmarks.harness import Case, Contender, Work
from jaxtag.data import write_jets
from jaxtag.simulation import PtWindow, QuarkGluonSample, Sample
from jaxtag.simulation.pool import worker_pool
from jaxtag.simulation.samples import BaseSample
from jaxtag.simulation.shards import Shard

SHARDS_PER_CORE = 3


def _shards(sample: BaseSample) -> list[Shard]:
    """Full-sized shards, as most of a large sample's are."""
    return [Shard(sample, "train", 100 + i) for i in range(SHARDS_PER_CORE * loky.cpu_count())]


def _ours(sample: BaseSample) -> Work:
    def run() -> list[int]:
        with worker_pool() as (submit, _), tempfile.TemporaryDirectory() as folder:
            events = 0
            for future in [submit(shard) for shard in _shards(sample)]:
                write_jets(f"{folder}/shard.h5", future.result())
                events += future.result().provenance["events"]
        return [events]

    return run


def _bare_loop(sample: BaseSample, events: int, seed: int) -> int:
    from jaxtag.simulation import fat_jets, quark_gluon_jets

    chain: Any = fat_jets if isinstance(sample, Sample) else quark_gluon_jets
    generator, done = chain.make_generator(Shard(sample, "test", seed), sample), 0
    while done < events:
        done += generator.pythia.next()
    return done


def _pythia(sample: BaseSample) -> Work:
    def run() -> list[int]:
        cores = loky.cpu_count()
        loop = partial(_bare_loop, sample, sum(shard.events for shard in _shards(sample)) // cores)
        with loky.ProcessPoolExecutor(cores) as workers:
            return [sum(workers.map(loop, range(1, cores + 1)))]

    return run


def cases() -> Iterator[Case]:
    if not find_spec("pythia8mc"):
        return
    window = PtWindow(350, 450)
    samples: dict[str, BaseSample] = {
        "Simulation, top": Sample("top", window),
        "Simulation, QCD": Sample("qcd", window),
        "Simulation, dijet": QuarkGluonSample("dijet", PtWindow(200, 220)),
    }
    for name, sample in samples.items():
        ours, peer = (
            Contender("jaxtag", partial(_ours, sample), repeat=False),
            Contender("bare Pythia", partial(_pythia, sample), repeat=False),
        )
        events = sum(shard.events for shard in _shards(sample))
        yield Case(name, events, ours, [peer], lambda a, b: bool(a == b), unit="events")
