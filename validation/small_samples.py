"""Which tagger is best with few jets, and what does fine-tuning ``pretrained:top`` gain? On DeepTop's jets.

They are towers in R = 1.5 jets at 350–450 GeV, and so are far from the pretrained tagger's own.
"""

import argparse

import jaxtag
from jaxtag.scripting import add_worker_arguments, print_table
from jaxtag.simulation import SPLITS, PtWindow, Sample
from validation.simulated import labelled_jets

VALIDATION_JETS, TEST_JETS = 1_000, 20_000
MODELS = ("subjet_net", "pretrained:top", "transformer", "convnet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--jets", nargs="+", type=int, default=[1_000, 5_000, 10_000], help="to train on")
    add("--models", nargs="+", default=MODELS, help="named models, or taggers to fine-tune")
    add("--seed", default=2, type=int)
    add_worker_arguments(parser)
    options = parser.parse_args()
    jaxtag.devices.cache_compilations()

    samples = [Sample(name, PtWindow(350, 450), options.seed) for name in ("qcd", "top")]
    pool, validation, test = (
        labelled_jets(options, samples, count // 2, split)
        for split, count in zip(
            SPLITS, (max(options.jets), VALIDATION_JETS, TEST_JETS), strict=True
        )
    )
    rows = [["Training jets", "Tagger", "AUC", "Beyond the first's", "R50"]]
    for count in options.jets:
        train, rocs = pool.first_of_each_class(count // 2), []
        for name in options.models:
            is_new = name in jaxtag.taggers.MODELS
            start = jaxtag.default_tagger(name, train.jets) if is_new else jaxtag.Tagger.load(name)
            tagger = start.fit(train, validation, seed=options.seed)
            rocs.append(roc := test.roc(tagger.score(test.jets)))
            gain = str(roc.auc_minus(rocs[0])) if len(rocs) > 1 else ""
            rows.append([f"{count:,}", name, str(roc.auc()), gain, str(roc.rejection(0.5))])
    print_table(rows)


if __name__ == "__main__":
    main()
