"""Which of a file's columns mean what."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.source import Source, values_of
from jaxtag.data.options import PER_CONSTITUENT, PER_JET, NotUnderstoodError, ReadOptions
from jaxtag.jets.column_names import NoCoordinatesError, choose_columns, find_column

PREFIX = re.compile(r"^part[_.]", re.IGNORECASE)  # weaver's
ONE_HOT = re.compile(r"^label_", re.IGNORECASE)
BACKGROUND_CLASS = re.compile(r"(is_?)?(qcd|background|bkg|bg)", re.IGNORECASE)
MULTICLASS_LABEL = "jet_label"
LISTED = 20  # names in a message


class Layout(NamedTuple):
    """Our names, and the file's for them."""

    constituents: dict[str, str]
    per_jet: dict[str, str]
    one_hot: list[str]
    classes: list[str] | None
    """The classes' names; empty if they have only numbers; None if labels are simply 1 and 0."""
    marks_background: bool
    """Whether the label column is 1 for background, as a lone ``label_QCD`` is."""

    def names(self) -> list[str]:
        return list(
            dict.fromkeys([*self.constituents.values(), *self.per_jet.values(), *self.one_hot])
        )


def find_layout(source: Source, options: ReadOptions) -> Layout:
    standard = {
        ours: x for ours, x in options.columns.items() if ours in (*PER_CONSTITUENT, *PER_JET)
    }
    options = replace(options, columns=standard)
    # A column of shape (jets, 1), or of one-hot labels, looks like one per constituent.
    every = [*source.per_jet, *source.per_constituent]
    for ours, theirs in options.columns.items():
        offered = every if ours in (*PER_JET, "mask") else source.per_constituent
        require_column(theirs, ours, offered)

    free = [name for name in every if name not in options.columns.values()]
    per_jet = {name: name for name in source.copied if name not in options.ignore}
    for ours in PER_JET:
        if ours not in options.ignore and (
            column := options.columns.get(ours) or find_column(ours, free)
        ):
            is_doubtful = ours not in ("label", "weight", "event", *options.columns, *source.copied)
            if not is_doubtful or _is_identifier(source, column):
                per_jet[ours] = column
    constituents = _constituents(source, options)
    if (
        constituents
        and "mask" not in (*constituents, *options.ignore)
        and (column := options.columns.get("mask") or find_column("mask", source.per_jet))
    ):
        constituents["mask"] = column  # of whole jets

    flags = [name for name in source.per_jet if ONE_HOT.match(name)]
    if "label" in (*per_jet, *options.ignore):
        flags = []
    # The signal of a pair is 1, in whichever order the file has them. Numbers that the user gives are the file's.
    if len(flags) == 2 and not (options.signal or options.background):
        flags.sort(key=lambda name: not BACKGROUND_CLASS.fullmatch(ONE_HOT.sub("", name)))
    classes = [ONE_HOT.sub("", name) for name in flags]
    if len(flags) == 1:
        marks_background = bool(BACKGROUND_CLASS.fullmatch(classes[0]))
        return Layout(constituents, per_jet | {"label": flags[0]}, [], None, marks_background)
    numbered = per_jet.get("label", "").lower() == MULTICLASS_LABEL
    return Layout(
        constituents,
        per_jet,
        flags,
        [] if numbered else classes or source.provenance.get("classes"),
        False,
    )


def _constituents(source: Source, options: ReadOptions) -> dict[str, str]:
    chosen = {
        ours: theirs
        for ours, theirs in options.columns.items()
        if ours not in PER_JET and theirs in source.per_constituent
    }
    offered = {
        PREFIX.sub("", name): name
        for name in source.per_constituent
        if name not in (*options.columns.values(), *source.extras)
    } | chosen
    # The user's choice of coordinates wins over any others.
    overruled = ["pt"] if "px" in chosen else ["px"] if "pt" in chosen else []
    overruled += ["eta"] * ("rapidity" in chosen and "eta" not in chosen)
    try:
        names = choose_columns(offered, ignore=[*options.ignore, *overruled])
    except NoCoordinatesError:
        lists = [x for x, shape in source.shapes.items() if shape[1:] not in ((), (1,))]
        if (
            source.shapes
            and set(lists) <= {*options.ignore, "label", "labels", *options.columns.values()}
            and not chosen
        ):
            if options.tables and not (options.cuts_jets or options.cluster):
                return {}
            raise JaxtagError(
                f"it is a table of {some_of(list(source.shapes))}, without constituents. The models bdt and dense "
                "train on such columns, but nothing that needs the jets' momenta can use them"
            ) from None
        raise NotUnderstoodError(
            "it has no pt, eta and phi, or px, py and pz, with a list or a padded row for each jet"
        ) from None
    return {ours: offered[name] for ours, name in names.items()}


def has_coordinates(names: Iterable[str]) -> bool:
    try:
        choose_columns([PREFIX.sub("", name) for name in names])
    except JaxtagError as error:  # any other is about rival names
        return not isinstance(error, NoCoordinatesError)
    return True


def _is_identifier(source: Source, name: str) -> bool:
    """A file may also note its run as text, or once for all its jets."""
    if source.shapes[name] not in ((source.entries,), (None,)):
        return False
    return values_of(source.peek([name]).get(name, np.zeros(0))).dtype.kind in "iuf"


def require_column(theirs: str, ours: str, offered: Sequence[str]) -> None:
    if theirs not in offered:
        alike = (
            difflib.get_close_matches(theirs, offered, LISTED, 0) if offered[LISTED:] else offered
        )
        raise JaxtagError(
            f"it has no column {theirs!r} to take as {ours}; of that form it has {some_of(alike)}"
        )


def some_of(names: Sequence[str], most: int = LISTED) -> str:
    return (", ".join(names[:most]) or "none") + f", … ({len(names):,} in all)" * (
        len(names) > most
    )
