"""One shard from collisions to jets. This runs in the workers, and never imports JAX."""

from collections import Counter
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxtag.data.table import JetTable
from jaxtag.simulation.events import LES_HOUCHES_FILE, Generator
from jaxtag.simulation.pythia import complaints
from jaxtag.simulation.reconstruction import reconstruct
from jaxtag.simulation.response.pileup import overlay, pool_for
from jaxtag.simulation.shards import Shard, join_tables
from jaxtag.simulation.truth import hardest_pt
from jaxtag.simulation.veto import EarlyVeto

EVENTS_PER_BATCH = 250
PILEUP_PER_EVENT = 5  # this many minimum-bias collisions have about as many particles as an event


def make_generator(shard: Shard, hooks: Any = None) -> Generator:
    """Any ``hooks`` take the place of the sample's early vetoes."""
    sample = shard.sample
    files = dict(sample.commands.paths) | ({LES_HOUCHES_FILE: shard.lhe} if shard.lhe else {})
    hooks = hooks or EarlyVeto(sample)
    generator = Generator(sample.pythia_settings(), shard.seed, hooks, files)
    information = generator.pythia.infoPython
    hooks.current_weight = lambda: information().weight()
    return generator


def _cross_section(generator: Generator, weights: Float[np.ndarray, " events"]) -> float:
    """That of the events which were kept. Pythia lowers it by the number of vetoed events, and not by their weight."""
    every = generator.hooks.weights
    return generator.cross_section() * (float(weights.mean() / np.mean(every)) if every else 1)


def simulate_shard(shard: Shard, hooks: Any = None) -> JetTable:
    """The shard's selected jets, in the order of their events."""
    sample, rng = shard.sample, np.random.default_rng(shard.seed)
    generator = make_generator(shard, hooks)
    pool = pool_for(generator.pythia, shard.split) if sample.pileup else None
    batch = int(EVENTS_PER_BATCH / (1 + sample.pileup / PILEUP_PER_EVENT))
    tables, weights, hardest, cutflow = [], np.zeros(0), 0.0, Counter[str]()
    for first in range(0, shard.events, batch):
        if events := generator.generate(min(batch, shard.events - first)):
            if pool:
                crowded = overlay(events.stable, len(events.weight), pool, sample.pileup, rng)
                events = events._replace(stable=crowded)
            table, counts = reconstruct(events, sample, rng)
            table.columns["event"] += shard.first_event + len(weights)
            tables.append(table)
            weights, hardest = (
                np.append(weights, events.weight),
                max(hardest, hardest_pt(events.record)),
            )
            cutflow += counts
    provenance = {
        "split": shard.split,
        "shard": shard.index,
        "events": len(weights),
        "sum_of_weights": float(weights.sum()),
        "cross_section": _cross_section(generator, weights),
        "pythia_seed": shard.seed,
        "cutflow": dict(cutflow),
        "hardest_pt": hardest,
        "complaints": complaints(generator.pythia) if shard.lhe else [],
    }
    return join_tables(tables, sample.describe() | provenance)
