"""How good are the pretrained taggers? Set each beside LorentzNet's published weights, on the same test jets."""

import argparse
import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from jaxtyping import Float

import jaxtag
from experiments.pretrained.recipes import QUARK_GLUON, TOP, TOP_WITH_MPI
from jaxtag._utils.writing import atomic_path
from jaxtag.metrics import Estimate
from jaxtag.scripting import add_worker_arguments, print_table, simulate_with
from jaxtag.simulation import Request, cache_folder
from validation import lorentznet
from validation.reference_sets import LOG_ODDS

TEST_SETS = {
    "top": {"Our copy": (TOP, 100_000), "With multiple interactions": (TOP_WITH_MPI, 8_000)},
    "quark-gluon": {"Our copy": (QUARK_GLUON, 40_000)},
}
RESAMPLINGS = 200


def published_log_odds(name: str, weights: Path, jets: jaxtag.Jets) -> Float[np.ndarray, " jets"]:
    """They take minutes, and so are cached."""
    digest = hashlib.sha256(weights.read_bytes() + np.asarray(jets.pt).tobytes()).hexdigest()
    path = cache_folder() / f"lorentznet-{digest[:16]}.npy"
    if not path.exists():
        scores = LOG_ODDS[name](lorentznet.load_weights(weights), jets)
        with atomic_path(path) as new, new.open("wb") as file:
            np.save(file, scores)
    return np.load(path)


def rejection_ratio(labels: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> Estimate:
    """Of the two R50s. The error is a bootstrap's, since both are measured on the same jets."""

    def ratio(rows: np.ndarray) -> float:
        signal = labels[rows] == 1
        passing = [(x[~signal] >= np.median(x[signal])).sum() for x in (theirs[rows], ours[rows])]
        return passing[0] / max(passing[1], 1)

    rng, jets = np.random.default_rng(0), len(labels)
    spread = np.std([ratio(rng.integers(jets, size=jets)) for _ in range(RESAMPLINGS)])
    return Estimate(ratio(np.arange(jets)), float(spread))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("set", choices=TEST_SETS)
    add("weights", type=Path, help="LorentzNet's published weights for that set, as an .npz")
    add("--reference", type=Path, help="further labelled jets to compare on, in any format")
    add("--tagger", type=Path, help="in place of the shipped one")
    add("--seed", default=2, type=int, help="default: one that no shipped tagger has seen")
    add_worker_arguments(parser)
    options = parser.parse_args()

    tables = {
        name: simulate_with(
            options, [Request(replace(x, seed=options.seed), jets // 2, "test") for x in samples]
        )
        for name, (samples, jets) in TEST_SETS[options.set].items()
    }
    if options.reference:
        tables[options.reference.name] = [jaxtag.data.read_jets(options.reference)]
    tagger = jaxtag.Tagger.load(options.tagger or f"pretrained:{options.set}")
    rows = [["Jets", "Tagger", "AUC", "R30", "R50", "R80"]]
    for name, parts in tables.items():
        test = jaxtag.Labelled.from_tables(*parts)
        scores = (
            tagger.score(test.jets),
            published_log_odds(options.set, options.weights, test.jets),
        )
        ours, theirs = map(test.roc, scores)
        for title, roc in ("jaxtag", ours), ("LorentzNet", theirs):
            figures = [*roc.summary().values(), roc.rejection(0.8)]
            rows.append([f"{name}, {len(test.jets):,}", title, *map(str, figures)])
        ratio = rejection_ratio(test.labels, *scores)
        rows.append(["", "Difference; ratio", str(ours.auc_minus(theirs)), "", str(ratio), ""])
    print_table(rows)


if __name__ == "__main__":
    main()
