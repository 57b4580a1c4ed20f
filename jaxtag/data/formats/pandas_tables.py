"""Tables in either of the layouts that pandas writes to HDF5, such as the Top Quark Tagging Reference Dataset.

The columns NAME_0, NAME_1 and so on become one column NAME of (rows, slots).
Those that have only a number become ``values``.
"""

import pickletools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import h5py
import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.source import Batch, Shape, Source, row_ranges
from jaxtag.data.layout import has_coordinates

NUMBERED, FEWEST_SLOTS = "values", 10
COORDINATES = {"E": "energy", "PX": "px", "PY": "py", "PZ": "pz"}
# The published table, for a copy that has lost its attributes.
PUBLISHED = {
    "values_block_0": [
        *(f"{x}_{i}" for i in range(200) for x in COORDINATES),
        "truthE",
        "truthPX",
        "truthPY",
        "truthPZ",
    ],
    "values_block_1": ["ttv", "is_signal_new"],
}

Blocks = dict[str, list[str]]
"""pandas stores columns of one type together. These are each block's column names."""
ReadBlocks = Callable[[slice, set[str]], dict[str, np.ndarray]]


def pandas_source(group: h5py.Group) -> Source:
    jets, blocks, read_blocks = (
        _fixed_layout(group) if "block0_items" in group else _table_layout(group["table"])
    )
    places = {
        name: (block, index) for block, names in blocks.items() for index, name in enumerate(names)
    }
    slots: dict[str, dict[int, tuple[str, int]]] = defaultdict(dict)
    columns = {}
    for name, place in places.items():
        if match := re.fullmatch(r"(?:(.+)_)?(\d+)", name):
            slots[COORDINATES.get(match[1], match[1] or NUMBERED)][int(match[2])] = place
        else:
            columns[name] = [place]
    if max(map(len, slots.values()), default=0) < FEWEST_SLOTS and not has_coordinates(slots):
        slots, columns = (
            {},
            {name: [place] for name, place in places.items()},
        )  # such as tau_1 and tau_2
    shapes: dict[str, Shape] = dict.fromkeys(columns, (jets,))
    shapes = {name: (jets, len(x)) for name, x in slots.items()} | shapes
    columns |= {name: [x[slot] for slot in sorted(x)] for name, x in slots.items()}

    def read(names: list[str], most: int) -> Iterator[Batch]:
        if len({tuple(sorted(slots[name])) for name in names if name in slots}) > 1:
            raise JaxtagError("some constituents lack one of their columns")
        wanted = {block for name in names for block, _ in columns[name]}
        gatherers = {name: _gatherer(columns[name]) for name in names}
        for rows in row_ranges(jets, most, 2 * len(places)):
            values = read_blocks(rows, wanted)
            yield {
                name: gather(values) if name in slots else gather(values)[:, 0]
                for name, gather in gatherers.items()
            }

    name = "top tagging reference" if "px" in slots else "pandas table"
    return Source(name, jets, shapes, read)


def _gatherer(places: list[tuple[str, int]]) -> Callable[[dict[str, np.ndarray]], np.ndarray]:
    """Takes these columns from the blocks, without a copy if they are evenly spaced in one."""
    (block, first), (_, last) = places[0], places[-1]
    step = max((last - first) // max(len(places) - 1, 1), 1)
    if places == [(block, index) for index in range(first, last + 1, step)]:
        return lambda values: values[block][:, first : last + 1 : step]
    return lambda values: np.stack([values[block][:, index] for block, index in places], axis=1)


def _fixed_layout(group: h5py.Group) -> tuple[int, Blocks, ReadBlocks]:
    names = [name.removesuffix("_items") for name in group if name.endswith("_items")]
    blocks = {
        f"{name}_values": [
            x.decode() if isinstance(x, bytes) else str(x) for x in group[f"{name}_items"][:]
        ]
        for name in names
    }
    numeric = [name for name, columns in blocks.items() if group[name].shape[1:] == (len(columns),)]
    jets = max((len(group[name]) for name in numeric), default=0)

    def read(rows: slice, wanted: set[str]) -> dict[str, np.ndarray]:
        _require_numbers(blocks, wanted - set(numeric))
        return {name: _as_stored(group[name], rows) for name in wanted}

    return jets, blocks, read


def _table_layout(table: h5py.Dataset) -> tuple[int, Blocks, ReadBlocks]:
    blocks = {}
    for field in table.dtype.names:
        listed = (
            _names_in(table.attrs.get(f"{field}_kind"))
            if field.startswith("values_block")
            else [field]
        )
        for names in (PUBLISHED.get(field, []), listed):
            if len(names) == (table.dtype[field].shape or (1,))[0]:
                blocks[field] = names

    categories = set(table.parent.get("meta", ()))

    def read(rows: slice, wanted: set[str]) -> dict[str, np.ndarray]:
        _require_numbers(blocks, wanted & categories)
        records = _as_stored(table, rows)
        return {field: records[field].reshape(len(records), -1) for field in wanted}

    return len(table), blocks, read


def _require_numbers(blocks: Blocks, unreadable: set[str]) -> None:
    if unreadable:
        raise JaxtagError(
            f"{blocks[unreadable.pop()][0]} holds objects or categories: save it as numbers"
        )


def _as_stored(dataset: h5py.Dataset, rows: slice) -> np.ndarray:
    """The rows' own bytes. HDF5 cannot convert the bit fields in which PyTables keeps booleans."""
    values = np.empty((rows.stop - rows.start, *dataset.shape[1:]), dataset.dtype)
    if values.dtype.hasobject or values.dtype.itemsize != dataset.id.get_type().get_size():
        raise JaxtagError(f"{dataset.name} is not a table of numbers")
    stored = dataset.id.get_space()
    stored.select_hyperslab((rows.start, *[0] * (values.ndim - 1)), values.shape)
    dataset.id.read(h5py.h5s.create_simple(values.shape), stored, values, dataset.id.get_type())
    return values


def _names_in(pickled: Any) -> list[str]:
    """pandas pickles its list of column names, which are strings or numbers. This reads the opcodes, and runs none."""
    operations = list(pickletools.genops(bytes(pickled))) if pickled is not None else []
    strings, numbers = (
        [str(text) for operation, text, _ in operations if re.search(kinds, operation.name)]
        for kinds in ("UNICODE|STRING", "INT|^LONG$")
    )
    return strings or numbers
