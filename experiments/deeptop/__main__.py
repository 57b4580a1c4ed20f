"""DeepTop (arXiv:1701.08784): a ConvNet on jet images against QCD-based top taggers."""

# jaxtag's parts load when first named, so help and mistakes in the options are answered at once.
from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import jaxtag
from experiments.deeptop.presets import INCLUDED_MODELS, Preset, choose_preset
from experiments.deeptop.run import Run, typical_jets
from experiments.options import (
    add_models_argument,
    add_paper_arguments,
    add_seeds_section,
    added_tagger,
    chosen_taggers,
    default_folder,
    make_parser,
    model_name,
    open_run,
    require_distinct_names,
)
from jaxtag.scripting import print_table, run_command
from jaxtag.simulation import PtWindow, Sample
from jaxtag.studies import CLASSES, RADIUS, STUDIES, run_study
from jaxtag.taggers import MODERN_MODELS


def untrained_taggers(preset: Preset) -> dict[str, jaxtag.Tagger]:
    """Section 2.2: the network, on both kinds of image. Section 3: the QCD-based BDTs."""
    images, features = jaxtag.inputs.ImageInputs, jaxtag.inputs.FeatureInputs
    softdrop, heptoptagger = jaxtag.inputs.features.SOFTDROP, jaxtag.inputs.features.HEPTOPTAGGER
    network, bdt = jaxtag.models.ConvNet(), jaxtag.bdt.GradientBoosting()
    return {
        "deeptop_minimal": jaxtag.Tagger(images("minimal", preset.image_scale), network),
        "deeptop_full": jaxtag.Tagger(images("full", preset.image_scale), network),
        "softdrop_bdt": jaxtag.Tagger(features(softdrop, RADIUS), bdt),
        "mother_of_taggers": jaxtag.Tagger(features(softdrop + heptoptagger, RADIUS), bdt),
    }


def images_section(run: Run) -> jaxtag.evaluation.Section:
    """Figure 1: the average of 10,000 images of each class."""
    means: dict[str, Any] = {}
    for mode in ("minimal", "full"):
        for name, label in zip(CLASSES, (1, 0), strict=True):
            jets = run.data["train"].of_class(label)[:10_000]
            means[f"{name}, {mode} preprocessing"] = jaxtag.images.preprocess(jets, mode).mean(
                axis=0
            )
    caption = f"Each is the mean of {len(jets):,} training jets."
    figure = jaxtag.evaluation.figures.average_images(means)
    return jaxtag.evaluation.Section("Jet images", figures={"average_images": (figure, caption)})


def performance_section(run: Run) -> jaxtag.evaluation.Section:
    """Figure 8."""
    test, window = run.data["test"], run.samples[0].pt
    scores = {name: tagger.score(test.jets) for name, tagger in (run.taggers | run.modern).items()}
    jaxtag.data.write_columns(run.folder.path / "scores.npz", {"label": test.labels, **scores})
    subject = f"Top against QCD jets, $p_T$ = {window.low:g}–{window.high:g} GeV"
    return jaxtag.evaluation.performance_section(
        scores, test.labels, classes=CLASSES, subject=subject
    )


def train_taggers(
    run: Run, papers: dict[str, jaxtag.Tagger], own: dict[str, jaxtag.Tagger], names: list[str]
) -> dict[str, list[jaxtag.Tagger]]:
    """Each of the named taggers, with every seed."""
    repeats, seeds = {}, run.options.seeds
    for name in names:
        if name in papers:
            repeats[name] = run.train(name, papers[name], seeds=seeds)
            run.taggers[name] = repeats[name][0]
        else:
            repeats[name] = run.train_modern(own.get(name, name), name, seeds=seeds)
            run.modern[name] = repeats[name][0]
    for path in sorted(run.folder.path.glob("*.tagger")):
        if path.stem not in repeats:
            print(
                f"{path.stem} needs your code, so it is only in new figures if --models names it again"
            )
    return repeats


def run_experiment(options: argparse.Namespace) -> None:
    window, seed = PtWindow.parse(options.pt), options.seed
    samples = [Sample(process, window, seed) for process in ("top", "qcd")]
    preset = choose_preset(options, window)
    path = (options.out or default_folder("deeptop", str(window), options)).expanduser()

    taggers = untrained_taggers(preset)
    require_distinct_names(options.models, [*taggers, *MODERN_MODELS, "label"])
    own = {model_name(x): added_tagger(x, typical_jets(window)) for x in options.models if ":" in x}
    wanted = {*options.models, *INCLUDED_MODELS.get(preset.name, ())}
    modern = [x for x in MODERN_MODELS if x in wanted or (path / f"{x}.tagger").exists()]
    names = chosen_taggers([*taggers, *modern, *own], options.only, path)
    if options.study and not set(taggers) <= set(names):
        raise jaxtag.JaxtagError(
            "the studies need all four of the paper's taggers: leave out --only"
        )

    settings = {
        "seed": seed,
        "preset": preset.describe(),
        "samples": [sample.describe() for sample in samples],
        "taggers": {name: tagger.describe() for name, tagger in taggers.items()},
    }
    title = f"DeepTop at {window} GeV"
    folder = open_run(path, title, settings)
    run = Run(samples, preset, folder, options)
    repeats = train_taggers(run, taggers, own, names)

    results = folder.section("performance", partial(performance_section, run), names)
    spread = add_seeds_section(
        folder,
        options.seeds,
        lambda: jaxtag.evaluation.seeds_section(repeats, {"": run.data["test"]}),
        names,
    )
    folder.section("images", partial(images_section, run))
    folder.section(
        "training", partial(jaxtag.evaluation.training_section, run.taggers | run.modern), names
    )
    folder.section("setup", preset.section)

    def write_report() -> Any:
        studies = {
            name: folder.section(name, partial(run_study, name, run))["numbers"]
            for name in STUDIES
            if folder.has_section(name)
        }
        return folder.write_report(
            title, {"taggers": results["numbers"], "studies": studies, **spread}
        )

    report = write_report()
    for name in STUDIES:
        if {name, "all"} & set(options.study):
            section = folder.section(name, partial(run_study, name, run))
            print(f"{name}: {section['text'][0]}", flush=True)
            write_report()  # after each, so that an interrupted run's report has what is done
    print_table(results["table"])
    print(f"Report: {report}")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = make_parser(
        "deeptop",
        __doc__,
        pt_help="the fat jets' pT window in GeV; the paper's is 350-450",
        jets_help="jets per class over all splits",
    )
    parser.add_argument(
        "--study",
        nargs="+",
        action="extend",
        default=[],
        choices=[*STUDIES, "all"],
        metavar="NAME",
        help="any of %(choices)s; they can be added to a finished run",
    )
    add_models_argument(parser, MODERN_MODELS, "; they too can be added")
    add_paper_arguments(parser, "deeptop_full")
    return run_command(partial(run_experiment, parser.parse_args(arguments)))


if __name__ == "__main__":
    sys.exit(main())
