"""Arrays of a fixed shape, as HDF5 and NumPy store them. Each field of an array of records is a column."""

import math
from collections.abc import Iterator, Mapping
from operator import itemgetter
from typing import Any

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.source import Batch, Derived, Source, row_ranges, with_columns


def arrays_source(arrays: Mapping[str, Any], **facts: Any) -> Source:
    """Each array has a ``shape`` and a ``dtype``, and gives its rows by slices."""
    shapes = {name: x.shape for name, x in arrays.items() if x.shape}

    def read(names: list[str], most: int) -> Iterator[Batch]:
        wanted = {name: shapes[name] for name in names}
        if len({shape[0] for shape in wanted.values()}) > 1:
            raise JaxtagError(f"its arrays have different numbers of jets: {wanted}")
        widest = max(math.prod(shapes[x][1:]) * arrays[x].dtype.itemsize for x in names)
        for rows in row_ranges(shapes[names[0]][0], most, widest):
            batch = {name: arrays[name][rows] for name in names}
            yield {name: x[..., 0] if x.shape[2:] == (1,) else x for name, x in batch.items()}

    jets = max(shapes.values(), key=math.prod, default=(0,))[0]
    records = {name: arrays[name].dtype for name in shapes if arrays[name].dtype.names}
    fields = {
        f"{name}.{field}": Derived(shapes[name] + dtype[field].shape, [name], itemgetter(field))
        for name, dtype in records.items()
        for field in dtype.names
    }
    return with_columns(Source("plain arrays", jets, shapes, read, **facts), fields, records)
