"""A user's networks, inputs, losses and observables, named on the command line as MODULE:NAME."""

import argparse
import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import jaxtag
from jaxtag._utils.errors import JaxtagError, users_code
from jaxtag._utils.files import PathLike


def import_named(text: str) -> Any:
    """Import what a command line names.

    Args:
        text: ``MODULE:NAME``, for a module in the working folder or an installed one; or ``path/to/file.py:NAME``.

    Returns:
        The object. A text without a colon is one of jaxtag's own names, and is returned as it is.
    """
    module, colon, name = text.strip().rpartition(":")
    if not colon:
        return name
    folder = Path.cwd()
    if module.endswith(".py"):
        folder, module = Path(module).expanduser().absolute().parent, Path(module).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    with users_code(f"importing {text}"):
        found = resolve_name(f"{module}:{name}")
    if (
        text.strip().rpartition(":")[0].endswith(".py")
        and Path(sys.modules[module].__file__ or "").parent != folder
    ):
        raise JaxtagError(
            f"{text} leads to {sys.modules[module].__file__}: check its folder, or rename the file"
        )
    return found


def build_named(text: str) -> Any:
    """`import_named` for a model, inputs or a whole `Tagger`.

    Args:
        text: As for `import_named`. A class or a function is called, without arguments.

    Returns:
        The object, or one of jaxtag's own names as it is.
    """
    return _instance(import_named(text), text)


def _instance(found: Any, text: str) -> Any:
    is_built = hasattr(found, "init_with_output") or isinstance(found, jaxtag.inputs.Inputs)
    if isinstance(found, type) or (callable(found) and not is_built):
        with users_code(f"building {text} without arguments"):
            return found()
    return found


def name_or_own(names: Sequence[str]) -> Any:
    """Return an argparse type that takes one of the ``names``, or any MODULE:NAME."""

    def check(text: str) -> str:
        if ":" in text or text in names:
            return text
        raise argparse.ArgumentTypeError(
            f"invalid choice: {text!r}: choose from {', '.join(names)}, or give your own as MODULE:NAME"
        )

    return check


def add_own_code_arguments(parser: argparse.ArgumentParser) -> None:
    """Give a ``parser`` the options that `load_tagger` reads."""
    add = parser.add_argument_group(
        "your own code",
        "For a tagger that was trained with it. A tagger's file never causes an import.",
    ).add_argument
    for name, meaning in ("model", "network"), ("inputs", "Inputs"):
        add(
            f"--{name}",
            action="append",
            default=[],
            metavar="MODULE:NAME",
            help=f"its {meaning}; once for each",
        )
    add(
        "--features",
        nargs="+",
        action="extend",
        default=[],
        metavar="MODULE:NAME",
        help="its observables",
    )


def load_tagger(
    path: PathLike,
    models: Sequence[str] = (),
    inputs: Sequence[str] = (),
    features: Sequence[str] = (),
) -> "jaxtag.Tagger":
    """Load a tagger, with any code of the user's that it needs.

    Args:
        path: The tagger's file, or the name of a pretrained one.
        models: Candidates for its model, as MODULE:NAME. Of several, the one of the stored name is taken.
        inputs: Likewise for its inputs.
        features: Its observables.

    Returns:
        The trained tagger.
    """
    from jaxtag._utils.settings import name_of_code
    from jaxtag.taggers.file import own_observables, read_description

    offered: dict[str, list[Any]] = {"model": [], "inputs": []}
    observables = [x for x in map(import_named, features) if callable(x)]
    for role, text in [*(("model", x) for x in models), *(("inputs", x) for x in inputs)]:
        found = import_named(text)
        found = (
            found if isinstance(found, type) else _instance(found, text)
        )  # a class gets the stored settings
        for name in offered if isinstance(found, jaxtag.Tagger) else [role] * (":" in text):
            offered[name].append(
                getattr(found, name) if isinstance(found, jaxtag.Tagger) else found
            )
    for candidate in offered["inputs"]:
        observables += own_observables(candidate)

    stored, failure = read_description(path), None
    choices = [
        [x for x in offered[role] if name_of_code(x) == stored[role].get("name")]
        or (offered[role] if len(offered[role]) == 1 else [None])
        for role in offered
    ]
    for model, own_inputs in product(*choices):  # several may be of one class, with other settings
        try:
            return jaxtag.Tagger.load(path, model=model, inputs=own_inputs, observables=observables)
        except JaxtagError as error:
            failure = failure or error
    raise failure  # type: ignore[misc]
