"""Laying minimum-bias collisions over events, from a pool that is simulated once and cached."""

import io
from contextlib import suppress
from functools import lru_cache
from typing import Any
from zipfile import BadZipFile

import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import CACHE_ADVICE, cache_folder, reading
from jaxtag._utils.writing import make_writable_folder, write_atomically
from jaxtag.data.finder import axis
from jaxtag.simulation.events import NEUTRINOS, Generator, Particles
from jaxtag.simulation.matching import same_event
from jaxtag.simulation.pythia import pythia_version
from jaxtag.simulation.samples import REVISION, SPLITS, Split

POOL_EVENTS, EVENTS_PER_BATCH = 5_000, 250
MAX_ETA = 6.0  # beyond every calorimeter
BEAM_SPOT_LENGTH = 0.053  # metres, as one standard deviation
PROTON = 2212


def pool_for(pythia: Any, split: Split) -> Particles:
    """Collisions at the energy of this Pythia's beams.

    All samples share the pool, so that it cannot tell their jets apart. Each split has its own.
    """
    beams = pythia.infoPython()
    if (beams.idA(), beams.idB()) != (PROTON, PROTON):
        raise JaxtagError("pile-up needs two proton beams")
    return _pool(round(beams.eCM()), split)


@lru_cache(len(SPLITS))
def _pool(energy: int, split: Split) -> Particles:
    folder = cache_folder() / f"pileup-{energy}-pythia{pythia_version()}-revision{REVISION}"
    path = folder / f"{split}.npz"
    if path.exists():
        with reading(path, BadZipFile, EOFError), np.load(path) as stored:
            return Particles(*(stored[name] for name in Particles._fields))
    settings = [f"Beams:eCM = {energy}", "SoftQCD:inelastic = on"]
    generator, batches = Generator(settings, seed=1 + SPLITS.index(split)), []
    for first in range(0, POOL_EVENTS, EVENTS_PER_BATCH):
        if events := generator.generate(EVENTS_PER_BATCH):
            every = events.stable._replace(event=events.stable.event + first)
            is_central = np.abs(axis(every.momentum)[1]) < MAX_ETA
            batches.append(every.take(is_central & ~np.isin(np.abs(every.pid), NEUTRINOS)))
    pool, content = _joined(batches), io.BytesIO()
    np.savez(content, **pool._asdict())
    with suppress(JaxtagError):  # a worker on another machine may have no cache of its own
        make_writable_folder(folder, CACHE_ADVICE)
        write_atomically(path, content.getvalue())
    return pool


def overlay(
    particles: Particles, events: int, pool: Particles, mean: float, rng: np.random.Generator
) -> Particles:
    """Each event with a Poisson number of collisions, each turned about the beam and moved along it."""
    host = np.repeat(np.arange(events, dtype=np.int32), rng.poisson(mean, events))
    collision, rows = same_event(rng.integers(POOL_EVENTS, size=len(host)), pool.event)
    added = pool.take(rows)

    turn = np.exp(2j * np.pi * rng.random(len(host)))[collision]
    for vector in added.momentum, added.vertex:
        turned = (vector[0] + 1j * vector[1]) * turn
        vector[0], vector[1] = turned.real, turned.imag
    # Positions count from the hard collision, which has its own place in the beam spot.
    hard_z, own_z = (rng.normal(0, BEAM_SPOT_LENGTH, count) for count in (events, len(host)))
    added.vertex[2] += (own_z - hard_z[host])[collision]

    added = added._replace(event=host[collision], is_pileup=np.ones(len(rows), bool))
    together = _joined([particles, added])
    return together.take(np.argsort(together.event, kind="stable"))


def _joined(parts: list[Particles]) -> Particles:
    return Particles(*(np.concatenate(column, axis=-1) for column in zip(*parts, strict=True)))
