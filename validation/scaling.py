"""How does the subjet network's loss fall with its size, and with more jets? Train a grid, and fit power laws.

It trains on the broad samples of ``pretrained:top``, and measures on the validation jets of our copy of the top set.
"""

import argparse
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.optimize import curve_fit

import jaxtag
from experiments.pretrained.recipes import BROAD_TOP, PRETRAININGS, Classes
from jaxtag.scripting import add_worker_arguments, print_table
from jaxtag.simulation.samples import Split
from validation.simulated import labelled_jets

SIZES = ((24, 1), (48, 1), (64, 2))  # the width, and the number of blocks
UNIT = 100_000  # of parameters, and of jets


class Run(NamedTuple):
    size: tuple[int, int]
    parameters: int
    jets: int
    seconds: float
    loss: float


def power_laws(
    sizes: Float[np.ndarray, "2 runs"], floor: float, a: float, alpha: float, b: float, beta: float
) -> Float[np.ndarray, " runs"]:
    parameters, jets = sizes / UNIT
    return floor + a * parameters**-alpha + b * jets**-beta


def report_fit(runs: list[Run]) -> None:
    sizes, losses = np.array([[x.parameters, x.jets] for x in runs]).T, [x.loss for x in runs]
    start = (min(losses), 0.002, 0.5, 0.01, 0.5)
    best, covariance = curve_fit(power_laws, sizes, losses, start, bounds=(0, 3))
    print(f"loss = floor + a (parameters / {UNIT:,})^-alpha + b (jets / {UNIT:,})^-beta, with")
    names = ("floor", "a", "alpha", "b", "beta")
    for name, value, variance in zip(names, best, covariance.diagonal(), strict=True):
        print(f"  {name} = {value:.4f} ± {variance**0.5:.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--jets", nargs="+", type=int, default=[12_500, 50_000, 200_000], help="to train on")
    add("--epochs", type=int, default=2)
    add("--seed", type=int, default=1)
    add_worker_arguments(parser)
    options = parser.parse_args()
    jaxtag.devices.cache_compilations()

    def jets(samples: Classes, count: int, split: Split) -> jaxtag.Labelled:
        seeded = [replace(x, seed=options.seed) for x in samples]
        return labelled_jets(options, seeded, count // 2, split)

    plan, runs = PRETRAININGS["top"], []
    validation = jets(*plan.validation, "validation")
    for count in options.jets:
        train = jets(BROAD_TOP, count, "train")
        recipe = replace(jaxtag.default_recipe("subjet_net", count), epochs=options.epochs)
        for size in SIZES:
            start = jaxtag.Tagger(plan.untrained.inputs, jaxtag.models.SubjetNet(*size))
            history: list[jaxtag.training.Epoch] = []
            tagger = start.fit(
                train, validation, recipe=recipe, balance=False, callback=history.append
            )
            seconds, loss = tagger.provenance["seconds"], min(x.validation_loss for x in history)
            runs.append(Run(size, tagger.parameter_count(), count, seconds, loss))
    rows = [
        [str(x.size), f"{x.parameters:,}", f"{x.jets:,}", f"{x.seconds:.0f}", f"{x.loss:.4f}"]
        for x in runs
    ]
    print_table([["Width, blocks", "Parameters", "Jets", "Seconds", "Validation loss"], *rows])
    if len(options.jets) >= 3:
        report_fit(runs)


if __name__ == "__main__":
    main()
