"""Collisions to cached jets, beside Pythia's bare event loop on all cores."""

import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import loky

from benchmarks.harness import Case, Contender, Work
from jaxtag.data import write_jets
from jaxtag.simulation import GenerationCuts, PtWindow, Sample
from jaxtag.simulation.pool import worker_pool
from jaxtag.simulation.shards import Shard

SHARDS_PER_CORE = 3


def _shards(sample: Sample) -> list[Shard]:
    """Full-sized shards, as most of a large sample's are."""
    return [Shard(sample, "train", 100 + i) for i in range(SHARDS_PER_CORE * loky.cpu_count())]


def _ours(sample: Sample) -> Work:
    def run() -> list[int]:
        with worker_pool(loky.cpu_count()) as submit, tempfile.TemporaryDirectory() as folder:
            events = 0
            for future in [submit(shard) for shard in _shards(sample)]:
                write_jets(f"{folder}/shard.h5", future.result())
                events += future.result().provenance["events"]
        return [events]

    return run


def _bare_loop(sample: Sample, events: int, seed: int) -> int:
    from jaxtag.simulation.events import Generator

    generator, done = Generator(sample, seed), 0
    while done < events:
        done += generator.pythia.next()
    return done


def _pythia(sample: Sample) -> Work:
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
    samples = {
        "Simulation, top": Sample("top", window),
        "Simulation, QCD": Sample("qcd", window),
        "Simulation, QCD, no veto": Sample("qcd", window, cuts=GenerationCuts(parton=0.8, cone=0)),
    }
    for name, sample in samples.items():
        ours, peer = (
            Contender("jaxtag", partial(_ours, sample)),
            Contender("bare Pythia", partial(_pythia, sample)),
        )
        events = sum(shard.events for shard in _shards(sample))
        yield Case(
            name, events, ours, [peer], lambda a, b: bool(a == b), unit="events", repeat=False
        )
