"""Rejection against training time on our copy of the top set, beside ParT and L-GATr-slim.

It needs PyTorch, weaver-core and lgatr. Our times include preprocessing, validation and compilation;
the peers' are their training steps alone.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxtag
from benchmarks.torch_peers import PEERS, train_and_score
from jaxtag.evaluation.style import colours, panels
from jaxtag.metrics import Roc
from jaxtag.scripting import add_worker_arguments, print_table
from jaxtag.simulation import Sample
from jaxtag.simulation.samples import Split
from jaxtag.taggers import Typical, tagger_for
from validation.simulated import labelled_jets

VALIDATION_JETS, EFFICIENCY = 2_000, 0.8  # at 50%, too few QCD jets pass to rank the taggers
TOP_JETS = Typical(600.0, 0.8)


class Point(NamedTuple):
    name: str
    seconds: float
    jets_seen: int
    roc: Roc


def _jets(options: argparse.Namespace, count: int, split: Split) -> jaxtag.Labelled:
    seed = options.test_seed if split == "test" else options.seed
    samples = [Sample(f"{x}-reference", seed=seed) for x in ("qcd", "top")]
    return labelled_jets(options, samples, count // 2, split)


def race(options: argparse.Namespace) -> list[Point]:
    train, validation = (
        _jets(options, options.jets, "train"),
        _jets(options, VALIDATION_JETS, "validation"),
    )
    test, points = _jets(options, options.test_jets, "test"), []
    tagger = tagger_for("subjet_net", TOP_JETS, "both")
    for epochs in options.epochs:
        jax.clear_caches()  # each training compiles for itself
        recipe = replace(jaxtag.default_recipe("subjet_net", options.jets), epochs=epochs)
        trained = tagger.fit(train, validation, recipe=recipe, balance=False, seed=options.seed)
        roc = test.roc(trained.score(test.jets))
        points.append(
            Point("subjet_net", trained.provenance["seconds"], epochs * options.jets, roc)
        )
    x, held_out = (np.array(tagger.inputs(data.jets)) for data in (train, test))
    for name in PEERS:
        for seconds in options.seconds:
            scores, seen = train_and_score(name, seconds, options.seed, x, train.labels, held_out)
            points.append(Point(name, seconds, seen, test.roc(scores)))
    return points


def figure_of(points: list[Point]) -> Any:
    figure, (ax,) = panels()
    for name, colour in colours(x.name for x in points).items():
        own = [(x.seconds, *x.roc.rejection(EFFICIENCY)) for x in points if x.name == name]
        ax.errorbar(*zip(*own, strict=True), color=colour, marker="o", label=name)
    ax.set(xlim=0, xlabel="Training time [s]")
    ax.set_ylabel(rf"Rejection $1/\epsilon_B$ at $\epsilon_S$ = {EFFICIENCY:.0%}")
    ax.legend(frameon=False, loc="lower right")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--jets", type=int, default=50_000, help="to train on")
    add("--test-jets", type=int, default=20_000)
    add("--epochs", type=int, nargs="+", default=[1, 3, 8], help="of each of our trainings")
    add("--seconds", type=float, nargs="+", default=[30, 90], help="of each of the peers'")
    add("--seed", type=int, default=1)
    add("--test-seed", type=int, default=2)
    add("--figure", type=Path, default="race.png")
    add_worker_arguments(parser)
    options = parser.parse_args()

    points = race(options)
    rows = [
        [x.name, f"{x.seconds:.0f}", f"{x.jets_seen:,}", str(x.roc.auc())]
        + [str(x.roc.rejection(efficiency)) for efficiency in (EFFICIENCY, 0.5)]
        for x in points
    ]
    print_table([["Network", "Seconds", "Jets seen", "AUC", "R80", "R50"], *rows])
    figure_of(points).savefig(options.figure, dpi=150)


if __name__ == "__main__":
    main()
