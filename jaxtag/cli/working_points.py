"""The options that choose working points."""

import argparse
from typing import Any


def add_working_point_arguments(parser: argparse.ArgumentParser, bins: str) -> None:
    add = parser.add_argument_group(
        "working points",
        "By default, mistag rates of 10%, 1% and 0.1%. A rate is given as 0.01 or as 1%.",
    ).add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("--mistag", type=_rate, metavar="RATE", help="shares of the background", **several)
    add("--efficiency", type=_rate, metavar="RATE", help="shares of the signal", **several)
    add("--pt-edges", type=float, metavar="GEV", help=f"between the bins of pT, {bins}", **several)


def _rate(text: str) -> float:
    number = text.strip().removesuffix("%")
    try:
        rate = float(f"{float(number) / (100 if number != text.strip() else 1):.12g}")
    except ValueError:
        rate = 0
    if not 0 < rate < 1:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a rate between 0 and 1, such as 0.01 or 1%"
        )
    return rate


def chosen_targets(options: argparse.Namespace) -> list[Any]:
    from jaxtag.metrics.working_points import USUAL_TARGETS, Target

    chosen = [Target(kind, x) for kind in ("mistag", "efficiency") for x in getattr(options, kind)]
    return list(dict.fromkeys(chosen or USUAL_TARGETS))
