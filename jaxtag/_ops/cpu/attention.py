"""One jet's pair features and attention, and their gradients.

A plane holds a value for each pair: a row for each attended particle, with the attending ones along
whole vectors, so that no sum runs across lanes.
"""

import numpy as np

from jaxtag._ops.cpu import simd
from jaxtag._ops.cpu.compiling import borrowing, inlined
from jaxtag._ops.cpu.elementary import exp, log
from jaxtag._ops.cpu.memory import round_up
from jaxtag._ops.cpu.products import Flat, Matrix
from jaxtag._ops.cpu.rows import by_columns, by_rows, plain_product, transpose
from jaxtag._ops.cpu.simd import LANES
from jaxtag._ops.sets import (
    ETA,
    HEAD_SIZE,
    LEAST_DISTANCE_SQUARED,
    LOG_PT,
    PAIR_FEATURES,
    PAIR_NODES,
    PHI,
    SHARE,
)

SINH, COSH, SIN, COS, LOG = range(5)  # rows of scratch; the angles are halved


@inlined
def lanes_for(particles: int) -> int:
    return round_up(particles, LANES)


@borrowing
def pair_features(planes: Matrix, x: Matrix, count: int, scratch: Flat) -> None:
    """`jaxtag._ops.sets.pair_features`, in three planes."""
    width, half = lanes_for(count), np.float32(0.5)
    for row in range(LOG + 1):
        simd.store(scratch, (row + 1) * width - LANES, simd.splat(np.float32(0)))
    for i in range(count):
        own = x[1] + i * x[2]
        grown, phi = np.exp(half * x[0][own + ETA]), half * x[0][own + PHI]
        scratch[SINH * width + i] = half * grown - half / grown
        scratch[COSH * width + i] = half * grown + half / grown
        scratch[SIN * width + i], scratch[COS * width + i] = np.sin(phi), np.cos(phi)
        scratch[LOG * width + i] = x[0][own + LOG_PT]

    four, least = simd.splat(np.float32(4)), simd.splat(np.float32(LEAST_DISTANCE_SQUARED))
    for i in range(0, width, LANES):
        sinh, cosh = simd.load(scratch, SINH * width + i), simd.load(scratch, COSH * width + i)
        sin, cos = simd.load(scratch, SIN * width + i), simd.load(scratch, COS * width + i)
        first = simd.load(scratch, LOG * width + i)
        for j in range(count):
            eta = sinh * simd.splat(scratch[COSH * width + j]) - cosh * simd.splat(
                scratch[SINH * width + j]
            )
            phi = sin * simd.splat(scratch[COS * width + j]) - cos * simd.splat(
                scratch[SIN * width + j]
            )
            distance = simd.splat(half) * log(four * (eta * eta + phi * phi) + least)
            second, at = simd.splat(scratch[LOG * width + j]), planes[1] + j * width + i
            simd.store(planes[0], at, distance)
            simd.store(planes[0], at + planes[2], distance + simd.minimum(first, second))
            simd.store(
                planes[0], at + 2 * planes[2], distance + simd.splat(half) * (first + second)
            )


@borrowing
def pair_layer(
    nodes: Matrix, features: Matrix, weights: Flat, x: Matrix, count: int, scratch: Flat
) -> None:
    """The dense layer of the pairs. Its sums by share go into the columns before those of ``x``."""
    width, (values, first, plane) = lanes_for(count), features
    for node in range(PAIR_NODES):
        a, b = simd.splat(weights[node]), simd.splat(weights[PAIR_NODES + node])
        c = simd.splat(weights[2 * PAIR_NODES + node])
        bias = simd.splat(weights[PAIR_FEATURES * PAIR_NODES + node])
        for i in range(0, width, LANES):
            summed = simd.splat(np.float32(0))
            for j in range(count):
                at = j * width + i
                value = a * simd.load(values, first + at) + b * simd.load(
                    values, first + plane + at
                )
                value = value + (c * simd.load(values, first + 2 * plane + at) + bias)
                value = simd.zero_where_not_positive(value, value)
                simd.store(nodes[0], nodes[1] + node * plane + at, value)
                summed = summed + value * simd.splat(x[0][np.uint64(x[1] + j * x[2] + SHARE)])
            simd.store(scratch, i, summed)
        for i in range(count):
            x[0][np.uint64(x[1] + i * x[2] + node - PAIR_NODES)] = scratch[i]


@borrowing
def pair_layer_backward(
    d_weights: Flat,
    d_nodes: Matrix,
    d_summed: Matrix,
    nodes: Matrix,
    features: Matrix,
    x: Matrix,
    count: int,
    scratch: Flat,
) -> None:
    width, (values, first, plane) = lanes_for(count), features
    transpose((scratch, np.int64(0), width), d_summed, count, np.int64(PAIR_NODES))
    for node in range(PAIR_NODES):
        a = b = c = bias = simd.splat(np.float32(0))
        for i in range(0, width, LANES):
            d_own = simd.load(scratch, node * width + i)
            for j in range(count):
                at, share = j * width + i, simd.splat(x[0][np.uint64(x[1] + j * x[2] + SHARE)])
                gradient = simd.zero_where_not_positive(
                    simd.load(d_nodes[0], d_nodes[1] + node * plane + at) + d_own * share,
                    simd.load(nodes[0], nodes[1] + node * plane + at),
                )
                a = a + gradient * simd.load(values, first + at)
                b = b + gradient * simd.load(values, first + plane + at)
                c = c + gradient * simd.load(values, first + 2 * plane + at)
                bias = bias + gradient
        for row, sums in enumerate((a, b, c, bias)):
            d_weights[row * PAIR_NODES + node] += simd.total(sums)


@inlined
def _softmax(plane: Matrix, count: int) -> None:
    values, first, width = plane
    for start in range(first, first + width, LANES):
        end, top, summed = (
            start + count * width,
            simd.load(values, start),
            simd.splat(np.float32(0)),
        )
        for at in range(start, end, width):
            top = simd.maximum(top, simd.load(values, at))
        for at in range(start, end, width):
            value = exp(simd.load(values, at) - top)
            simd.store(values, at, value)
            summed = summed + value
        scale = simd.splat(np.float32(1)) / summed
        for at in range(start, end, width):
            simd.store(values, at, simd.load(values, at) * scale)


@inlined
def _softmax_backward(gradient: Matrix, plane: Matrix, count: int) -> None:
    width = plane[2]
    for i in range(0, width, LANES):
        mean = simd.splat(np.float32(0))
        for at in range(i, count * width, width):
            mean = mean + simd.load(gradient[0], gradient[1] + at) * simd.load(
                plane[0], plane[1] + at
            )
        for at in range(i, count * width, width):
            excess = simd.load(gradient[0], gradient[1] + at) - mean
            simd.store(gradient[0], gradient[1] + at, excess * simd.load(plane[0], plane[1] + at))


@inlined
def _head(x: Matrix, index: int) -> Matrix:
    return x[0], x[1] + index * HEAD_SIZE, x[2]


@borrowing
def attend(mixed: Matrix, projected: Matrix, planes: Matrix, count: int, scratch: Flat) -> None:
    """Each head's plane comes with the pairs' logits, and leaves with the attention."""
    width, heads, size = lanes_for(count), mixed[2] // HEAD_SIZE, np.int64(HEAD_SIZE)
    queries = (scratch, np.int64(0), width)
    for head in range(heads):
        plane = (planes[0], planes[1] + head * planes[2], width)
        key, value = _head(projected, heads + head), _head(projected, 2 * heads + head)
        transpose(queries, _head(projected, head), count, size)
        plain_product(plane, by_rows(key), queries, (count, size, width), True)
        _softmax(plane, count)
        plain_product(_head(mixed, head), by_columns(plane), value, (count, count, size), False)


@borrowing
def attend_backward(
    d_projected: Matrix,
    d_planes: Matrix,
    d_mixed: Matrix,
    projected: Matrix,
    planes: Matrix,
    count: int,
    scratch: Flat,
) -> None:
    width, heads, size = lanes_for(count), d_mixed[2] // HEAD_SIZE, np.int64(HEAD_SIZE)
    turned, shape = (scratch, np.int64(0), width), (count, count, size)
    for query in range(heads):
        key, value = heads + query, 2 * heads + query
        plane = (planes[0], planes[1] + query * planes[2], width)
        d_plane = (d_planes[0], d_planes[1] + query * d_planes[2], width)
        transpose(turned, _head(d_mixed, query), count, size)
        plain_product(
            d_plane, by_rows(_head(projected, value)), turned, (count, size, width), False
        )
        _softmax_backward(d_plane, plane, count)
        plain_product(
            _head(d_projected, value), by_rows(plane), _head(d_mixed, query), shape, False
        )
        plain_product(
            _head(d_projected, key), by_rows(d_plane), _head(projected, query), shape, False
        )
        plain_product(
            _head(d_projected, query), by_columns(d_plane), _head(projected, key), shape, False
        )
