"""Quark/gluon tagging with weak supervision (Lee et al.): learn from Z+jet against dijet events."""

# jaxtag's parts load when first named, so help and mistakes in the options are answered at once.
from __future__ import annotations

import argparse
import json
import sys
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jaxtag
from experiments.cwola.presets import MODELS, Preset, choose_preset
from experiments.options import (
    add_paper_arguments,
    add_seeds_section,
    chosen_taggers,
    default_folder,
    make_parser,
    open_run,
)
from jaxtag.scripting import add_negative_weights_argument, name_or_own, print_table, run_command
from jaxtag.simulation import QUARK_GLUON_BINS, PtWindow, QuarkGluonSample


def run_bin(
    samples: dict[str, QuarkGluonSample], preset: Preset, path: Path, options: argparse.Namespace
) -> dict[str, Any]:
    """The whole paper in one bin of pT. Returns what ``metrics.json`` holds."""
    from experiments.cwola import results as cwola_results
    from experiments.cwola import samples as cwola_samples
    from experiments.cwola.run import CHANNELS, Run, tagger_names
    from experiments.cwola.topics import topics_section

    names = chosen_taggers(tagger_names(preset), options.only, path)
    if "bdt" in preset.taggers:
        preset.taggers["bdt"].model.require_library()  # before the simulation
    title = f"Quarks and gluons at {samples['zjet'].pt} GeV"
    settings = _settings(preset, options) | {
        "samples": [sample.describe() for sample in samples.values()]
    }
    folder = open_run(path, title, settings)
    run = Run(samples, preset, folder, options, names)

    results = folder.section("performance", partial(cwola_results.performance_section, run), names)
    spread = add_seeds_section(
        folder,
        options.seeds,
        lambda: jaxtag.evaluation.seeds_section(
            run.repeats, {x: run.data(x, "test") for x in CHANNELS}
        ),
        names,
    )
    sections = {
        "fractions": cwola_samples.fractions_section,
        "features": cwola_samples.features_section,
        "responses": cwola_results.responses_section,
        "kinematics": cwola_samples.kinematics_section,
        "mixture_roc": cwola_results.mixture_roc_section,
        "topics": topics_section,
    }
    studies = {
        name: folder.section(name, partial(build, run), names)["numbers"]
        for name, build in sections.items()
    }
    folder.section(
        "training",
        lambda: jaxtag.evaluation.training_section(
            run.taggers, curves=options.only or [f"{x}_weak" for x in preset.recipes]
        ),
        names,
    )
    folder.section("setup", run.setup_section, names)

    metrics = {"taggers": results["numbers"], "studies": studies, **spread}
    print_table([row[:5] for row in results["table"]])
    print(f"Report: {folder.write_report(title, metrics)}")
    return metrics


def run_experiment(options: argparse.Namespace) -> None:
    every_bin = options.pt.strip().lower() == "all"
    windows, files = (
        list(QUARK_GLUON_BINS) if every_bin else [PtWindow.parse(options.pt)],
        dict(options.lhe),
    )
    if every_bin and files:
        raise jaxtag.JaxtagError("a Les Houches file is for one bin of pT: name it with --pt")
    bins = {
        str(window): {
            x: QuarkGluonSample(x, window, options.seed, lhe=files.get(x))
            for x in QuarkGluonSample.processes
        }
        for window in windows
    }
    preset, name = choose_preset(options, windows[0]), "all" if every_bin else str(windows[0])
    path = (options.out or default_folder("cwola", name, options)).expanduser()
    if not every_bin:
        run_bin(bins[name], preset, path, options)
        return

    from experiments.cwola.results import against_pt_section

    title = "Quarks and gluons against pT"
    folder = open_run(path, title, _settings(preset, options) | {"samples": list(bins)})
    metrics = {
        name: run_bin(
            samples, choose_preset(options, samples["zjet"].pt), folder.path / name, options
        )
        for name, samples in bins.items()
    }
    # It is drawn again whenever a bin's figures have changed.
    digest = f"{zlib.crc32(json.dumps(metrics).encode()):08x}"
    folder.section("against_pt", partial(against_pt_section, metrics), added=[digest])
    folder.section("setup", preset.section)
    print(f"Report: {folder.write_report(title, {'bins': metrics})}")


def _settings(preset: Preset, options: argparse.Namespace) -> dict[str, Any]:
    return {
        "seed": options.seed,
        "preset": preset.describe(),
        "models": list(preset.taggers),
        "negative_weights": options.negative_weights,
    }


def _sample_and_file(text: str) -> tuple[str, Path]:
    sample, _, path = text.partition("=")
    if sample not in QuarkGluonSample.processes or not path:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not SAMPLE=FILE, with a sample from {', '.join(QuarkGluonSample.processes)}"
        )
    return sample, Path(path)


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = make_parser(
        "cwola",
        __doc__,
        pt_help=f"the partons' pT in GeV: {', '.join(map(str, QUARK_GLUON_BINS))}, or all",
        jets_help="training jets of each mixture, with the other sizes in proportion",
    )
    parser.add_argument(
        "--models",
        nargs="+",
        action="extend",
        type=name_or_own(MODELS),
        metavar="NAME",
        help=f"any of {', '.join(MODELS)}, or your own as MODULE:NAME "
        "(default: bdt, fcn and gru, and in the standard preset the transformer)",
    )
    parser.add_argument(
        "--lhe",
        nargs="+",
        action="extend",
        default=[],
        type=_sample_and_file,
        metavar="SAMPLE=FILE",
        help="a Les Houches file as a sample's hard process, such as dijet=events.lhe.gz",
    )
    add_paper_arguments(parser, "fcn_weak")
    add_negative_weights_argument(parser)
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(partial(run_experiment, parse(arguments)))


if __name__ == "__main__":
    sys.exit(main())
