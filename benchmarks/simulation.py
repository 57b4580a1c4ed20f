"""Collisions to cached jets, beside Pythia's bare event loop on all cores."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import loky

from benchmarks.harness import Case, Contender, Work
from jaxtag.data import write_jets
from jaxtag.simulation import GenerationCuts, PtWindow, QuarkGluonSample, Sample, Selection
from jaxtag.simulation.pool import worker_pool
from jaxtag.simulation.shards import Shard

SHARDS_PER_CORE = 3
REFERENCE_SETS = ("top-reference", "qcd-reference", "quark-reference", "gluon-reference")
ANTI_KT, VISIBLE, TRUE_MASSES, ANY_ETA = -1, 2, 2, 25.0  # SlowJet's codes
TOP_ROWS = (5, 6)


def _shards(sample: Sample) -> list[Shard]:
    """Full-sized shards, as most of a large sample's are."""
    return [Shard(sample, "train", 100 + i) for i in range(SHARDS_PER_CORE * loky.cpu_count())]


def _ours(sample: Sample) -> Work:
    """The events and the jets, from starting the workers to writing the shards."""

    def run() -> list[int]:
        with worker_pool() as (submit, _), tempfile.TemporaryDirectory() as folder:
            events = jets = 0
            for future in [submit(shard) for shard in _shards(sample)]:
                write_jets(f"{folder}/shard.h5", future.result())
                events += future.result().provenance["events"]
                jets += len(future.result())
        return [events, jets]

    return run


def _generator(sample: Sample, seed: int) -> Any:
    from jaxtag.simulation.worker import make_generator

    return make_generator(Shard(sample, "test", seed))


def _bare_loop(sample: Sample, events: int, seed: int) -> int:
    generator, done = _generator(sample, seed), 0
    while done < events:
        done += generator.pythia.next()
    return done


def _selecting_loop(sample: Sample, events: int, seed: int) -> int:
    """Pythia with the recipe's parton cut alone, and its own FastJet. It has no detector, and only counts jets."""
    import pythia8mc

    parts, (low, high) = sample.parts, sample.jet_window()
    assert parts.cuts
    assert isinstance(parts.selection, Selection)
    plain = GenerationCuts(parts.cuts.parton, 0, parts.cuts.parton_ceiling)
    generator = _generator(replace(sample, cuts=plain), seed)
    pythia, radius = generator.pythia, parts.jets.radius
    finder = pythia8mc.SlowJet(ANTI_KT, radius, low, ANY_ETA, VISIBLE, TRUE_MASSES)

    def holds_top(event: Any, jet: Any, row: int) -> bool:
        top = event[event[row].iBotCopyId()]
        w, b = sorted(top.daughterList(), key=lambda x: -event[x].idAbs())
        rows = [top.index(), b, *event[event[w].iBotCopyId()].daughterList()]
        return all(pythia8mc.REtaPhi(jet, event[x].p()) < radius for x in rows)

    done = 0
    for _ in range(events):
        if pythia.next() and finder.analyze(pythia.event) and finder.sizeJet():
            jet = finder.p(0)
            forward = abs(jet.rap() if parts.selection.rapidity else jet.eta())
            done += (
                jet.pT() < high
                and forward < parts.selection.max_eta
                and (not parts.match or any(holds_top(pythia.event, jet, x) for x in TOP_ROWS))
            )
    return done


def _pythia(loop: Callable[[Sample, int, int], int], sample: Sample, items: int) -> Work:
    def run() -> list[int]:
        cores = loky.cpu_count()
        with loky.ProcessPoolExecutor(cores) as workers:
            return [sum(workers.map(partial(loop, sample, items // cores), range(1, cores + 1)))]

    return run


def cases() -> Iterator[Case]:
    if not find_spec("pythia8mc"):
        return
    window = PtWindow(350, 450)
    samples: dict[str, Sample] = {
        "Simulation, top": Sample("top", window),
        "Simulation, QCD": Sample("qcd", window),
        "Simulation, dijet": QuarkGluonSample("dijet", PtWindow(200, 220)),
    }
    for name, sample in samples.items():
        events = sum(shard.events for shard in _shards(sample))
        ours = Contender("jaxtag", partial(_ours, sample), repeat=False)
        peer = Contender("bare Pythia", partial(_pythia, _bare_loop, sample, events), repeat=False)
        yield Case(name, events, ours, [peer], lambda a, b: bool(a[0] == b[0]), unit="events")
    for name in REFERENCE_SETS:
        sample = Sample(name, seed=1)
        events = sum(shard.events for shard in _shards(sample))
        ours, peer = (
            Contender(who, work, repeat=False, counts_items=True)
            for who, work in (
                ("jaxtag", partial(_ours, sample)),
                ("bare Pythia", partial(_pythia, _selecting_loop, sample, events)),
            )
        )
        yield Case(f"Accepted jets, {name}", events, ours, [peer], agree=None)
