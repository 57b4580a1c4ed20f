"""Compute substructure observables, with one row per jet in the order of the files."""

import argparse
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from jaxtag._utils.errors import JaxtagError
from jaxtag.cli.per_jet import add_table_arguments, write_table
from jaxtag.cli.reading import FILES, add_column_arguments, add_format_arguments
from jaxtag.scripting import import_named

if TYPE_CHECKING:
    from jaxtag.jets import Jets


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", **FILES)
    parser.add_argument(
        "--radius", type=float, metavar="R", help="the jets' radius (default: that of --cluster)"
    )
    parser.add_argument(
        "--features",
        nargs="+",
        metavar="NAME",
        help="default: masses, τ1 to τ4, HEPTopTagger2 and shapes; your own function of one jet is MODULE:NAME",
    )
    add_table_arguments(parser, "table")
    add_format_arguments(parser)
    add_column_arguments(parser)


class _Observables:
    def __init__(self, names: Sequence[Any], radius: float) -> None:
        self.names, self.radius = names, radius
        self.verdicts: list[str | None] = []

    def __call__(self, jets: "Jets") -> dict[str, Any]:
        from jaxtag.data.plausibility import ROWS_TO_JUDGE, remark_on_radius
        from jaxtag.substructure.table import default_features, features

        table = features(jets, self.names or default_features(jets), radius=self.radius)
        self.verdicts = self.verdicts or [remark_on_radius(jets[:ROWS_TO_JUDGE], self.radius)]
        return table

    def remarks(self) -> list[str]:
        return [remark for remark in self.verdicts if remark]


def run(options: argparse.Namespace) -> None:
    if (radius := options.cluster if options.radius is None else options.radius) is None:
        raise JaxtagError("give the jets' radius with --radius")
    names = [
        import_named(name) for text in options.features or [] for name in text.split(",") if name
    ]
    write_table(options, partial(_Observables, names, radius))
