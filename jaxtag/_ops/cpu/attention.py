"""The fused kernel's attention and other weighted sums over one jet's particles, and their gradients."""

import numpy as np

from jaxtag._ops.cpu import simd
from jaxtag._ops.cpu.buffers import Buffer, clear, copy, lanes_for, matrix
from jaxtag._ops.cpu.compiling import borrowing, inlined
from jaxtag._ops.cpu.elementary import exp
from jaxtag._ops.cpu.products import (
    Flat,
    Matrix,
    Strided,
    by_columns,
    by_rows,
    plain_product,
    product,
)
from jaxtag._ops.cpu.rows import transpose
from jaxtag._ops.cpu.simd import LANES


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
def _head(x: Buffer, index: int, size: int) -> Matrix:
    return x.values, x.start + index * size, x.stride


@inlined
def _plane(x: Buffer, head: int) -> Matrix:
    return x.values, x.start + head * x.stride, lanes_for(x.count)


@borrowing
def _mix(y: Buffer, head: int, size: int, plane: Strided, x: Matrix, scratch: Flat) -> None:
    """One head of ``y`` becomes ``plane x``. A product writes whole vectors, which may not fit a head."""
    target, width = _head(y, head, size), lanes_for(size)
    whole = target if width == size else (scratch, np.int64(0), width)
    plain_product(whole, plane, x, (y.count, y.count, width), False)
    for row in range(y.count * (width != size)):
        copy(y.values, target[1] + row * y.stride, scratch, row * width, size)


@borrowing
def attend(mixed: Buffer, weights: Buffer, projected: Buffer, bias: Buffer, scratch: Flat) -> None:
    """`jaxtag._ops.particles.attend`. It leaves each head's attention in ``weights``."""
    count, heads, size = mixed.count, weights.width, mixed.width // weights.width
    queries, shape = (scratch, np.int64(0), lanes_for(count)), (count, size, lanes_for(count))
    if mixed.width < mixed.stride:
        clear(mixed)
    for head in range(heads):
        plane, keys = _plane(weights, head), by_rows(_head(projected, heads + head, size))
        transpose(queries, _head(projected, head, size), count, size)
        product(plane, keys, queries, shape, _plane(bias, head), bias.width > 0, np.bool_(False))
        _softmax(plane, count)
        _mix(
            mixed, head, size, by_columns(plane), _head(projected, 2 * heads + head, size), scratch
        )


@borrowing
def attend_backward(
    d_projected: Buffer,
    d_logits: Buffer,
    d_mixed: Buffer,
    projected: Buffer,
    weights: Buffer,
    scratch: Flat,
) -> None:
    count, heads, size = d_mixed.count, weights.width, d_mixed.width // weights.width
    turned, shape = (scratch, np.int64(0), lanes_for(count)), (count, size, lanes_for(count))
    if d_projected.width < d_projected.stride:
        clear(d_projected)
    for query in range(heads):
        key, value = heads + query, 2 * heads + query
        plane, d_plane = _plane(weights, query), _plane(d_logits, query)
        transpose(turned, _head(d_mixed, query, size), count, size)
        plain_product(d_plane, by_rows(_head(projected, value, size)), turned, shape, False)
        _softmax_backward(d_plane, plane, count)
        _mix(d_projected, value, size, by_rows(plane), _head(d_mixed, query, size), scratch)
        _mix(d_projected, key, size, by_rows(d_plane), _head(projected, query, size), scratch)
        _mix(d_projected, query, size, by_columns(d_plane), _head(projected, key, size), scratch)


@borrowing
def weighted_sums(sums: Buffer, weights: Buffer, values: Buffer, scratch: Flat) -> None:
    """`jaxtag._ops.particles.weighted_sums`. A channel is like a head, but all have the same values."""
    if sums.width < sums.stride:
        clear(sums)
    for channel in range(weights.width):
        plane = by_columns(_plane(weights, channel))
        _mix(sums, channel, values.width, plane, matrix(values), scratch)


@borrowing
def weights_backward(d_weights: Buffer, d_sums: Buffer, values: Buffer, scratch: Flat) -> None:
    count, size = values.count, values.width
    turned, shape = (scratch, np.int64(0), lanes_for(count)), (count, size, lanes_for(count))
    for channel in range(d_weights.width):
        transpose(turned, _head(d_sums, channel, size), count, size)
        plain_product(_plane(d_weights, channel), by_rows(matrix(values)), turned, shape, False)


@borrowing
def values_backward(d_values: Buffer, d_sums: Buffer, weights: Buffer) -> None:
    count, size = d_values.count, d_values.width
    for channel in range(weights.width):
        plane, own = by_rows(_plane(weights, channel)), _head(d_sums, channel, size)
        plain_product(matrix(d_values), plane, own, (count, count, d_values.stride), channel > 0)
    # The products' whole vectors reached into the next channel.
    for row in range(count * (size < d_values.stride)):
        start = d_values.start + row * d_values.stride
        for at in range(start + size, start + d_values.stride):
            d_values.values[at] = 0
