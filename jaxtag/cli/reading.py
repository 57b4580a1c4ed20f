"""The options of the commands that read jet files."""

import argparse
import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxtag.data.options import CLUSTER_MIN_PT

if TYPE_CHECKING:
    from jaxtag.data import Reader, ReadOptions

FILES: dict[str, Any] = {"type": Path, "metavar": "FILE", "default": []}
FORMATS = (
    "jaxtag, plain arrays, Delphes, CMS's PFNano, ATLAS's HDF5, EDM4hep, HepMC, and the public sets. "
    "A FILE can also be a folder, or a pattern in quotes"
)


def add_format_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "reading", f"Formats are known by their contents: {FORMATS}."
    ).add_argument
    add(
        "--collection",
        metavar="NAME",
        help="which jets to read, such as FatJet or Jet; or a tree or table",
    )
    add(
        "--columns",
        nargs="+",
        action="extend",
        default=[],
        type=_pair,
        metavar="OURS=THEIRS",
        help="other names, such as pt=clus_pt label=is_top; or a last axis, as in px,py,pz,energy=X",
    )
    add(
        "--ignore",
        nargs="+",
        action="extend",
        default=[],
        metavar="COLUMN",
        help="any of label, weight, event, pid, charge, mask, puppi_weight and extra columns",
    )
    add(
        "--mev",
        action="store_true",
        help="momenta are in MeV, in any file that is not plainly in GeV",
    )
    add("--cluster", type=float, metavar="R", help="find anti-kT jets in files of whole events")
    add(
        "--cluster-min-pt",
        type=float,
        default=CLUSTER_MIN_PT,
        metavar="GEV",
        help="the lowest pT of those jets (default: %(default)g)",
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
    add(
        "--class",
        dest="classes",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "FILE"),
        help="a class, and the files whose jets are all of it; once for each class",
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


def read_options(options: argparse.Namespace, **extras: Any) -> "ReadOptions":
    from jaxtag.data import ReadOptions

    layout = ReadOptions(
        options.collection,
        dict(options.columns),
        options.mev,
        ignore=options.ignore,
        any_jets=options.any_jets,
        cluster=options.cluster,
        cluster_min_pt=options.cluster_min_pt,
        **extras,
    )
    if "min_pt" not in options:  # the command passes labels on, and does not use them
        return replace(layout, check_labels=False)
    cuts = {name: getattr(options, name) for name in ("min_pt", "max_pt", "max_eta")}
    return replace(layout, signal=options.signal_class, background=options.background_class, **cuts)


def read_options_for(options: argparse.Namespace, *inputs: Any, tables: bool) -> "ReadOptions":
    columns: dict[str, Any] = {
        kind: tuple(dict.fromkeys(name for x in inputs for name in getattr(x, kind, ())))
        for kind in ("particle_inputs", "jet_inputs")
    }
    return read_options(options, **columns, tables=tables)


def make_reader(options: argparse.Namespace, *inputs: Any, tables: bool = False) -> "Reader":
    """It reads the extra columns that any of the ``inputs`` name."""
    from jaxtag._utils.progress import progress_bar
    from jaxtag.data import Reader

    signal, background = (getattr(options, side, []) for side in ("signal", "background"))
    classes: dict[str, list[str]] = {}
    for name, *files in getattr(options, "classes", []):
        classes.setdefault(name, []).extend(files)
    reading = read_options_for(options, *inputs, tables=tables)
    return Reader(options.files, signal, background, reading, progress_bar, classes)


def add_column_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "extra columns", "By the files' own names, which jaxtag info lists."
    ).add_argument
    for kind, example in ("particle", "d0 dz"), ("jet", "n_sv"):
        add(
            f"--{kind}-inputs",
            nargs="+",
            action=_Names,
            default=[],
            metavar="COLUMN",
            help=f"columns with a value for each {kind}, such as {example}",
        )


class _Names(argparse.Action):
    """Extends a list by names that spaces or commas separate, each once."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        names = (name.strip() for text in values for name in text.split(","))
        setattr(
            namespace,
            self.dest,
            list(dict.fromkeys([*getattr(namespace, self.dest), *filter(None, names)])),
        )
