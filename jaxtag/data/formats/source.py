"""What every format offers: columns by name, a batch of jets at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int, Shaped

from jaxtag._utils.errors import JaxtagError

JETS_PER_BATCH, SLOTS_PER_BATCH = 2**14, 2**21


class Ragged(NamedTuple):
    """A list for each jet, end to end."""

    sizes: Int[np.ndarray, " jets"]
    flat: Shaped[np.ndarray, " constituents"]


Batch = dict[str, Any]
"""By column: `Ragged`, or an array of shape (jets, slots) or (jets,)."""


@dataclass(frozen=True)
class Source:
    format: str
    jets: int
    per_constituent: Sequence[str]
    per_jet: Sequence[str]
    read: Callable[[list[str]], Iterator[Batch]]
    copied: Sequence[str] = ()
    """Per-jet columns to pass on, besides label, weight and event."""
    provenance: dict[str, Any] = field(default_factory=dict)
    others: Sequence[str] = ()
    """Columns of any other shape."""
    extras: Sequence[str] = ()
    """Columns that are no coordinate or type, whatever their names suggest."""


def row_ranges(jets: int, width: int = 1) -> list[slice]:
    step = max(min(JETS_PER_BATCH, SLOTS_PER_BATCH // max(width, 1)), 1)
    return [slice(start, min(start + step, jets)) for start in range(0, jets, step)]


def choose_one(kind: str, names: Sequence[str], wanted: str | None, usual: str) -> str:
    """The part of a file to read: the one asked for, the only one, or the one of the usual name."""
    if wanted is None and (len(names) == 1 or usual in names):
        return usual if usual in names else names[0]
    if wanted is not None and wanted in names:
        return wanted
    if not names:
        raise JaxtagError(f"it has no {kind}: it may be half-written")
    problem = f"has no {kind} {wanted!r}" if wanted else f"has more than one {kind}"
    raise JaxtagError(f"it {problem}: choose from {', '.join(names)} with --collection")


def arrays_source(name: str, arrays: Mapping[str, Any]) -> Source:
    """Padded arrays, each with a ``shape``, whose rows are read in order."""
    # A last axis of 1 is how many networks take their masks.
    padded = {
        key: x.shape[:2] for key, x in arrays.items() if x.shape[1:] and x.shape[2:] in ((), (1,))
    }
    per_constituent, per_jet = list(padded), [key for key, x in arrays.items() if len(x.shape) == 1]

    def read(names: list[str]) -> Iterator[Batch]:
        shapes = {key: arrays[key].shape for key in names}
        if len({shape[0] for shape in shapes.values()}) > 1:
            raise JaxtagError(f"its arrays have different numbers of jets: {shapes}")
        jets, width = padded[names[0]]
        for rows in row_ranges(jets, width):
            batch = {key: arrays[key][rows] for key in names}
            yield {key: x[..., 0] if x.ndim == 3 else x for key, x in batch.items()}

    jets = max((arrays[key].shape for key in per_constituent), key=np.prod, default=(0,))[0]
    others = [key for key, x in arrays.items() if x.shape[2:] not in ((), (1,))]
    return Source(name, jets, per_constituent, per_jet, read, others=others)
