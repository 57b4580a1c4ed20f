"""Made-up particles, and events straight from Pythia without the workers."""

import numpy as np

from jaxtag.simulation.events import Particles
from jaxtag.simulation.reconstruction import reconstruct
from jaxtag.simulation.shards import Shard
from jaxtag.simulation.worker import make_generator


def particles(pt, eta, phi, pid=211, charge=0, vertex=0, event=0):
    pt, eta, phi, pid, charge, event = np.broadcast_arrays(pt, eta, phi, pid, charge, event)
    momentum = pt * np.array([np.cos(phi), np.sin(phi), np.sinh(eta), np.cosh(eta)])
    vertex = np.broadcast_to(vertex, (3, len(pt)))
    floats = (x.astype(np.float32) for x in (charge, momentum, vertex, 0 * pt))
    return Particles(event, pid, *floats, np.zeros(len(pt), bool))


def first_jets(sample, events):
    shard = Shard(sample, "train", 0)
    generated = make_generator(shard).generate(events)
    return reconstruct(generated, sample, np.random.default_rng(shard.seed))[0]
