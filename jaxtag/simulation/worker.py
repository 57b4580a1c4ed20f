"""One shard from collisions to jets. This runs in the workers, and never imports JAX."""

import numpy as np

from jaxtag.data.table import JetTable
from jaxtag.simulation.detector import Towers, detect
from jaxtag.simulation.events import Generator, Particles
from jaxtag.simulation.fat_jets import find_fat_jets
from jaxtag.simulation.samples import PROCESSES
from jaxtag.simulation.shards import Shard

EVENTS_PER_BATCH = 250


def simulate_shard(shard: Shard) -> JetTable:
    """The shard's selected jets, in the order of their events."""
    sample, seed = shard.sample, shard.seed
    generator, rng = Generator(sample, seed), np.random.default_rng(seed)
    tables = []
    for first in range(0, shard.events, EVENTS_PER_BATCH):
        stable, truth = generator.generate(min(EVENTS_PER_BATCH, shard.events - first))
        tables.append(_select(detect(stable, sample.detector, rng), truth, shard, first))
    provenance = {"shard": shard.index, "events": shard.events, "pythia_seed": seed}
    return JetTable.concatenate(tables, {**sample.describe(), "split": shard.split, **provenance})


def _select(towers: Towers, truth: Particles, shard: Shard, first: int) -> JetTable:
    jets = find_fat_jets(towers, truth, shard.sample)
    return JetTable(
        count=jets.size.astype(np.int32),
        constituents={
            name: getattr(towers, name)[jets.tower].astype(np.float32)
            for name in ("pt", "eta", "phi")
        },
        columns={
            "label": np.full(len(jets.size), PROCESSES[shard.sample.process].label, np.int8),
            "event": towers.event[jets.tower[jets.starts()]].astype(np.int64)
            + shard.first_event
            + first,
        },
    )
