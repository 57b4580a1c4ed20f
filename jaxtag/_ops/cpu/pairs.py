"""The fused kernel's instructions on pairs of particles, and their gradients."""

import numpy as np
from jaxtyping import Int

from jaxtag._ops.cpu import simd
from jaxtag._ops.cpu.buffers import (
    Buffer,
    clear,
    first_of_row,
    lanes_for,
    length,
    load,
    matrix,
    store,
    zeros,
)
from jaxtag._ops.cpu.compiling import borrowing
from jaxtag._ops.cpu.elementary import log
from jaxtag._ops.cpu.memory import round_up
from jaxtag._ops.cpu.planes import add_weight_gradient
from jaxtag._ops.cpu.products import Flat, by_columns, product
from jaxtag._ops.cpu.rows import transpose
from jaxtag._ops.cpu.simd import LANES
from jaxtag._ops.cpu.tiles import COLUMNS
from jaxtag._ops.particles import LEAST_DISTANCE_SQUARED

SINH, COSH, SIN, COS, LOG = range(5)  # rows of scratch; the angles are halved


@borrowing
def features(y: Buffer, etas: Buffer, phis: Buffer, log_pts: Buffer, scratch: Flat) -> None:
    """`jaxtag._ops.particles.pair_features`."""
    width, half = lanes_for(y.count), np.float32(0.5)
    for row in range(LOG + 1):
        simd.store(scratch, (row + 1) * width - LANES, zeros())
    for i in range(y.count):
        grown = np.exp(half * y.values[etas.start + i * LANES])
        angle = half * y.values[phis.start + i * LANES]
        scratch[SINH * width + i] = half * grown - half / grown
        scratch[COSH * width + i] = half * grown + half / grown
        scratch[SIN * width + i], scratch[COS * width + i] = np.sin(angle), np.cos(angle)
        scratch[LOG * width + i] = y.values[log_pts.start + i * LANES]
    four, least = simd.splat(np.float32(4)), simd.splat(np.float32(LEAST_DISTANCE_SQUARED))
    for i in range(0, width, LANES):
        sinh, cosh = simd.load(scratch, SINH * width + i), simd.load(scratch, COSH * width + i)
        sin, cos = simd.load(scratch, SIN * width + i), simd.load(scratch, COS * width + i)
        first = simd.load(scratch, LOG * width + i)
        for j in range(y.count):
            other = scratch[j:]
            eta = sinh * simd.splat(other[COSH * width]) - cosh * simd.splat(other[SINH * width])
            phi = sin * simd.splat(other[COS * width]) - cos * simd.splat(other[SIN * width])
            distance = simd.splat(half) * log(four * (eta * eta + phi * phi) + least)
            second, at = simd.splat(other[LOG * width]), j * width + i
            store(y, at, distance)
            store(y, at + y.stride, distance + simd.minimum(first, second))
            store(y, at + 2 * y.stride, distance + simd.splat(half) * (first + second))


@borrowing
def dense(
    y: Buffer, x: Buffer, onto: Buffer, weights: Flat, kernel: int, bias: int, relu: bool
) -> None:
    """`jaxtag._ops.cpu.rows.dense` for pairs."""
    factors, shape = (
        by_columns((weights, kernel, lanes_for(y.width))),
        (y.width, x.width, length(y)),
    )
    product(matrix(y), factors, matrix(x), shape, matrix(onto), onto.width > 0, relu and bias < 0)
    for feature in range(y.width * (bias >= 0)):
        offset = simd.splat(weights[bias + feature])
        for at in range(feature * y.stride, feature * y.stride + length(y), LANES):
            value = load(y, at) + offset
            store(y, at, simd.zero_where_not_positive(value, value) if relu else value)


@borrowing
def add_products(sums: Flat, a: Buffer, b: Buffer, offsets: Int[np.ndarray, " features"]) -> None:
    """Adds each feature of ``a`` times each of ``b``, summed over the pairs, lane by lane."""
    own = offsets[: round_up(b.width, COLUMNS)]
    for feature in range(len(own)):
        own[feature] = b.start + feature % b.width * b.stride
    add_weight_gradient(sums, matrix(a), a.width, length(a), b.values, own)


@borrowing
def add_planes(sums: Flat, x: Buffer) -> None:
    """Adds each feature's sum over the pairs, lane by lane."""
    for feature in range(x.width):
        total = simd.load(sums, feature * LANES)
        for at in range(feature * x.stride, feature * x.stride + length(x), LANES):
            total = total + load(x, at)
        simd.store(sums, feature * LANES, total)


@borrowing
def sum_partners(y: Buffer, x: Buffer, weights: Buffer, scratch: Flat) -> None:
    """For each particle, the sum over its partners, perhaps with their ``weights``."""
    width = lanes_for(x.count)
    for feature in range(x.width):
        for i in range(0, width, LANES):
            total = zeros()
            for j in range(x.count):
                value = load(x, feature * x.stride + j * width + i)
                total = total + (value * first_of_row(weights, j) if weights.width else value)
            simd.store(scratch, feature * width + i, total)
    transpose(matrix(y), (scratch, np.int64(0), width), x.width, x.count)


@borrowing
def sum_lanes(y: Buffer, x: Buffer) -> None:
    """For each partner, a gradient's sum over the particles."""
    width = lanes_for(x.count)
    clear(y)
    for feature in range(x.width):
        for j in range(x.count):
            total = zeros()
            for i in range(0, width, LANES):
                total = total + load(x, feature * x.stride + j * width + i)
            y.values[y.start + j * y.stride + feature] = simd.total(total)


@borrowing
def spread(y: Buffer, own: Buffer, weights: Buffer, other: Buffer, scratch: Flat) -> None:
    """Each pair gets its particle's features, times its partner's ``weights`` or else plus its ``other`` ones."""
    width = lanes_for(y.count)
    transpose((scratch, np.int64(0), width), matrix(own), y.count, y.width)
    for feature in range(y.width):
        for i in range(0, width, LANES):
            value = simd.load(scratch, feature * width + i)
            for j in range(y.count):
                at = feature * y.stride + j * width + i
                if weights.width:
                    store(y, at, value * first_of_row(weights, j))
                else:
                    added = other.values[np.uint64(other.start + j * other.stride + feature)]
                    store(y, at, value + simd.splat(added))
