"""The options of the commands that read jet files."""

import argparse
import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxtag.data import Reader, ReadOptions

FILES: dict[str, Any] = {"type": Path, "metavar": "FILE", "default": []}
FORMATS = (
    "jaxtag, plain arrays, top tagging reference, EnergyFlow, JetClass, weaver Parquet or Delphes"
)


def add_format_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "reading", f"Formats are known by their contents: {FORMATS}."
    ).add_argument
    add(
        "--collection",
        metavar="NAME",
        help="a Delphes jet branch (default: Jet), or a tree or table",
    )
    add(
        "--columns",
        nargs="+",
        action="extend",
        default=[],
        type=_pair,
        metavar="OURS=THEIRS",
        help="other names, such as pt=clus_pt label=is_top",
    )
    add(
        "--ignore",
        nargs="+",
        action="extend",
        default=[],
        metavar="COLUMN",
        help="any of label, weight, event, pid, charge and mask",
    )
    add(
        "--mev",
        action="store_true",
        help="momenta are in MeV, in any file that is not plainly in GeV",
    )
    add(
        "--any-jets",
        action="store_true",
        help="take rows that do not look like jets, or like those that a tagger was trained on",
    )


def add_selection_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("labels and selection").add_argument
    add("--signal", nargs="+", action="extend", **FILES, help="files whose jets are all signal")
    add(
        "--background",
        nargs="+",
        action="extend",
        **FILES,
        help="files whose jets are all background",
    )
    for side in ("signal", "background"):
        add(
            f"--{side}-class",
            nargs="+",
            action="extend",
            default=[],
            metavar="CLASS",
            help="of a multiclass file: names, numbers or ranges (default: all the rest)",
        )
    add(
        "--min-pt",
        type=float,
        default=0.0,
        metavar="GEV",
        help="of the sum of a jet's constituents",
    )
    add("--max-pt", type=float, default=math.inf, metavar="GEV")
    add("--max-eta", type=float, default=math.inf, metavar="X", help="the largest |η|")


def _pair(text: str) -> tuple[str, str]:
    ours, _, theirs = text.partition("=")
    if not theirs:
        raise argparse.ArgumentTypeError(f"{text!r} is not OURS=THEIRS, such as pt=clus_pt")
    return ours.strip(), theirs.strip()


def read_options(options: argparse.Namespace) -> "ReadOptions":
    from jaxtag.data import ReadOptions

    layout = ReadOptions(
        options.collection,
        dict(options.columns),
        options.mev,
        ignore=options.ignore,
        any_jets=options.any_jets,
    )
    if "min_pt" not in options:  # the command passes labels on, and does not use them
        return replace(layout, check_labels=False)
    cuts = {name: getattr(options, name) for name in ("min_pt", "max_pt", "max_eta")}
    return replace(layout, signal=options.signal_class, background=options.background_class, **cuts)


def make_reader(options: argparse.Namespace) -> "Reader":
    from jaxtag._utils.progress import progress_bar
    from jaxtag.data import Reader

    signal, background = (getattr(options, side, []) for side in ("signal", "background"))
    return Reader(options.files, signal, background, read_options(options), progress_bar)
