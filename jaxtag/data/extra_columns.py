"""Columns beyond the coordinates and the label, such as d0: finding them in a file, and checking their form."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.source import Batch, Ragged, Source
from jaxtag.data.layout import ONE_HOT, PREFIX, Layout, some_of
from jaxtag.data.options import IGNORABLE, PER_CONSTITUENT, PER_JET, ReadOptions
from jaxtag.data.table import STANDARD
from jaxtag.jets.column_names import find_column, matching_columns

# As pandas and jaxtag write them. In a file that is sorted by class, they would give the label away.
ROW_NUMBERS = re.compile(
    r"index|idx|id|row|entry|level_\d+|__index_level_\d+__|Unnamed: \d+", re.IGNORECASE
)


class Extras(NamedTuple):
    """Our names, and the file's for them."""

    per_particle: dict[str, str]
    per_jet: dict[str, str]

    def names(self) -> list[str]:
        return [*self.per_particle.values(), *self.per_jet.values()]


def find_extras(
    source: Source, layout: Layout, options: ReadOptions, groups: tuple[str, ...]
) -> Extras:
    """Those that the options name, and with ``all_columns`` any other that the file's first jets show to be usable.

    Those others must begin with one of ``groups``.
    """
    offered = [*source.per_constituent, *source.per_jet]
    if unknown := {
        x for x in options.ignore if x not in IGNORABLE and not matching_columns(x, offered)
    }:
        raise JaxtagError(
            f"cannot ignore {', '.join(sorted(unknown))}: choose from {', '.join(IGNORABLE)}, or its other columns"
        )

    def theirs(name: str) -> str:
        return options.columns.get(name, name)

    extras = Extras(
        {
            x: _look_up(theirs(x), source.per_constituent, "constituent")
            for x in options.particle_inputs
        },
        {
            x: _look_up(theirs(x), source.per_jet, "jet", source.per_constituent)
            for x in options.jet_inputs
        },
    )
    labels = [layout.per_jet.get("label"), *layout.one_hot]
    if truth := [name for name in extras.names() if name in labels]:
        raise JaxtagError(f"{truth[0]} is the label, and cannot be an input")
    if not options.all_columns:
        return extras

    # The charge goes into the particle types, but a network may also want it as it is.
    used = {*layout.names(), *extras.names()} - {layout.constituents.get("charge")}
    others = [
        name
        for name in offered
        if name not in used and name.startswith(groups) and not _is_left_out(name, options, layout)
    ]
    rows = [name for name in source.per_jet if source.shapes[name][0] in (source.entries, None)]
    reference = next(iter(layout.constituents.values()), None) or (rows or offered)[0]
    for name, column, like in _readable(others, reference, source.peek):
        kept = name.replace("/", ".")  # a slash would make a group in a jet file
        if layout.constituents and as_particle_column(column, like) is not None:
            if kept not in STANDARD:
                extras.per_particle[kept] = name
        elif as_jet_column(column) is not None and kept not in PER_JET:
            extras.per_jet[f"jet_{kept}" if kept in STANDARD and layout.constituents else kept] = (
                name
            )
    return extras


def _look_up(name: str, offered: Sequence[str], unit: str, others: Sequence[str] = ()) -> str:
    """It tries the ``others`` last. A jet's column of shape (jets, 1) looks like one per constituent."""
    if found := matching_columns(name, offered) or matching_columns(name, others):
        return found[0]
    raise JaxtagError(
        f"it has no column {name!r} with a value for each {unit}; it has {some_of(offered)}"
    )


def _is_left_out(name: str, options: ReadOptions, layout: Layout) -> bool:
    """Ignored columns, the same momenta in other coordinates, and a table's row numbers."""
    plain = PREFIX.sub("", name)
    repeats = [x for x in PER_CONSTITUENT if layout.constituents and x not in (*STANDARD, "charge")]
    return (
        any(matching_columns(x, [name]) for x in options.ignore)
        or bool(not layout.constituents and ROW_NUMBERS.fullmatch(name))
        or any(find_column(x, [plain]) for x in (*options.ignore, *repeats))
        or ("label" in options.ignore and bool(ONE_HOT.match(name)))
    )


def _readable(
    names: list[str], reference: str, peek: Callable[[list[str]], Batch]
) -> list[tuple[str, Any, Any]]:
    """Each column that can be read, with its first values and those of a coordinate."""
    try:
        batch = peek([reference, *names]) if names else {}
        return [(name, batch[name], batch[reference]) for name in names]
    except (
        Exception
    ):  # a column of objects, nested lists or another length; it is listed as not read
        if len(names) == 1:
            return []
        return [found for name in names for found in _readable([name], reference, peek)]


def _numbers(values: np.ndarray) -> np.ndarray | None:
    if values.dtype.kind not in "biuf":
        return None
    return (
        np.ma.filled(values.astype(float), np.nan)
        if np.ma.is_masked(values)
        else np.asarray(values)
    )


def as_particle_column(column: Any, like: Any) -> Any:
    """With NaN for missing values; None unless it has a number for each entry of the coordinate ``like``."""
    if not isinstance(like, Ragged):
        return (
            None if isinstance(column, Ragged) or column.shape != like.shape else _numbers(column)
        )
    if not (isinstance(column, Ragged) and np.array_equal(column.sizes, like.sizes)):
        return None
    flat = _numbers(column.flat) if column.flat.shape == like.flat.shape else None
    return None if flat is None else column._replace(flat=flat)


def as_jet_column(column: Any) -> np.ndarray | None:
    """With NaN for missing values; None unless it has one number for each jet."""
    if isinstance(column, Ragged) or column.shape[1:] not in ((), (1,)):
        return None
    return _numbers(column.reshape(len(column)))


def split_extras(batch: Batch, extras: Extras, like: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """A batch's extra columns per constituent, and per jet."""
    per_particle = {
        x: as_particle_column(batch[name], like) for x, name in extras.per_particle.items()
    }
    per_jet = {x: as_jet_column(batch[name]) for x, name in extras.per_jet.items()}
    for unit, columns in ("constituent", per_particle), ("jet", per_jet):
        for name, values in columns.items():
            if values is None:
                raise JaxtagError(f"{name} does not hold one number for each {unit}")
    return per_particle, per_jet
