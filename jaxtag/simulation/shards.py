"""Shards: the runs of events, each with its own seed, that a sample is made of."""

import hashlib
from dataclasses import dataclass, replace

from jaxtag.simulation.samples import SPLITS, Sample, Split

MAX_SHARDS = 10_000
PYTHIA_SEEDS = 900_000_000
SEEDS_PER_SAMPLE = MAX_SHARDS * len(SPLITS) + 1  # coprime with PYTHIA_SEEDS
MAX_EVENTS = 5_000


@dataclass(frozen=True)
class Shard:
    """Each split has its own shards, so an event's jets never change split as a sample grows."""

    sample: Sample
    split: Split
    index: int

    @property
    def events(self) -> int:
        """Early shards are small, for small requests; later ones dwarf Pythia's start-up."""
        return min(250 * (self.index + 1), MAX_EVENTS)

    @property
    def first_event(self) -> int:
        """Event numbers are unique within a sample, across its splits."""
        return (SPLITS.index(self.split) * MAX_SHARDS + self.index) * MAX_EVENTS

    @property
    def seed(self) -> int:
        """Pythia's seed. Samples whose seeds differ by under 29,999 have disjoint ranges of them."""
        physics = hashlib.sha256(replace(self.sample, seed=0).cache_name().encode())
        first = int(physics.hexdigest(), 16) + self.sample.seed * SEEDS_PER_SAMPLE
        return 1 + (first + self.index * len(SPLITS) + SPLITS.index(self.split)) % PYTHIA_SEEDS
