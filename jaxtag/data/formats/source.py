"""What every format offers: columns by name, a batch of entries at a time."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxtag._utils.errors import JaxtagError

JETS_PER_BATCH, BYTES_PER_BATCH, ENTRIES_TO_PEEK = 2**14, 2**23, 128
EVENTS = "/events"
"""The key of `Events` in a batch whose jets come from whole events."""


class Ragged(NamedTuple):
    """A list for each row, end to end."""

    sizes: Int[np.ndarray, " rows"]
    flat: Any
    """An array; or `Ragged` again, for lists of lists."""


class Events(NamedTuple):
    """The events that a batch's jets come from, also those without any."""

    jets: Int[np.ndarray, " events"]
    columns: dict[str, np.ndarray]
    """Those with a value for each event."""


Batch = dict[str, Any]
"""By column: `Ragged`, or an array whose first axis is the rows."""
Shape = tuple[int | None, ...]
"""None stands for a length that varies, or is not known."""


@dataclass(frozen=True)
class Source:
    format: str
    entries: int | None
    """The file's jets or events, if their number is known before reading."""
    shapes: Mapping[str, Shape]
    read: Callable[[list[str], int], Iterator[Batch]]
    """Gives the named columns from the file's start, with at most so many entries in a batch."""
    copied: Sequence[str] = ()
    """Per-jet columns to pass on, besides those of `PER_JET`."""
    provenance: dict[str, Any] = field(default_factory=dict)
    extras: Sequence[str] = ()
    """Columns that are no coordinate or type, whatever their names suggest."""
    texts: Mapping[str, list[str]] = field(default_factory=dict)
    """The file's lists of names, as of its classes or of an array's last axis."""
    of_events: bool = False
    """Whether its batches have `Events`."""
    behind: Collection[str] = ()
    """Columns that are read for the sake of others, such as indices."""
    unreachable: Sequence[str] = ()
    """The file's columns that belong to none of these jets."""

    @property
    def per_jet(self) -> list[str]:
        return [name for name, shape in self.shapes.items() if len(shape) == 1]

    @property
    def per_constituent(self) -> list[str]:
        # A last axis of 1 is how many networks take their masks.
        return [name for name, x in self.shapes.items() if x[1:] and x[2:] in ((), (1,))]

    def peek(self, names: list[str]) -> Batch:
        """The first few rows."""
        batch: Batch = {}
        for batch in self.read(names, ENTRIES_TO_PEEK):
            if rows_of(batch[names[0]]):
                break
        return batch


class Derived(NamedTuple):
    """A column that is computed from others."""

    shape: Shape
    needs: Sequence[str]
    make: Callable[..., Any]
    """Called with a batch's values of each of ``needs``."""


def with_columns(
    source: Source, new: Mapping[str, Derived], without: Collection[str] = ()
) -> Source:
    def read(names: list[str], most: int) -> Iterator[Batch]:
        needed = [x for name in names for x in (new[name].needs if name in new else [name])]
        for batch in source.read(list(dict.fromkeys(needed)), most):
            yield batch | {
                name: new[name].make(*(batch[x] for x in new[name].needs))
                for name in names
                if name in new
            }

    shapes = {name: shape for name, shape in source.shapes.items() if name not in without}
    return replace(source, shapes=shapes | {name: x.shape for name, x in new.items()}, read=read)


def rows_of(column: Any) -> int:
    return len(column.sizes if isinstance(column, Ragged) else column)


def values_of(column: Any) -> np.ndarray:
    return values_of(column.flat) if isinstance(column, Ragged) else column


def with_values(like: Any, values: np.ndarray) -> Any:
    return like._replace(flat=values) if isinstance(like, Ragged) else values


def for_each_slot(per_row: np.ndarray, like: Any) -> np.ndarray:
    """A value for each row, in the shape of ``values_of(like)``."""
    if isinstance(like, Ragged):
        return np.repeat(per_row, like.sizes)
    return np.broadcast_to(per_row.reshape(-1, 1), like.shape)


def take_rows(column: Any, rows: slice) -> Any:
    if not isinstance(column, Ragged):
        return column[rows]
    first, sizes = int(column.sizes[: rows.start].sum()), column.sizes[rows]
    return Ragged(sizes, take_rows(column.flat, slice(first, first + int(sizes.sum()))))


def row_ranges(rows: int, most: int, row_bytes: float = 1) -> list[slice]:
    step = max(min(most, int(BYTES_PER_BATCH / max(row_bytes, 1))), 1)
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def choose_one(kind: str, names: Sequence[str], wanted: str | None, *usual: str) -> str:
    """The part of a file to read: the one asked for, one of a usual name, or the only one."""
    if wanted is None and (found := [x for x in usual if x in names] or names[: len(names) == 1]):
        return found[0]
    if wanted is not None and wanted in names:
        return wanted
    if not names:
        raise JaxtagError(f"it has no {kind}")
    problem = f"has no {kind} {wanted!r}" if wanted else f"has more than one {kind}"
    raise JaxtagError(f"it {problem}: choose from {', '.join(names)} with --collection")
