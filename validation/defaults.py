"""Do the default taggers work without tuning? Train each on simulated jets of three radii."""

import argparse

import jaxtag
from jaxtag.cli.running import print_table
from jaxtag.defaults import MODELS
from jaxtag.simulation import (
    SPLITS,
    FatJetSelection,
    GenerationCuts,
    PtWindow,
    QuarkGluonSample,
    Request,
    Sample,
    simulate,
)
from jaxtag.simulation.samples import BaseSample


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--jets", default=2000, type=int, help="per class, for training and again for test"
    )
    parser.add_argument("--seed", default=1, type=int)
    options = parser.parse_args()

    seed, narrow = options.seed, FatJetSelection(radius=0.8, match_radius=0.6)
    problems: dict[str, list[BaseSample]] = {
        "Quarks, 200 GeV, R = 0.4": [
            QuarkGluonSample(x, PtWindow(200, 220), seed) for x in ("qq", "gg")
        ],
        "Tops, 800 GeV, R = 0.8": [
            Sample(x, PtWindow(800, 1100), seed, selection=narrow, cuts=GenerationCuts(0.8, 0))
            for x in ("top", "qcd")
        ],
        "Tops, 350 GeV, R = 1.5": [Sample(x, PtWindow(350, 450), seed) for x in ("top", "qcd")],
    }
    jaxtag.devices.cache_compilations()
    rows = [["AUC", "R found", *MODELS]]
    for name, samples in problems.items():
        train, validation, test = (
            jaxtag.Labelled.from_tables(*simulate([Request(x, jets, split) for x in samples]))
            for split, jets in zip(
                SPLITS, (options.jets, options.jets // 9, options.jets), strict=True
            )
        )
        taggers = [
            jaxtag.default_tagger(model, train.jets).fit(
                train, validation, recipe=jaxtag.default_recipe(model, len(train.jets))
            )
            for model in MODELS
        ]
        rows.append(
            [
                name,
                str(taggers[0].provenance["radius"]),
                *(str(test.roc(x.score(test.jets)).auc()) for x in taggers),
            ]
        )
    print_table(rows)


if __name__ == "__main__":
    main()
