"""The options that the experiments have in common, and what their runs share."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jaxtag
from jaxtag.scripting import (
    MOST_SEEDS,
    Parser,
    add_recipe_arguments,
    add_worker_arguments,
    build_named,
    name_or_own,
    print_table,
)

PRESETS = ("quick", "standard", "paper")
FEWEST_JETS = 100


def make_parser(name: str, description: str | None, *, jets_help: str, pt_help: str = "") -> Parser:
    parser = Parser(prog=f"python -m experiments.{name}", description=description)
    add = parser.add_argument
    if pt_help:
        add("--pt", required=True, metavar="LOW-HIGH", help=pt_help)
    add("--preset", choices=PRESETS, default="quick", help="default: %(default)s")
    add(
        "--seed",
        type=int,
        default=0,
        metavar="N",
        help="of simulation and training (default: %(default)s)",
    )
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help=f"default: runs/{name}-{'PT' if pt_help else 'SET'}-PRESET-seedN",
    )
    add("--jets", type=int, metavar="N", help=f"{jets_help}, in place of the preset's")
    add_recipe_arguments(parser, "in place of the preset's")
    add_worker_arguments(parser)
    return parser


def add_paper_arguments(parser: Parser, example: str) -> None:
    """For trying a paper's slow recipe: on fewer jets, and on some of the taggers."""
    parser.add_argument(
        "--sizes", choices=PRESETS, help="take the numbers of jets from another preset"
    )
    parser.add_argument(
        "--only",
        nargs="+",
        action="extend",
        default=[],
        metavar="TAGGER",
        help=f"train just these, such as {example}; others can be added to the run later",
    )


def chosen_taggers(names: Sequence[str], only: Sequence[str], folder: Path) -> list[str]:
    """Of a run's taggers, those that ``--only`` names and those that the folder has already."""
    if unknown := [name for name in only if name not in names]:
        raise jaxtag.JaxtagError(
            f"this run has no tagger {unknown[0]}: for --only, choose from {', '.join(names)}"
        )
    return [x for x in names if not only or x in only or (folder / f"{x}.tagger").exists()]


def model_name(text: str) -> str:
    """What a run calls a model: its own name, or the NAME of a user's MODULE:NAME."""
    return text.rpartition(":")[2]


def add_models_argument(parser: Parser, names: Sequence[str], remark: str) -> None:
    parser.add_argument(
        "--models",
        nargs="+",
        action="extend",
        default=[],
        type=name_or_own(names),
        metavar="NAME",
        help=f"any of {', '.join(names)}, or your own as MODULE:NAME{remark}",
    )


def added_tagger(
    text: str,
    typical: jaxtag.taggers.Typical,
    mirror: str = "both",
    particle_inputs: Sequence[str] = (),
) -> jaxtag.Tagger:
    """A named model, or a user's network or whole tagger.

    The labels of both papers are blind to charge, so both mirrors serve them.
    """
    model = build_named(text)
    if isinstance(model, jaxtag.Tagger):
        return model
    return jaxtag.taggers.tagger_for(model, typical, mirror, particle_inputs=particle_inputs)


def require_distinct_names(texts: Sequence[str], taken: Sequence[str]) -> None:
    names = [*taken, *(model_name(x) for x in dict.fromkeys(texts) if ":" in x)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise jaxtag.JaxtagError(f"two models are named {repeated[0]}: give yours another name")


def size_factor(options: argparse.Namespace, preset_jets: int) -> float:
    """What ``--jets`` multiplies all of a preset's sizes by."""
    if options.jets is None:
        return 1
    if options.jets < FEWEST_JETS:
        raise jaxtag.JaxtagError(f"--jets must be at least {FEWEST_JETS}, not {options.jets}")
    return float(options.jets / preset_jets)


def default_folder(experiment: str, pt: str, options: argparse.Namespace) -> Path:
    sizes = [options.sizes] if options.sizes not in (None, options.preset) else []
    return Path("runs", "-".join([experiment, pt, options.preset, *sizes, f"seed{options.seed}"]))


def open_run(path: Path | str, title: str, settings: dict[str, Any]) -> jaxtag.evaluation.RunFolder:
    jaxtag.devices.prepare_command()
    folder = jaxtag.evaluation.RunFolder(path, settings)
    print(
        f"{title}, {settings['preset']['name']} preset, on {jaxtag.devices.describe_device()}",
        flush=True,
    )
    if folder.resumed:
        print(f"Keeping what is finished in {folder.path}", flush=True)
    return folder


def departures_section(
    preset: str, ours: dict[str, str], paper: dict[str, str], note: str
) -> jaxtag.evaluation.Section:
    """A run's settings beside the paper's, with those that differ named."""
    rows = [[name, ours.get(name, "none"), paper.get(name, "none")] for name in ours | paper]
    departures = "; ".join(name for name, here, there in rows if here != there)
    verdict = (
        f"This run departs from the paper in: {departures}."
        if departures
        else "This run has the paper's sizes and recipes."
    )
    return jaxtag.evaluation.Section(
        "This run and the paper",
        [verdict, note],
        [["Setting", f"This run ({preset})", "Paper"], *rows],
    )


def add_seeds_section(
    folder: jaxtag.evaluation.RunFolder,
    seeds: int,
    build: Callable[[], jaxtag.evaluation.Section],
    added: Sequence[str] = (),
) -> dict[str, Any]:
    """The section for the most seeds that the run has had, if more than one; and its part of ``metrics.json``."""
    most = max(
        count
        for count in range(1, MOST_SEEDS + 1)
        if count == seeds or folder.is_current(f"seeds-{count}")
    )
    if most == 1:
        return {}
    section = folder.section(f"seeds-{most}", build, added if most == seeds else ())
    print_table(section["table"])
    return {"seeds": section["numbers"]}


def on_disk(
    tables: list[jaxtag.data.JetTable],
    folder: Path,
    classes: Sequence[str],
    particle_inputs: Sequence[str] = (),
) -> jaxtag.Labelled:
    """The tables' jets, which might not fit in memory once padded. The list is emptied as they are written."""
    import numpy as np

    spool = jaxtag.data.Spool(folder, particle_inputs)
    labels = np.concatenate([table.columns["label"] for table in tables])
    while tables:
        spool.append(tables.pop(0))
    return jaxtag.Labelled(spool, labels, classes=tuple(classes))
