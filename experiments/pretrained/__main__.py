"""Train one of the taggers that ship with jaxtag, from simulated collisions. A stopped run resumes."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jaxtag
from experiments.options import on_disk, open_run, size_factor
from jaxtag.scripting import (
    Parser,
    add_worker_arguments,
    history_callback,
    run_command,
    simulate_with,
)
from jaxtag.taggers import PRETRAINED

if TYPE_CHECKING:
    from experiments.pretrained.recipes import Classes, Stage
    from jaxtag.simulation.samples import Split


def train(options: argparse.Namespace) -> None:
    from experiments.pretrained.recipes import PRETRAININGS

    plan = PRETRAININGS[options.name]
    factor = size_factor(options, sum(count for _, count in plan.stages[0].jets))
    settings = {
        "preset": {"name": options.name},
        "seed": options.seed,
        "size": factor,
        "tagger": plan.untrained.describe(),
        "stages": [[x.recipe.describe(), [n for _, n in x.jets]] for x in plan.stages],
    }
    path = options.out or f"runs/pretrained-{options.name}-seed{options.seed}"
    folder = open_run(path, "A pretrained tagger", settings)

    def requests(jets: Sequence[tuple[Classes, int]], split: Split) -> list[Any]:
        return [
            jaxtag.simulation.Request(
                replace(sample, seed=options.seed), max(round(factor * count / 2), 2), split
            )
            for classes, count in jets
            for sample in classes
        ]

    def fit(start: jaxtag.Tagger, stage: Stage, name: str, **settings: Any) -> list[jaxtag.Tagger]:
        wanted = requests(stage.jets, "train"), requests([plan.validation], "validation")
        samples = [{**x.sample.describe(), "jets": x.jets} for x in wanted[0]]
        trained = start.fit_seeds(
            *(on_disk(simulate_with(options, x), folder.path, plan.classes) for x in wanted),
            recipe=stage.recipe,
            balance=False,  # as the published taggers
            callback=history_callback(options, folder.path / f"{name}.tagger"),
            **settings,
        )
        return [x.with_provenance(samples=samples) for x in trained]

    tagger = plan.untrained
    for number, stage in enumerate(plan.stages, start=1):
        name = f"stage-{number}"
        (tagger,) = folder.taggers(name, [options.seed], partial(fit, tagger, stage, name))
    # The keys of a million jets would crowd those of a user's own out of a fine-tuned tagger's record.
    replace(tagger, seen_jets=None).save(result := folder.path / f"{options.name}.tagger")
    auc = jaxtag.metrics.Estimate.from_numbers(tagger.provenance, "validation_auc")
    print(f"Wrote {result}. Its AUC on the validation jets is {auc}")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m experiments.pretrained", description=__doc__)
    add = parser.add_argument
    add("name", choices=PRETRAINED)
    add("--seed", type=int, default=1, metavar="N", help="default: that of the shipped taggers, 1")
    add("--jets", type=int, metavar="N", help="of the first stage; all other numbers follow it")
    add("--out", type=Path, metavar="DIR", help="default: runs/pretrained-NAME-seedN")
    add_worker_arguments(parser)
    parser.set_defaults(tensorboard=None)
    return run_command(partial(train, parser.parse_args(arguments)))


if __name__ == "__main__":
    sys.exit(main())
