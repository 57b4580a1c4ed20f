"""DeepTop (arXiv:1701.08784): a ConvNet on jet images against QCD-based top taggers."""

# jaxtag's parts load when first named, so help and mistakes in the options are answered at once.
from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import jaxtag
from experiments.deeptop_presets import PRESETS, Preset, choose_preset
from jaxtag.cli.running import Parser, print_table, run_command
from jaxtag.progress import progress_bar
from jaxtag.simulation import SPLITS, PtWindow, Sample

RADIUS = 1.5
SOFTDROP_INPUTS = ("m_sd", "m", "tau2", "tau3", "tau2_sd", "tau3_sd")
HEPTOPTAGGER_INPUTS = ("htt_open_m_rec", "htt_open_f_rec", "htt_open_r_opt_diff")
CLASSES = ("top", "QCD")


def simulate(samples: list[Sample], preset: Preset, workers: int | None) -> list[jaxtag.Labelled]:
    """Section 2.1: top and QCD fat jets, for training, validation and test."""
    requests = [
        jaxtag.simulation.Request(sample, preset.jets[split], split)
        for split in SPLITS
        for sample in samples
    ]
    with progress_bar("Simulating") as report:
        tables = jaxtag.simulation.simulate(requests, workers=workers, report=report)
    splits = (
        jaxtag.data.JetTable.concatenate(tables[i : i + 2], {}) for i in range(0, len(tables), 2)
    )
    return [jaxtag.Labelled(table.to_jets(), table.columns["label"]) for table in splits]


def untrained_taggers(preset: Preset) -> dict[str, jaxtag.Tagger]:
    """Section 2.2: the network, on both kinds of image. Section 3: the QCD-based BDTs."""
    images, features = jaxtag.inputs.ImageInputs, jaxtag.inputs.FeatureInputs
    network, bdt = jaxtag.models.ConvNet(), jaxtag.bdt.GradientBoosting()
    return {
        "deeptop_minimal": jaxtag.Tagger(images("minimal", preset.image_scale), network),
        "deeptop_full": jaxtag.Tagger(images("full", preset.image_scale), network),
        "softdrop_bdt": jaxtag.Tagger(features(SOFTDROP_INPUTS, RADIUS), bdt),
        "mother_of_taggers": jaxtag.Tagger(
            features(SOFTDROP_INPUTS + HEPTOPTAGGER_INPUTS, RADIUS), bdt
        ),
    }


def images_section(data: jaxtag.Labelled) -> jaxtag.report.Section:
    """Figure 1: the average of 10,000 images of each class."""
    means: dict[str, Any] = {}
    for mode in ("minimal", "full"):
        for name, label in zip(CLASSES, (1, 0), strict=True):
            jets = data.of_class(label)[:10_000]
            means[f"{name}, {mode} preprocessing"] = jaxtag.images.preprocess(jets, mode).mean(
                axis=0
            )
    caption = f"Each is the mean of {len(jets):,} training jets."
    figure = jaxtag.report.figures.average_images(means)
    return jaxtag.report.Section("Jet images", figures={"average_images": (figure, caption)})


def run(options: argparse.Namespace) -> None:
    window, seed = PtWindow.parse(options.pt), options.seed
    samples = [Sample(process, window, seed) for process in ("top", "qcd")]
    preset = choose_preset(options, window)
    taggers = untrained_taggers(preset)
    settings = {
        "seed": seed,
        "preset": asdict(preset),
        "samples": [sample.describe() for sample in samples],
        "taggers": {name: tagger.describe() for name, tagger in taggers.items()},
    }
    jaxtag.devices.cache_compilations()
    folder = jaxtag.report.RunFolder(
        options.out or f"runs/deeptop-{window}-{preset.name}-seed{seed}", settings
    )
    print(
        f"DeepTop at {window} GeV, {preset.name} preset, on {jaxtag.devices.describe_device()}",
        flush=True,
    )
    if folder.resumed:
        print(f"Keeping what is finished in {folder.path}", flush=True)

    train, validation, test = simulate(samples, preset, options.workers)

    for name, tagger in taggers.items():
        fit = partial(
            tagger.with_provenance(samples=settings["samples"]).fit,
            train,
            validation,
            recipe=preset.recipe,
            seed=seed,
        )
        taggers[name] = folder.tagger(name, fit)

    def performance() -> jaxtag.report.Section:
        scores = {name: tagger.score(test.jets) for name, tagger in taggers.items()}
        jaxtag.data.write_columns(folder.path / "scores.npz", {"label": test.labels, **scores})
        subject = f"Top against QCD jets, $p_T$ = {window.low:g}–{window.high:g} GeV"
        return jaxtag.report.performance_section(
            scores, test.labels, classes=CLASSES, subject=subject
        )

    results = folder.section("performance", performance)
    folder.section("images", partial(images_section, train))
    folder.section("training", partial(jaxtag.report.training_section, taggers))
    folder.section("setup", preset.section)
    report = folder.write_report(
        f"DeepTop at {window} GeV", {"taggers": results["numbers"], "studies": {}}
    )
    print_table(results["table"])
    print(f"Report: {report}")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m experiments.deeptop", description=__doc__)
    add = parser.add_argument
    add(
        "--pt",
        required=True,
        metavar="LOW-HIGH",
        help="the fat jets' pT window in GeV; the paper's is 350-450",
    )
    add("--preset", choices=PRESETS, default="quick", help="default: %(default)s")
    add(
        "--seed",
        type=int,
        default=0,
        metavar="N",
        help="of simulation and training (default: %(default)s)",
    )
    add("--out", type=Path, metavar="DIR", help="default: runs/deeptop-PT-PRESET-seedN")
    add(
        "--jets",
        type=int,
        metavar="N",
        help="jets per class over all splits, in place of the preset's",
    )
    add("--epochs", type=int, metavar="N", help="in place of the preset's")
    add("--learning-rate", type=float, metavar="X", help="in place of the preset's")
    add("--workers", type=int, metavar="N", help="simulation processes (default: all cores)")
    return run_command(partial(run, parser.parse_args(arguments)))


if __name__ == "__main__":
    sys.exit(main())
