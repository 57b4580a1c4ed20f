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
