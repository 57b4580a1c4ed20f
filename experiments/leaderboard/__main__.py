"""Train taggers on one of the field's benchmark sets, or on our simulated copy of it, and rank them."""

# jaxtag's parts load when first named, so help and mistakes in the options are answered at once.
from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import jaxtag
from experiments.leaderboard.sets import SETS, BenchmarkSet
from experiments.leaderboard.sources import Copy, Files
from experiments.options import (
    add_models_argument,
    add_seeds_section,
    added_tagger,
    make_parser,
    model_name,
    open_run,
    require_distinct_names,
)
from jaxtag.scripting import (
    chosen_recipe,
    history_callback,
    print_table,
    run_command,
    training_seeds,
)
from jaxtag.taggers import MODELS

DEFAULT_MODELS = ("subjet_net", "pfn")
WITHOUT_TRACKS = ("bdt", "convnet", "wide_convnet", "efn")  # they have no place for d0 and dz
TYPICAL_PT = 600.0  # in GeV, near enough for all three sets


@dataclass
class Run:
    benchmark: BenchmarkSet
    source: Copy | Files
    folder: jaxtag.evaluation.RunFolder
    options: argparse.Namespace

    @cached_property
    def data(self) -> dict[str, jaxtag.Labelled]:
        return self.source.load(self.folder.path)

    def train(self, name: str, tagger: jaxtag.Tagger) -> list[jaxtag.Tagger]:
        """The folder's taggers of this name, one per seed. Any that it lacks are trained."""
        options = self.options

        def fit(**settings: Any) -> list[jaxtag.Tagger]:
            train = self.data["train"]
            return tagger.with_provenance(**self.source.describe()).fit_seeds(
                train,
                self.data["validation"],
                recipe=chosen_recipe(options, jaxtag.default_recipe(tagger.model, len(train.jets))),
                balance=False,  # as the published taggers
                callback=history_callback(options, self.folder.path / f"{name}.tagger"),
                **settings,
            )

        return self.folder.taggers(name, training_seeds(options), fit, tagger)


def untrained_tagger(text: str, benchmark: BenchmarkSet) -> jaxtag.Tagger:
    """A named model or a user's network, on all that the set's published taggers read; or a user's whole tagger."""
    typical = jaxtag.taggers.Typical(TYPICAL_PT, benchmark.radius, types=benchmark.types)
    tracks = [] if text in WITHOUT_TRACKS else list(dict(benchmark.tracks))
    return added_tagger(text, typical, benchmark.mirror, tracks)


def run_experiment(options: argparse.Namespace) -> None:
    from experiments.leaderboard import report

    benchmark = SETS[options.set]
    source = Files(benchmark, options) if options.files else Copy(benchmark, options)
    require_distinct_names(options.models, [*MODELS, "label"])
    chosen_recipe(options, jaxtag.training.Recipe())
    origin = "files" if options.files else options.preset
    settings = {
        "set": options.set,
        "seed": options.seed,
        "preset": {"name": origin},
        "recipe": {x: str(getattr(options, x)) for x in jaxtag.scripting.RECIPE_OPTIONS},
        **source.describe(),
    }
    title = benchmark.title + " (a simulated copy)" * (not options.files)
    path = options.out or f"runs/leaderboard-{options.set}-{origin}-seed{options.seed}"
    chosen = {model_name(x): untrained_tagger(x, benchmark) for x in options.models}
    folder = open_run(path, title, settings)
    run = Run(benchmark, source, folder, options)

    # Named models that the folder already has stay in the report.
    earlier = [x for x in MODELS if (folder.path / f"{x}.tagger").exists()]
    names = earlier if options.models else [*earlier, *DEFAULT_MODELS]
    untrained = {name: untrained_tagger(name, benchmark) for name in names} | chosen
    repeats = {name: run.train(name, tagger) for name, tagger in untrained.items()}
    taggers = {name: trained[0] for name, trained in repeats.items()}

    @cache
    def scores() -> dict[str, Any]:
        test = run.data["test"]
        found = {name: tagger.score(test.jets) for name, tagger in taggers.items()}
        columns = {"label": test.labels}
        for name, tagger in taggers.items():
            columns |= tagger.score_columns(found[name], name)
        jaxtag.data.write_columns(folder.path / "scores.npz", columns)
        return found

    def leaderboard() -> jaxtag.evaluation.Section:
        remarks = source.remarks({split: len(x.jets) for split, x in run.data.items()})
        blind = [name for name, tagger in taggers.items() if not tagger.inputs.particle_inputs]
        if benchmark.tracks and blind:
            remarks.append(f"These taggers do not read d0 and dz: {', '.join(blind)}.")
        return report.leaderboard_section(taggers, scores(), run.data["test"], remarks)

    results = folder.section("leaderboard", leaderboard, list(taggers))
    print_table(results["table"])
    if source.is_public:
        print_table(
            folder.section("published", partial(report.published_section, benchmark))["table"]
        )
    curves = folder.section(
        "performance",
        lambda: report.curves_section(scores(), run.data["test"], title),
        list(taggers),
    )
    spread = add_seeds_section(
        folder,
        options.seeds,
        lambda: report.spread_section(repeats, run.data["test"]),
        list(taggers),
    )
    folder.section("training", partial(jaxtag.evaluation.training_section, taggers), list(taggers))
    numbers = {name: curves["numbers"][name] | x for name, x in results["numbers"].items()}
    metrics = {"set": options.set, "is_copy": not options.files, "taggers": numbers, **spread}
    print(results["text"][0])
    print(f"Report: {folder.write_report(title, metrics)}")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = make_parser(
        "leaderboard", __doc__, jets_help="simulated jets over all classes and splits"
    )
    parser.add_argument("set", choices=SETS)
    remark = f" (default: {' and '.join(DEFAULT_MODELS)}); they can be added to a finished run"
    add_models_argument(parser, MODELS, remark)
    parser.add_argument(
        "--files",
        nargs=3,
        metavar=("TRAIN", "VALIDATION", "TEST"),
        help="the public set's splits in place of our copy; each is a file, a folder, or quoted patterns with commas",
    )
    return run_command(partial(run_experiment, parser.parse_args(arguments)))


if __name__ == "__main__":
    sys.exit(main())
