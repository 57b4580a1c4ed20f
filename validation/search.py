"""A search without labels in the LHC Olympics' dijet events, beside the field's usual ensemble of boosted trees.

FOLDER has data.npz, which hides some signal; background.npz, which has none; and test.npz, which has a label.
Each has the columns m_light, m_difference, tau21_light and tau21_heavy.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

import jaxtag
from jaxtag.metrics import Estimate, Roc
from jaxtag.scripting import print_table

COLUMNS = ("m_light", "m_difference", "tau21_light", "tau21_heavy")
EFFICIENCIES, SHARE_DRAWN, MEMBERS = np.array([0.3, 0.4, 0.5]), 0.9, 50
Scorer = Callable[[np.ndarray], np.ndarray]


def _rows(table: np.ndarray) -> jaxtag.Jets:
    return jaxtag.Jets.from_table(dict(zip(COLUMNS, table.T, strict=True)))


def _search(table: np.ndarray, labels: np.ndarray, seed: int) -> jaxtag.Tagger:
    data = jaxtag.Labelled(_rows(table), labels)
    tagger = jaxtag.default_tagger("search_bdt", data.jets)
    return jaxtag.mixtures.fit_folds_on_mixtures(tagger, data, seed=seed)[0]


def _significances(tagger: jaxtag.Tagger) -> str:
    return ", ".join(f"{x['significance']:+.1f}" for x in tagger.provenance["mixtures"]["excesses"])


def _usual_ensemble(table: np.ndarray, labels: np.ndarray, seed: int) -> Scorer:
    members = [
        HistGradientBoostingClassifier(
            max_bins=127,
            early_stopping=True,
            validation_fraction=0.5,
            max_iter=200,
            random_state=MEMBERS * seed + x,
        ).fit(table, labels)
        for x in range(MEMBERS)
    ]
    return lambda rows: np.mean([x.predict_proba(rows)[:, 1] for x in members], axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", default=5, type=int)
    parser.add_argument("--seed", default=100, type=int)
    options = parser.parse_args()
    files = {
        name: np.load(options.folder / f"{name}.npz") for name in ("data", "background", "test")
    }
    data, background, test = (
        np.column_stack([x[name] for name in COLUMNS]) for x in files.values()
    )
    # Every second signal event of the test file served in choosing the defaults, and is left out here.
    truth = files["test"]["label"]
    unused = np.delete(np.arange(len(truth)), np.flatnonzero(truth == 1)[::2])
    test, truth = test[unused], truth[unused]

    def improvement(scores: np.ndarray) -> float:
        return float(np.mean(EFFICIENCIES / np.sqrt(Roc(truth, scores).mistag(EFFICIENCIES))))

    rows, found = [["Draw", "jaxtag", "Usual", "Seconds", "Excesses (σ)", "Without signal (σ)"]], []
    for seed in range(options.seed, options.seed + options.draws):
        rng = np.random.default_rng(seed)
        share = 1 if seed == options.seed else SHARE_DRAWN  # the first draw is the whole files
        first, second = (x[rng.random(len(x)) < share] for x in (data, background))
        table, labels = np.vstack([first, second]), np.repeat([1, 0], [len(first), len(second)])
        started = perf_counter()
        ours, between = _search(table, labels, seed), perf_counter()
        usual = _usual_ensemble(table, labels, seed)
        seconds = f"{between - started:.0f} and {perf_counter() - between:.0f}"
        found.append([improvement(ours.score(_rows(test))), improvement(usual(test))])
        null = _search(background, rng.integers(2, size=len(background)), seed)
        rows.append(
            [
                str(seed),
                *(f"{x:.2f}" for x in found[-1]),
                seconds,
                _significances(ours),
                _significances(null),
            ]
        )
    print_table(rows)
    ours_found, usual_found = np.transpose(found)
    for name, values in {
        "jaxtag": ours_found,
        "Usual": usual_found,
        "Ratio": ours_found / usual_found,
    }.items():
        print(f"{name}: {Estimate(values.mean(), values.std(ddof=1) / len(values) ** 0.5)}")


if __name__ == "__main__":
    main()
