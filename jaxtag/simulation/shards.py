"""Shards: the runs of events, each with its own seed, that a sample is made of."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxtag.data.table import REQUIRED, JetTable
from jaxtag.simulation.samples import SPLITS, Sample, Split

MAX_SHARDS = 10_000
PYTHIA_SEEDS = 900_000_000
SEEDS_PER_SAMPLE = MAX_SHARDS * len(SPLITS) + 1  # coprime with PYTHIA_SEEDS


@dataclass(frozen=True)
class Shard:
    """Each split has its own shards, so an event's jets never change split as a sample grows."""

    sample: Sample
    split: Split
    index: int
    lhe: Path | None = None
    """The file of just this shard's events, if the sample comes from a Les Houches file."""

    @property
    def name(self) -> str:
        return f"{self.split}-{self.index:05d}"

    @property
    def file_name(self) -> str:
        """The seeds do not depend on whether tracks have impact parameters, so the file's name must."""
        return f"{self.name}{'-tracks' * ('d0' in self.sample.parts.detector.columns)}.h5"

    @property
    def events(self) -> int:
        """Early shards are small, for small requests; later ones dwarf Pythia's start-up."""
        return min(250 * (self.index + 1), self.sample.parts.events_per_shard)

    @property
    def first_event(self) -> int:
        """Event numbers are unique within a sample, across its splits."""
        return (
            SPLITS.index(self.split) * MAX_SHARDS + self.index
        ) * self.sample.parts.events_per_shard

    @property
    def seed(self) -> int:
        """Pythia's seed. Samples whose seeds differ by under 29,999 have disjoint ranges of them."""
        physics = hashlib.sha256(replace(self.sample, seed=0).cache_name().encode())
        first = int(physics.hexdigest(), 16) + self.sample.seed * SEEDS_PER_SAMPLE
        return 1 + (first + self.index * len(SPLITS) + SPLITS.index(self.split)) % PYTHIA_SEEDS


def join_tables(tables: Sequence[JetTable], provenance: dict[str, Any]) -> JetTable:
    """Join simulated jets. If Pythia rejected all the events of a shard, its table lacks the sample's columns."""
    nothing = JetTable(np.zeros(0, np.int32), dict.fromkeys(REQUIRED, np.zeros(0, np.float32)))
    return JetTable.concatenate([x for x in tables if x.columns] or [nothing], provenance)
