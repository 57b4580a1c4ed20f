"""Does our calorimeter agree with Delphes? Compare means, and taggers trained on our jets."""

import argparse
from dataclasses import replace

import numpy as np

import jaxtag
from benchmarks.inputs import REFERENCE
from experiments.deeptop.__main__ import untrained_taggers
from experiments.deeptop.presets import presets
from jaxtag.metrics import Roc
from jaxtag.scripting.running import print_table
from jaxtag.simulation import SPLITS, Calorimeter, PtWindow, Request, Sample, simulate
from validation.comparison import differences


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "reference", nargs="?", default=REFERENCE, help="Delphes jets at 350-450 GeV"
    )
    parser.add_argument("--seed", default=1, type=int)
    options = parser.parse_args()

    stored = np.load(options.reference)
    delphes = jaxtag.Labelled(
        jaxtag.Jets.from_pt_eta_phi(stored["pt"], stored["eta"], stored["phi"]), stored["label"]
    )
    window = PtWindow(350, 450)
    detector = replace(Calorimeter(), min_tower_energy=0)  # the reference has no such threshold
    samples = [Sample(process, window, options.seed, detector) for process in ("top", "qcd")]
    preset = presets(window)["quick"]
    train, validation, test = (
        jaxtag.Labelled.from_tables(
            *simulate([Request(x, preset.jets[split], split) for x in samples])
        )
        for split in SPLITS
    )

    shifts = {
        name: differences(train.of_class(label), delphes.of_class(label))
        for name, label in (("top", 1), ("QCD", 0))
    }
    print(
        f"Means of {len(train.jets):,} of our jets against those of {len(delphes.jets):,} from Delphes:"
    )
    print_table(
        [["Class", *shifts["top"]], *([name, *row.values()] for name, row in shifts.items())]
    )

    rows = [["Tagger", "AUC on ours", "AUC on Delphes"]]
    for name, untrained in untrained_taggers(preset).items():
        tagger = untrained.fit(
            train, validation, recipe=preset.recipe, seed=options.seed, balance=False
        )
        rows.append(
            [
                name,
                *(str(Roc(labels, tagger.score(jets)).auc()) for jets, labels in (test, delphes)),
            ]
        )
    print_table(rows)


if __name__ == "__main__":
    main()
