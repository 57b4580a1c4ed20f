"""One shard from collisions to jets. This runs in the workers, and never imports JAX."""

from typing import Any

import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.table import JetTable
from jaxtag.simulation import fat_jets, quark_gluon_jets
from jaxtag.simulation.fat_jet_samples import Sample
from jaxtag.simulation.shards import Shard

EVENTS_PER_BATCH = 250


def simulate_shard(shard: Shard) -> JetTable:
    """The shard's selected jets, in the order of their events."""
    sample, rng = shard.sample, np.random.default_rng(shard.seed)
    chain: Any = fat_jets if isinstance(sample, Sample) else quark_gluon_jets
    generator = chain.make_generator(shard, sample)
    tables, weights = [], np.zeros(0)
    for first in range(0, shard.events, EVENTS_PER_BATCH):
        if events := generator.generate(min(EVENTS_PER_BATCH, shard.events - first)):
            tables.append(chain.reconstruct(events, sample, rng))
            tables[-1].columns["event"] += shard.first_event + len(weights)
            weights = np.append(weights, events.weight)
    if not tables:
        raise JaxtagError("Pythia could not shower any event of the Les Houches file")
    provenance = {
        "split": shard.split,
        "shard": shard.index,
        "events": len(weights),
        "sum_of_weights": float(weights.sum()),
        "cross_section": generator.cross_section(),
        "pythia_seed": shard.seed,
    }
    return JetTable.concatenate(tables, sample.describe() | provenance)
