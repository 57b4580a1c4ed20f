"""Turning a file's classes into signal and background."""

import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Int

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.options import ReadOptions

LISTED = 12


def choose_classes(
    label: Int[np.ndarray, " jets"], names: Sequence[str] | None, options: ReadOptions
) -> tuple[Bool[np.ndarray, " jets"], Bool[np.ndarray, " jets"]]:
    """Which jets are signal, and which are background."""
    signal, background = (
        _members(label, names or [], side) for side in (options.signal, options.background)
    )
    if (both := signal & background).any():
        raise JaxtagError(f"class {label[both.argmax()]} was chosen as both signal and background")
    return signal if options.signal else ~background, background if options.background else ~signal


def _members(
    label: Int[np.ndarray, " jets"], names: Sequence[str], chosen: Sequence[str | int]
) -> Bool[np.ndarray, " jets"]:
    members = np.zeros(len(label), bool)
    for text in (
        part.strip().removeprefix("label_") for item in chosen for part in str(item).split(",")
    ):
        if text in names:
            members |= label == names.index(text)
        elif match := re.fullmatch(r"(-?\d+)(?:-(\d+))?", text):
            members |= (int(match[1]) <= label) & (label <= int(match[2] or match[1]))
        elif text:
            raise JaxtagError(
                f"it has no class {text!r}: choose from {', '.join(names) or 'its label numbers'}"
            )
    return members


def describe_classes(label: Int[np.ndarray, " jets"], names: Sequence[str] | None) -> str:
    """How many jets each class has."""
    numbers, counts = np.unique(label, return_counts=True)
    known = dict(enumerate(names or []))
    parts = [
        f"{count:,} of {known.get(number, number)}"
        for number, count in zip(numbers, counts, strict=True)
    ]
    return ", ".join(parts[:LISTED]) + f", … ({len(parts)} classes)" * (len(parts) > LISTED)
