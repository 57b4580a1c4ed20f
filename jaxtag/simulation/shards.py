"""Shards: the runs of events, each with its own seed, that a sample is made of."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from jaxtag.simulation.samples import SPLITS, BaseSample, Split

MAX_SHARDS = 10_000
PYTHIA_SEEDS = 900_000_000
SEEDS_PER_SAMPLE = MAX_SHARDS * len(SPLITS) + 1  # coprime with PYTHIA_SEEDS


@dataclass(frozen=True)
class Shard:
    """Each split has its own shards, so an event's jets never change split as a sample grows."""

    sample: BaseSample
    split: Split
    index: int
    lhe: Path | None = None
    """The file of just this shard's events, if the sample comes from a Les Houches file."""

    @property
    def name(self) -> str:
        return f"{self.split}-{self.index:05d}"

    @property
    def events(self) -> int:
        """Early shards are small, for small requests; later ones dwarf Pythia's start-up."""
        return min(250 * (self.index + 1), self.sample.events_per_shard)

    @property
    def first_event(self) -> int:
        """Event numbers are unique within a sample, across its splits."""
        return (SPLITS.index(self.split) * MAX_SHARDS + self.index) * self.sample.events_per_shard

    @property
    def seed(self) -> int:
        """Pythia's seed. Samples whose seeds differ by under 29,999 have disjoint ranges of them."""
        physics = hashlib.sha256(replace(self.sample, seed=0).cache_name().encode())
        first = int(physics.hexdigest(), 16) + self.sample.seed * SEEDS_PER_SAMPLE
        return 1 + (first + self.index * len(SPLITS) + SPLITS.index(self.split)) % PYTHIA_SEEDS
