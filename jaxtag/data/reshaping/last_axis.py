"""Arrays whose last axis runs over quantities, as in ``--columns px,py,pz,energy=X``."""

from functools import partial
from typing import Any

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.source import (
    Derived,
    Shape,
    Source,
    values_of,
    with_columns,
    with_values,
)
from jaxtag.data.layout import require_column
from jaxtag.data.options import PER_CONSTITUENT, RELATIVE, ROLES, axis_names


def name_last_axes(source: Source, columns: dict[str, str]) -> tuple[Source, dict[str, str]]:
    """Each place on such an axis becomes a column. One without a name is called as in ``X.4``."""
    arrays = {key: theirs for key, theirs in columns.items() if "," in key}
    new: dict[str, Derived] = {}
    for key, array in arrays.items():
        require_column(array, key, list(source.shapes))
        new |= _places(array, source.shapes[array], axis_names(key))
    chosen = {ours: theirs for ours, theirs in columns.items() if ours not in arrays}
    meanings = {name: name for name in new if name in ROLES and name not in chosen.values()}
    return with_columns(source, new, arrays.values()), meanings | chosen


def _places(array: str, shape: Shape, names: list[str]) -> dict[str, Derived]:
    width = shape[-1] if len(shape) > 1 else None
    if width is None or width < len(names) or len(shape) > 3:
        raise JaxtagError(f"{array} of shape {shape} has no last axis for {len(names)} names")
    # In a flat row of constituents the names repeat, and whatever is left over has one value for the row.
    repeats = len(shape) == 2 and bool(set(names) & {*PER_CONSTITUENT, *RELATIVE})
    slots = width // len(names) if repeats else 1
    end = slots * len(names)
    places: dict[str, tuple[Shape, Any]] = {
        name or f"{array}.{index}": ((shape[0], slots), slice(index, end, len(names)))
        if repeats
        else (shape[:-1], index)
        for index, name in enumerate(names)
    }
    places |= {f"{array}.{index}": (shape[:-1], index) for index in range(end, width)}
    return {
        name: Derived(own_shape, [array], partial(_take, place))
        for name, (own_shape, place) in places.items()
    }


def _take(place: int | slice, column: Any) -> Any:
    return with_values(column, values_of(column)[..., place])
