"""One jet's values inside the fused kernel, and the instructions that move and combine them.

Particles are the rows of a matrix, whose width is filled up to whole vectors. Pairs are planes, one
for each feature. A plane has a row for each partner, with the particles themselves along whole
vectors, so that no sum over partners runs across lanes. Gradients are 0 in all that fills up.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxtag._ops.cpu import simd
from jaxtag._ops.cpu.compiling import borrowing, inlined
from jaxtag._ops.cpu.elementary import sigmoid
from jaxtag._ops.cpu.memory import round_up
from jaxtag._ops.cpu.products import Flat, Matrix
from jaxtag._ops.cpu.simd import LANES

Slots = Int[np.ndarray, " particles"]


class Buffer(NamedTuple):
    values: Flat
    start: int
    stride: int
    """Between rows, or between planes."""
    width: int
    """The number of features. It is 0 for an operand that an instruction does without."""
    of_pairs: bool
    count: int  # type: ignore[assignment]
    """The jet's number of particles, or of edges."""


@inlined
def lanes_for(particles: int) -> int:
    return round_up(particles, LANES)


@inlined
def matrix(x: Buffer) -> Matrix:
    return x.values, x.start, x.stride


@inlined
def lines(x: Buffer) -> int:
    """A buffer is this many stretches of `length` values, a stride apart."""
    return x.width if x.of_pairs else 1


@inlined
def length(x: Buffer) -> int:
    return x.count * (lanes_for(x.count) if x.of_pairs else x.stride)


@inlined
def load(x: Buffer, at: int) -> Any:
    return simd.load(x.values, x.start + at)


@inlined
def store(x: Buffer, at: int, value: Any) -> None:
    simd.store(x.values, x.start + at, value)


@inlined
def zeros() -> Any:
    return simd.splat(np.float32(0))


@inlined
def first_of_row(x: Buffer, row: int) -> Any:
    """A particle's first feature, in every lane."""
    return simd.splat(x.values[np.uint64(x.start + row * x.stride)])


@borrowing
def clear(x: Buffer) -> None:
    for line in range(lines(x)):
        for at in range(line * x.stride, line * x.stride + length(x), LANES):
            store(x, at, zeros())


@inlined
def copy(target: Flat, to: int, source: Flat, start: int, count: int) -> None:
    whole = count - count % LANES
    for at in range(0, whole, LANES):
        simd.store(target, to + at, simd.load(source, start + at))
    for at in range(whole, count):
        target[np.uint64(to + at)] = source[np.uint64(start + at)]


@borrowing
def exchange(x: Buffer, padded: Flat, slots: Slots, all_slots: int, inwards: bool) -> None:
    """Copy from or to one jet's padded array, of particles, pairs or edges."""
    if inwards and (x.of_pairs or x.width != x.stride):
        clear(x)
    each = x.count // len(slots)
    # Without a gap between them, a particle's edges move as one.
    pieces, size = (1, each * x.width) if x.width == x.stride else (each, x.width)
    for i in range(len(slots)):
        if not x.of_pairs:
            for row in range(pieces):
                own, outer = (
                    x.start + (i * each + row) * x.stride,
                    (slots[i] * each + row) * x.width,
                )
                if inwards:
                    copy(x.values, own, padded, outer, size)
                else:
                    copy(padded, outer, x.values, own, size)
            continue
        for j in range(x.count):
            own, outer = x.start + j * lanes_for(x.count) + i, slots[i] * all_slots + slots[j]
            for feature in range(x.width):
                a, b = np.uint64(own + feature * x.stride), np.uint64(outer * x.width + feature)
                if inwards:
                    x.values[a] = padded[b]
                else:
                    padded[b] = x.values[a]


@borrowing
def place(y: Buffer, x: Buffer, onto: Buffer, shift: int) -> None:
    """``onto`` or zeros, with feature f of ``x`` in the place f + ``shift``, if there is one."""
    if onto.width:
        for line in range(lines(y)):
            at = line * y.stride
            copy(y.values, y.start + at, onto.values, onto.start + at, length(y))
    else:
        clear(y)
    first, end = max(-shift, 0), min(x.width, y.width - shift)
    if y.of_pairs:
        for feature in range(first, end):
            to = y.start + (feature + shift) * y.stride
            copy(y.values, to, x.values, x.start + feature * x.stride, length(y))
    else:
        for row in range(y.count):
            to = y.start + row * y.stride + first + shift
            copy(y.values, to, x.values, x.start + row * x.stride + first, end - first)


@borrowing
def affine(y: Buffer, a: Buffer, b: Buffer, factor: np.float32, offset: np.float32) -> None:
    """``factor a + b``, or without ``b``, ``factor a + offset``."""
    slope, constant = simd.splat(factor), simd.splat(offset)
    for line in range(lines(y)):
        for at in range(line * y.stride, line * y.stride + length(y), LANES):
            store(y, at, slope * load(a, at) + (load(b, at) if b.width else constant))


@borrowing
def multiply(y: Buffer, a: Buffer, b: Buffer) -> None:
    for line in range(lines(y)):
        for at in range(line * y.stride, line * y.stride + length(y), LANES):
            store(y, at, load(a, at) * load(b, at))


@borrowing
def gate(y: Buffer, a: Buffer, b: Buffer) -> None:
    """``a`` where ``b`` is positive: ReLU, and its gradient."""
    for line in range(lines(y)):
        for at in range(line * y.stride, line * y.stride + length(y), LANES):
            store(y, at, simd.zero_where_not_positive(load(a, at), load(b, at)))


@borrowing
def logistic(y: Buffer, x: Buffer) -> None:
    for line in range(lines(y)):
        for at in range(line * y.stride, line * y.stride + length(y), LANES):
            store(y, at, sigmoid(load(x, at)))
