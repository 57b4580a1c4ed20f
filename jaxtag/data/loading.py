"""Labelled jets from files of any size, spooled to disk and split for training."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from jaxtag._utils.errors import JaxtagError, concerning
from jaxtag._utils.files import PathLike
from jaxtag.data.classes import describe_classes
from jaxtag.data.columns import FileNames
from jaxtag.data.labelled import MOST_CLASSES, Labelled
from jaxtag.data.layout import BACKGROUND_CLASS
from jaxtag.data.reader import Reader
from jaxtag.data.results import origins_of, shared_columns
from jaxtag.data.spool import Spool
from jaxtag.data.table import join_column

VALIDATION_SHARE = 0.1
# 2⁶⁴ over the golden ratio, whose multiples spread most evenly.
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def load_labelled(
    reader: Reader,
    *,
    folder: PathLike | None = None,
    classes: Sequence[str] | None = None,
    origins: bool = False,
    one_class: bool = False,
) -> Labelled:
    """Read labelled jets of any number into a temporary file.

    Args:
        reader: The files. Its options name any extra columns to keep.
        folder: Where the temporary file lies.
        classes: The ``classes`` of a multi-class tagger, if the labels are to be numbered as it does.
        origins: Whether to keep each jet's file, entry and index in its event, for `write_columns`.
        one_class: Whether the jets may be all background or all signal, with the label 0 or 1.

    Returns:
        All the jets, in order.
    """
    return _load(reader, 0, folder, classes, origins=origins, one_class=one_class)[0]


def load_for_training(
    reader: Reader, *, validation_share: float = VALIDATION_SHARE, folder: PathLike | None = None
) -> tuple[Labelled, Labelled]:
    """Read labelled jets of any number into temporary files, and split them.

    Args:
        reader: The files. Its options name any extra columns to keep.
        validation_share: The share of the events to set aside. A jet's side follows from its event
            number, or else from its row, so the jets of an event stay together.
        folder: Where the temporary files lie.

    Returns:
        The training jets and the validation jets.
    """
    if not 0 < validation_share < 1:
        raise JaxtagError(f"the validation share must be between 0 and 1, not {validation_share}")
    train, validation = _load(reader, validation_share, folder)
    return train, validation


def held_out(events: Int[np.ndarray, " jets"], share: float) -> Bool[np.ndarray, " jets"]:
    return (events.astype(np.int64).astype(np.uint64) + np.uint64(1)) * GOLDEN < np.uint64(
        share * 2**64
    )


def _load(
    reader: Reader,
    share: float,
    folder: PathLike | None,
    wanted: Sequence[str] | None = None,
    *,
    origins: bool = False,
    one_class: bool = False,
) -> list[Labelled]:
    first = reader.first_chunks()
    for file, chunk in first:
        if "label" not in chunk.columns:
            raise JaxtagError(
                f"{file.path} has no labels: give files as --signal and --background, or name "
                "the column with --columns label=NAME"
            )
    classes = reader.joinable_classes(first)
    weighted = any("weight" in chunk.columns for _, chunk in first)

    extras = reader.options.particle_inputs, reader.options.jet_inputs
    spools = [Spool(folder, *extras) for _ in range(2 if share else 1)]
    columns: list[dict[str, list[np.ndarray]]] = [defaultdict(list) for _ in spools]
    places: list[dict[str, Any]] = []
    file_numbers = {path: number for number, path in enumerate(reader.paths())}
    for file, chunk in reader:
        if origins:
            places.append(
                origins_of(chunk) | {"file": np.full(len(chunk), file_numbers[file.path], np.int32)}
            )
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
    if len(kinds := {file.is_table: file.path for file, _ in first}) > 1:
        raise JaxtagError(f"{kinds[False]} has constituents, and {kinds[True]} is only a table")
    if 0 < len(massless) < len(first):  # or masses alone would tell the files apart
        print(
            f"{massless[0]} has no masses, so the constituents of all the files are taken as massless"
        )
    for spool in spools:
        spool.has_masses = not massless
        spool.has_types = all(x.has_types for x in spools)

    parts = [{name: join_column(x) for name, x in kept.items()} for kept in columns]
    files = ", ".join(map(str, reader.paths()))
    labels = np.concatenate([part["label"] for part in parts])
    if one_class and np.unique(labels).tolist() in ([0], [1]):
        return [
            Labelled(spools[0], labels, parts[0]["weight"] if weighted else None, parts[0]["event"])
        ]
    with concerning(files):
        order = _class_order(labels, classes, is_by_file=bool(reader.classes), any_two=bool(wanted))
    names = tuple(dict(enumerate(classes or ())).get(x, str(x)) for x in order)
    rank = np.argsort(order).astype(np.int8 if len(order) < 2**7 else np.int32)
    splits = [
        Labelled(
            spool,
            rank[np.searchsorted(sorted(order), part["label"])],
            part["weight"] if weighted else None,
            part["event"],
            names if classes or wanted or len(names) > 2 else None,
        )
        for spool, part in zip(spools, parts, strict=True)
    ]
    if origins:
        found = shared_columns(places)
        found["file"] = FileNames(found["file"], [*map(str, reader.paths())])
        splits = [replace(split, origins=found) for split in splits]
    if any(len(np.unique(split.labels)) < len(order) for split in splits):
        events = len(np.unique(np.concatenate([part["event"] for part in parts])))
        raise JaxtagError(
            f"{files}: too few jets of one class to set {share:.0%} aside for validation"
            + f" ({describe_classes(labels, classes)})" * (len(order) > 2)
            + f": they are from only {events} events, which --ignore event would split up"
            * (events < sum(map(len, spools)) / 10)
        )
    for split in splits if weighted else ():
        if not (np.bincount(split.labels, split.weights) > 0).all():
            raise JaxtagError(
                f"{files}: the weights of one class do not have a positive sum; --ignore weight leaves them out"
            )
    if not wanted:
        return splits
    with concerning(files):
        splits = [split.numbered_as(wanted) for split in splits]
    if not set(names) <= set(wanted):
        meanings = (
            f"{name} means {wanted[x]}"
            for name, x in zip(names, _numbers(names, wanted), strict=True)
        )
        print(f"{files}: taking the labels in the tagger's order, so {', '.join(meanings)}")
    return splits


def _numbers(names: Sequence[str], wanted: Sequence[str]) -> Int[np.ndarray, " classes"]:
    """The tagger's label for each of these classes."""
    return Labelled(names, np.arange(len(names)), classes=names).numbered_as(wanted).labels


def _class_order(
    labels: Int[np.ndarray, " jets"], classes: list[str] | None, *, is_by_file: bool, any_two: bool
) -> list[int]:
    """The files' label of each class. Of two, the background comes first."""
    present, found = np.unique(labels).tolist(), describe_classes(labels, classes)
    if len(present) < 2:
        raise JaxtagError(
            "need both signal and background jets, but there is "
            + (f"only one class ({found})" if present else "no jet after the selection")
        )
    if is_by_file and classes and len(present) < len(classes):
        raise JaxtagError(f"one class has no jets after the selection: there are {found}")
    if len(present) > MOST_CLASSES:
        raise JaxtagError(
            f"the labels have {len(present):,} values, past the limit of {MOST_CLASSES} classes"
        )
    if len(present) > 2 or any_two or (classes is None and present in ([0, 1], [-1, 1])):
        return present
    if classes and set(present) <= set(range(len(classes))):
        backgrounds = [x for x in present if BACKGROUND_CLASS.fullmatch(classes[x])]
        for background in backgrounds + present[-1:] * is_by_file:
            (signal,) = set(present) - {background}
            print(f"Taking {classes[signal]} as signal, and {classes[background]} as background")
            return [background, signal]
    raise JaxtagError(f"choose with --signal-class, and perhaps --background-class, from {found}")
