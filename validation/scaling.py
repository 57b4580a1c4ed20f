"""How does the subjet network's loss fall with its size, and with more jets? Train a grid, and fit its slope.

It trains on the broad samples of ``pretrained:top``, and measures on the validation jets of our copy of the top set.
"""

import argparse
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import linregress

import jaxtag
from experiments.pretrained.recipes import BROAD_TOP, PRETRAININGS, Classes
from jaxtag.scripting import add_worker_arguments, print_table
from jaxtag.simulation.samples import Split
from validation.simulated import labelled_jets

SIZES = ((24, 1), (48, 1), (64, 2))  # the width, and the number of blocks


class Run(NamedTuple):
    size: tuple[int, int]
    parameters: int
    jets: int
    seconds: float
    loss: float


def report_slopes(runs: list[Run]) -> None:
    """So few trainings cannot fix a power law's floor and exponent, but they do fix the slope."""
    for size in SIZES:
        jets, losses = np.array([(x.jets, x.loss) for x in runs if x.size == size]).T
        line = linregress(np.log2(jets) / 2, losses)
        print(
            f"{size}: the loss changes by {line.slope:.4f} ± {line.stderr:.4f} for each factor of four in jets"
        )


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
        return labelled_jets(
            options, [replace(x, seed=options.seed) for x in samples], count // 2, split
        )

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
        report_slopes(runs)


if __name__ == "__main__":
    main()
