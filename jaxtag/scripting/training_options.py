"""Options that every command which trains has."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from jaxtag._utils.errors import JaxtagError
from jaxtag.scripting.own_code import import_named, name_or_own

if TYPE_CHECKING:
    from jaxtag.training import Recipe
    from jaxtag.training.history import Callback

MOST_SEEDS = 100
RECIPE_OPTIONS = (
    "epochs",
    "batch_size",
    "learning_rate",
    "precision",
    "patience",
    "algorithm",
    "loss",
)


def add_negative_weights_argument(parser: argparse.ArgumentParser) -> None:
    """Add ``--negative-weights`` to a ``parser``, with which training refuses them, drops them or takes |w|."""
    parser.add_argument(
        "--negative-weights",
        choices=("refuse", "drop", "absolute"),
        default="refuse",
        help="what training does with them; metrics always count them (default: %(default)s)",
    )


def add_recipe_arguments(parser: argparse.ArgumentParser, default: str) -> None:
    """Add the options that control a training, such as ``--epochs``, ``--optimiser`` and ``--seeds``.

    `chosen_recipe`, `history_callback` and `training_seeds` read them.

    Args:
        parser: The command's parser.
        default: The help text of the epochs, batch size, learning rate and optimiser, which says what applies
            if they are not given.
    """
    add = parser.add_argument
    add("--epochs", type=int, metavar="N", help=default)
    add("--batch-size", type=int, metavar="N", help=default)
    add("--learning-rate", type=float, metavar="X", help=default)
    add(
        "--patience",
        type=int,
        metavar="N",
        help="stop early after N epochs without a lower validation loss",
    )
    add(
        "--optimiser",
        "--optimizer",
        dest="algorithm",
        type=name_or_own(("nesterov", "rmsprop", "adam", "muon")),
        metavar="NAME",
        help=f"nesterov, rmsprop, adam, muon, or MODULE:NAME such as optax:lion ({default})",
    )
    add(
        "--loss",
        type=name_or_own(("cross_entropy", "mse")),
        metavar="NAME",
        help="cross_entropy, mse, or your own loss(logits, labels) as MODULE:NAME",
    )
    add(
        "--tensorboard",
        type=Path,
        metavar="DIR",
        help="also write each epoch's numbers for TensorBoard",
    )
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
    """Return the ``recipe``, with the changes that the parsed ``options`` ask for."""
    changes = {name: x for name in RECIPE_OPTIONS if (x := getattr(options, name)) is not None}
    recipe = replace(
        recipe,
        **{name: import_named(x) if isinstance(x, str) else x for name, x in changes.items()},
    )
    if "learning_rate" in changes and recipe.rates(1) is None:
        raise JaxtagError(
            f"--learning-rate does not apply to {options.algorithm}, which has its own"
        )
    return recipe


def history_callback(options: argparse.Namespace, tagger: Path) -> "Callback":
    """Build the callback that writes a training's history.

    Args:
        options: The parsed options, which may ask for TensorBoard.
        tagger: Where the tagger will be saved. For NAME.tagger, the history is NAME.history.csv beside it.

    Returns:
        The callback for `Tagger.fit`.
    """
    from jaxtag.training import CsvLog, TensorBoardLog

    logs: list[Callback] = [
        CsvLog(tagger.with_name(f"{tagger.name.removesuffix('.tagger')}.history.csv"))
    ]
    if options.tensorboard:
        logs.append(TensorBoardLog(options.tensorboard / tagger.stem))
    return lambda epoch: [log(epoch) for log in logs]


def training_seeds(options: argparse.Namespace) -> list[int]:
    """Return the seed of each training that the parsed ``options`` ask for: ``--seeds`` of them, from ``--seed`` up."""
    if not 0 <= options.seed < 2**32:
        raise JaxtagError(f"seed {options.seed} is not between 0 and {2**32 - 1}")
    return [(options.seed + repeat) % 2**32 for repeat in range(options.seeds)]
