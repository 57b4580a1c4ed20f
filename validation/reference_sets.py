"""Are our copies of the top and quark/gluon sets like the real ones? Compare means, and LorentzNet's scores."""

import argparse
from pathlib import Path

import numpy as np

import jaxtag
from jaxtag.metrics import Estimate, mean_of
from jaxtag.scripting import add_worker_arguments, print_table
from jaxtag.simulation import Sample
from validation import lorentznet
from validation.comparison import differences, shifts
from validation.simulated import labelled_jets

CLASSES = {"top": ("top", "qcd"), "quark-gluon": ("quark", "gluon")}
LOG_ODDS = {"top": lorentznet.top_log_odds, "quark-gluon": lorentznet.quark_gluon_log_odds}
PUBLIC_MULTIPLICITIES = {"quark": (33.40, 13.34), "gluon": (53.22, 15.76)}  # mean and spread
PUBLIC_SHARES = {"photons": (22, 0.458), "charged pions": (211, 0.400)}


def compare_multiplicities(ours: jaxtag.Labelled) -> None:
    rows = [["Class", "Particles", "Spread", "In the public set", "Ours against it"]]
    for (name, (mean, spread)), label in zip(PUBLIC_MULTIPLICITIES.items(), (1, 0), strict=True):
        counts = np.count_nonzero(ours.of_class(label).pt, axis=1)
        shift = shifts({name: mean_of(counts)}, {name: Estimate(mean, 0)})[name]
        rows.append(
            [name, str(mean_of(counts)), f"{counts.std():.2f}", f"{mean}, spread {spread}", shift]
        )
    print_table(rows)
    species = np.abs(ours.jets.pid[ours.jets.pt > 0])
    for name, (pid, public) in PUBLIC_SHARES.items():
        print(f"{name}: {np.mean(species == pid):.1%} of the particles, against {public:.1%}")


def compare_means(ours: jaxtag.Labelled, theirs: jaxtag.Labelled, name: str) -> None:
    radius = Sample(f"{CLASSES[name][0]}-reference").parts.jets.radius
    found = {
        kind: differences(ours.of_class(label), theirs.of_class(label), radius)
        for kind, label in zip(CLASSES[name], (1, 0), strict=True)
    }
    print(f"Means of {len(ours.jets):,} of our jets against the file's {len(theirs.jets):,}:")
    headings = ["Class", *next(iter(found.values()))]
    print_table([headings, *([kind, *row.values()] for kind, row in found.items())])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("set", choices=CLASSES)
    add("weights", type=Path, help="LorentzNet's published weights for that set, as an .npz")
    add("--reference", type=Path, help="labelled jets to compare with, in any format")
    add("--answers", type=Path, help="an .npz whose lorentznet holds the log-odds of those jets")
    add("--jets", default=10_000, type=int, help="of each class")
    add("--seed", default=1, type=int)
    add_worker_arguments(parser)
    options = parser.parse_args()

    samples = [Sample(f"{kind}-reference", seed=options.seed) for kind in CLASSES[options.set]]
    sets = {"ours": labelled_jets(options, samples, options.jets, "test")}
    if options.set == "quark-gluon":
        compare_multiplicities(sets["ours"])
    if options.reference:
        sets["the file's"] = jaxtag.Labelled.from_tables(jaxtag.data.read_jets(options.reference))
        compare_means(sets["ours"], sets["the file's"], options.set)

    weights = lorentznet.load_weights(options.weights)
    rows = [["LorentzNet on", "Jets", "AUC", "R30", "R50"]]
    for name, labelled in sets.items():
        scores = LOG_ODDS[options.set](weights, labelled.jets)
        rows.append([name, f"{len(scores):,}", *map(str, labelled.roc(scores).summary().values())])
    print_table(rows)
    if options.reference and options.answers:
        errors = np.abs(scores - np.load(options.answers)["lorentznet"])
        print(
            f"Our log-odds differ from the answers by a median of {np.median(errors):.1g}, "
            f"and by at most {errors.max():.1g}"
        )


if __name__ == "__main__":
    main()
