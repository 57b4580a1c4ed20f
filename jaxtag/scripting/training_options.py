"""Options that every command which trains has."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from jaxtag._utils.errors import JaxtagError

if TYPE_CHECKING:
    from jaxtag.training import Recipe

MOST_SEEDS = 100


def add_negative_weights_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--negative-weights",
        choices=("refuse", "drop", "absolute"),
        default="refuse",
        help="what training does with them; metrics always count them (default: %(default)s)",
    )


def add_recipe_arguments(parser: argparse.ArgumentParser, default: str) -> None:
    add = parser.add_argument
    add("--epochs", type=int, metavar="N", help=default)
    add("--batch-size", type=int, metavar="N", help=default)
    add("--learning-rate", type=float, metavar="X", help=default)
    add(
        "--precision",
        choices=("float32", "tensorfloat32", "bfloat16"),
        help="of the networks' training steps (default: float32)",
    )
    add(
        "--seeds",
        type=_seed_count,
        default=1,
        metavar="N",
        help="train N times on the same jets, and report the mean and spread",
    )


def _seed_count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= MOST_SEEDS):
        raise argparse.ArgumentTypeError(f"{text!r} is not from 1 to {MOST_SEEDS}")
    return int(text)


def chosen_recipe(options: argparse.Namespace, recipe: "Recipe") -> "Recipe":
    names = ("epochs", "batch_size", "learning_rate", "precision")
    return replace(
        recipe, **{name: x for name in names if (x := getattr(options, name)) is not None}
    )


def training_seeds(options: argparse.Namespace) -> list[int]:
    if not 0 <= options.seed < 2**32:
        raise JaxtagError(f"seed {options.seed} is not between 0 and {2**32 - 1}")
    return [(options.seed + repeat) % 2**32 for repeat in range(options.seeds)]
