"""The jets that the benchmarks run on: real ones, repeated up to the size wanted."""

from pathlib import Path

import numpy as np

import jaxtag

REFERENCE = Path(__file__).parents[1] / "tests" / "data" / "fat_jets.npz"


def _repeated(file: str, count: int, distinct: bool) -> "jaxtag.Labelled":
    """Distinct jets are nudged, so that no repeats compress, or are found in two splits."""
    stored = dict(np.load(REFERENCE.with_name(file)))
    rows, rng = np.arange(count) % len(stored["label"]), np.random.default_rng(0)
    columns = {name: values[rows] for name, values in stored.items()}
    for name in ("pt", "eta", "phi") if distinct else ():
        columns[name] *= rng.uniform(0.999, 1.001, (count, 1)).astype(np.float32)
    labels = columns.pop("label").astype(np.int32)
    return jaxtag.Labelled(jaxtag.Jets.from_pt_eta_phi(**columns), labels)


def fat_jets(count: int, distinct: bool = False) -> "jaxtag.Labelled":
    """Delphes top and QCD jets of about 30 towers."""
    return _repeated("fat_jets.npz", count, distinct)


def flow_jets(count: int, distinct: bool = False) -> "jaxtag.Labelled":
    """Delphes quark and gluon jets of about 23 particles."""
    return _repeated("pf_jets.npz", count, distinct)


def jets_of_50(count: int, distinct: bool = False) -> "jaxtag.Labelled":
    """The fat jets, split into 5 constituents for every 3 towers. For timing only."""
    towers, labels = fat_jets(count, distinct)
    sizes, width = np.count_nonzero(towers.pt, axis=1) * 5 // 3, towers.pt.shape[1] * 5 // 3
    return jaxtag.Labelled(_split(towers, sizes, width), labels)


def particle_jets(count: int) -> "jaxtag.Jets":
    """The fat jets, split into 100 to 200 constituents. For timing only."""
    sizes = np.random.default_rng(0).integers(100, 201, 1200)
    return _split(fat_jets(1200).jets, sizes, 200)[np.arange(count) % 1200]


def _split(towers: "jaxtag.Jets", sizes: np.ndarray, width: int) -> "jaxtag.Jets":
    """Each constituent takes a random share of a tower, at a random place near it."""
    filled, slots = (towers.pt > 0).sum(axis=1, keepdims=True), np.arange(width)
    real, rng = slots < sizes[:, None], np.random.default_rng(0)
    tower, share = slots % filled, rng.exponential(size=real.shape) * real
    shares = np.array([np.bincount(*row, len(slots)) for row in zip(tower, share, strict=True)])
    pt, eta, phi, total = (
        np.take_along_axis(np.asarray(x), tower, axis=1)
        for x in (towers.pt, towers.eta, towers.phi, shares)
    )
    spread = np.moveaxis(np.random.default_rng(1).normal(0, 0.03, (*real.shape, 2)), 2, 0)
    columns = np.array([pt * share / total, eta + spread[0], phi + spread[1]], np.float32) * real
    return jaxtag.Jets.from_pt_eta_phi(
        *np.take_along_axis(columns, np.argsort(-columns[:1], axis=2), axis=2)
    )
