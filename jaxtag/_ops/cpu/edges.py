"""The fused kernel's instructions on edges, which are rows: each particle's neighbours, one after another."""

from typing import Any

import numpy as np

from jaxtag._ops.cpu.buffers import Buffer, Slots, clear, load, store, zeros
from jaxtag._ops.cpu.compiling import borrowing, inlined
from jaxtag._ops.cpu.simd import LANES


@inlined
def _row_of(neighbours: Buffer, particle: int, number: int, slots: Slots) -> int:
    """The row of one of a particle's neighbours, which are given by slot; −1 if that is padding."""
    slot: Any = np.int64(
        neighbours.values[np.uint64(neighbours.start + particle * neighbours.stride + number)]
    )
    for row in range(
        min(slot, len(slots) - 1), -1, -1
    ):  # the first try is right if the padding comes last
        if slots[row] == slot:
            return row
    return -1


@borrowing
def gather(y: Buffer, own: Buffer, other: Buffer, neighbours: Buffer, slots: Slots) -> None:
    """Each edge gets its particle's ``own`` features plus its neighbour's ``other`` ones. Either may be missing."""
    each = y.count // len(slots)
    for particle in range(len(slots)):
        for number in range(each):
            row = _row_of(neighbours, particle, number, slots) if other.width else -1
            for column in range(0, y.stride, LANES):
                value = load(own, particle * y.stride + column) if own.width else zeros()
                value = value + load(other, row * y.stride + column) if row >= 0 else value
                store(y, (particle * each + number) * y.stride + column, value)


@borrowing
def scatter(y: Buffer, edges: Buffer, neighbours: Buffer, slots: Slots) -> None:
    """For each particle, the sum of the edges whose neighbour it is."""
    clear(y)
    for particle in range(y.count):
        for number in range(neighbours.width):
            row, edge = (
                _row_of(neighbours, particle, number, slots),
                particle * neighbours.width + number,
            )
            for column in range(0, y.stride * (row >= 0), LANES):
                at = row * y.stride + column
                store(y, at, load(y, at) + load(edges, edge * y.stride + column))


@borrowing
def sum_own(y: Buffer, edges: Buffer) -> None:
    """For each particle, the sum of its own edges."""
    each = edges.count // y.count
    for particle in range(y.count):
        for column in range(0, y.stride, LANES):
            total = zeros()
            for edge in range(particle * each, (particle + 1) * each):
                total = total + load(edges, edge * y.stride + column)
            store(y, particle * y.stride + column, total)
