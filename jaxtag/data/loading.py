"""Labelled jets from files of any size, spooled to disk and split for training."""

from collections import defaultdict

import numpy as np
from jaxtyping import Bool, Int

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike
from jaxtag.data.classes import describe_classes
from jaxtag.data.labelled import Labelled
from jaxtag.data.layout import BACKGROUND_CLASS
from jaxtag.data.reader import Reader
from jaxtag.data.spool import Spool
from jaxtag.data.table import join_column

VALIDATION_SHARE = 0.1
# 2⁶⁴ over the golden ratio, whose multiples spread most evenly.
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def load_labelled(reader: Reader, *, folder: PathLike | None = None) -> Labelled:
    """All the reader's jets, in order, in a temporary file in ``folder``."""
    return _load(reader, 0, folder)[0]


def load_for_training(
    reader: Reader, *, validation_share: float = VALIDATION_SHARE, folder: PathLike | None = None
) -> tuple[Labelled, Labelled]:
    """Training and validation jets. The side of a jet follows from its event's number, or else its row."""
    if not 0 < validation_share < 1:
        raise JaxtagError(f"the validation share must be between 0 and 1, not {validation_share}")
    train, validation = _load(reader, validation_share, folder)
    return train, validation


def held_out(events: Int[np.ndarray, " jets"], share: float) -> Bool[np.ndarray, " jets"]:
    return (events.astype(np.int64).astype(np.uint64) + np.uint64(1)) * GOLDEN < np.uint64(
        share * 2**64
    )


def _load(reader: Reader, share: float, folder: PathLike | None) -> list[Labelled]:
    first = reader.first_chunks()
    for file, chunk in first:
        if "label" not in chunk.columns:
            raise JaxtagError(
                f"{file.path} has no labels: give files as --signal and --background, or name "
                "the column with --columns label=NAME"
            )
    classes = reader.joinable_classes(first)
    weighted = any("weight" in chunk.columns for _, chunk in first)

    spools = [Spool(folder) for _ in range(2 if share else 1)]
    columns: list[dict[str, list[np.ndarray]]] = [defaultdict(list) for _ in spools]
    for _, chunk in reader:
        rows = sum(map(len, spools)) + np.arange(len(chunk))
        own: dict[str, np.ndarray] = {
            "weight": np.ones(len(chunk), np.float32),
            "event": -1 - rows,
            **chunk.columns,
        }
        table, validation = chunk.table, held_out(own["event"], share)
        for spool, kept, side in zip(spools, columns, (~validation, validation), strict=False):
            spool.append(table.select(side))
            for name in ("label", "weight", "event"):
                kept[name].append(own[name][side])
    massless = [file.path for file, chunk in first if "mass" not in chunk.table.constituents]
    if 0 < len(massless) < len(first):  # or masses alone would tell the files apart
        print(
            f"{massless[0]} has no masses, so the constituents of all the files are taken as massless"
        )
    for spool in spools:
        spool.has_masses = not massless
        spool.has_types = all(x.has_types for x in spools)

    parts = [{name: join_column(x) for name, x in kept.items()} for kept in columns]
    files = ", ".join(map(str, reader.paths()))
    signal_class = _signal_class(np.concatenate([part["label"] for part in parts]), classes, files)
    splits = [
        Labelled(
            spool,
            (part["label"] == signal_class).astype(np.int8),
            part["weight"] if weighted else None,
            part["event"],
        )
        for spool, part in zip(spools, parts, strict=True)
    ]
    if any(len(np.unique(split.labels)) < 2 for split in splits):
        events = len(np.unique(np.concatenate([part["event"] for part in parts])))
        raise JaxtagError(
            f"{files}: too few jets of one class to set {share:.0%} aside for validation"
            + f": they are from only {events} events, which --ignore event would split up"
            * (events < sum(map(len, spools)) / 10)
        )
    for split in splits if weighted else ():
        if not (np.bincount(split.labels, split.weights) > 0).all():
            raise JaxtagError(
                f"{files}: the weights of one class do not have a positive sum; --ignore weight leaves them out"
            )
    return splits


def _signal_class(labels: Int[np.ndarray, " jets"], classes: list[str] | None, files: str) -> int:
    present = np.unique(labels).tolist()
    if len(present) < 2:
        found = (
            f"only one class ({describe_classes(labels, classes)})"
            if present
            else "no jet after the selection"
        )
        raise JaxtagError(f"{files}: need both signal and background jets, but there is {found}")
    if classes is None and present in ([0, 1], [-1, 1]):
        return 1
    if classes and len(present) == 2 and set(present) <= set(range(len(classes))):
        for signal, background in (present, present[::-1]):
            if BACKGROUND_CLASS.fullmatch(classes[background]):
                print(
                    f"Taking {classes[signal]} as signal, and {classes[background]} as background"
                )
                return int(signal)
    raise JaxtagError(
        f"{files}: choose with --signal-class, and perhaps --background-class, from {describe_classes(labels, classes)}"
    )
