"""Do the larger batches of a GPU or a TPU cost accuracy? On the top reference's copy, with any device."""

import argparse
from unittest.mock import patch

import jaxtag
from jaxtag.scripting import add_worker_arguments, print_table
from jaxtag.simulation import Sample
from validation.simulated import labelled_jets

TRAINING_JETS, VALIDATION_JETS = 54_000, 20_000
MODELS = ("convnet", "pfn", "gru", "transformer", "subjet_net")


def recipe_on(platform: str, model: str) -> jaxtag.training.Recipe:
    with patch("jaxtag.devices.platform", lambda: platform):
        return jaxtag.default_recipe(model, TRAINING_JETS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--seed", default=2, type=int)
    add_worker_arguments(parser)
    options = parser.parse_args()
    jaxtag.devices.cache_compilations()

    samples = [Sample(f"{name}-reference", seed=options.seed) for name in ("qcd", "top")]
    train = labelled_jets(options, samples, TRAINING_JETS // 2, "train")
    validation = labelled_jets(options, samples, VALIDATION_JETS // 2, "validation")
    rows = [["Tagger", "Batches", "AUC with a CPU's recipe", "Gain with an accelerator's"]]
    for name in options.models:
        start = jaxtag.default_tagger(name, train.jets)
        recipes = [recipe_on(platform, name) for platform in ("cpu", "gpu")]
        taggers = [start.fit(train, validation, recipe=x, seed=options.seed) for x in recipes]
        usual, larger = (validation.roc(x.score(validation.jets)) for x in taggers)
        batches = " and ".join(str(x.batch_size) for x in recipes)
        rows.append([name, batches, str(usual.auc()), str(larger.auc_minus(usual))])
    print_table(rows)


if __name__ == "__main__":
    main()
