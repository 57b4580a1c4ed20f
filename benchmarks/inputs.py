"""The jets that the benchmarks run on: real ones, repeated up to the size wanted."""

from pathlib import Path

import numpy as np

import jaxtag

REFERENCE = Path(__file__).parents[1] / "tests" / "data" / "fat_jets.npz"


def fat_jets(count: int) -> "jaxtag.Labelled":
    """Delphes top and QCD jets of about 30 towers."""
    stored = np.load(REFERENCE)
    rows = np.arange(count) % len(stored["label"])
    jets = jaxtag.Jets.from_pt_eta_phi(*(stored[name][rows] for name in ("pt", "eta", "phi")))
    return jaxtag.Labelled(jets, stored["label"][rows].astype(np.int32))


def flow_jets(count: int, distinct: bool = False) -> "jaxtag.Labelled":
    """Delphes quark and gluon jets of about 23 particles. Distinct ones are nudged, so that no repeats compress."""
    stored = np.load(REFERENCE.with_name("pf_jets.npz"))
    rows, rng = np.arange(count) % len(stored["label"]), np.random.default_rng(0)
    columns = {name: stored[name][rows] for name in ("pt", "eta", "phi", "mass", "pid")}
    for name in ("pt", "eta", "phi") if distinct else ():
        columns[name] *= rng.uniform(0.999, 1.001, (count, 1)).astype(np.float32)
    return jaxtag.Labelled(
        jaxtag.Jets.from_pt_eta_phi(**columns), stored["label"][rows].astype(np.int32)
    )


def particle_jets(count: int) -> "jaxtag.Jets":
    """Fat jets of 100 to 200 constituents, 150 on average: the same jets, with their towers split.

    Each constituent takes a random share of a tower, at a random place near it. For timing only.
    """
    towers, rng = fat_jets(1200).jets, np.random.default_rng(0)
    filled, slots = (towers.pt > 0).sum(axis=1, keepdims=True), np.arange(200)
    real = slots < rng.integers(100, 201, (1200, 1))
    tower, share = slots % filled, rng.exponential(size=real.shape) * real
    shares = np.array([np.bincount(*row, 200) for row in zip(tower, share, strict=True)])
    pt, eta, phi, total = (
        np.take_along_axis(np.asarray(x), tower, axis=1)
        for x in (towers.pt, towers.eta, towers.phi, shares)
    )
    spread = rng.normal(0, 0.03, (2, *real.shape))
    columns = np.array([pt * share / total, eta + spread[0], phi + spread[1]], np.float32) * real
    columns = np.take_along_axis(columns, np.argsort(-columns[:1], axis=2), axis=2)
    return jaxtag.Jets.from_pt_eta_phi(*columns.take(np.arange(count) % 1200, axis=1))
