"""Compute substructure observables, with one row per jet in the order of the files."""

import argparse
from pathlib import Path
from typing import Any

from jaxtag.cli.output import add_output_argument
from jaxtag.cli.per_jet import write_table
from jaxtag.cli.reading import FILES, add_column_arguments, add_format_arguments
from jaxtag.scripting import import_named


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", **FILES)
    parser.add_argument("--radius", type=float, required=True, metavar="R", help="the jets' radius")
    parser.add_argument(
        "--features",
        nargs="+",
        metavar="NAME",
        help="default: masses, τ1 to τ4, HEPTopTagger2 and shapes; your own function of one jet is MODULE:NAME",
    )
    add_output_argument(parser, "table.npz|.h5|.csv|.parquet")
    add_format_arguments(parser)
    add_column_arguments(parser)


def run(options: argparse.Namespace) -> None:
    from jaxtag.data.plausibility import ROWS_TO_JUDGE, remark_on_radius
    from jaxtag.substructure.table import default_features, features

    names = [
        import_named(name) for text in options.features or [] for name in text.split(",") if name
    ]
    judged: set[Path] = set()

    def compute(file: Any, jets: Any) -> dict[str, Any]:
        table = features(jets, names or default_features(jets), radius=options.radius)
        if file.path not in judged:
            judged.add(file.path)
            if remark := remark_on_radius(jets[:ROWS_TO_JUDGE], options.radius):
                print(f"{file.path}: {remark}")
        return table

    write_table(options, compute)
