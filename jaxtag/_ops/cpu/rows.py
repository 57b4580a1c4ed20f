"""The fused kernel's instructions on particles: dense layers, normalisation and pooling, and their gradients."""

from typing import Any

import numpy as np

from jaxtag._ops.cpu import simd
from jaxtag._ops.cpu.buffers import Buffer, first_of_row, load, matrix, store, zeros
from jaxtag._ops.cpu.compiling import borrowing, inlined
from jaxtag._ops.cpu.products import Flat, Matrix, by_columns, by_rows, plain_product, product
from jaxtag._ops.cpu.simd import LANES


@inlined
def dense(
    y: Buffer, x: Buffer, onto: Buffer, weights: Flat, kernel: int, bias: int, relu: bool
) -> None:
    """``kernel`` and ``bias`` are places in the weights. Without a bias, which is −1, the product adds to ``onto``."""
    start = matrix(onto) if bias < 0 else (weights, bias, np.int64(0))
    shape, adds = (y.count, x.width, y.stride), bias >= 0 or onto.width > 0
    product(matrix(y), by_rows(matrix(x)), (weights, kernel, y.stride), shape, start, adds, relu)


@inlined
def add_kernel_gradient(sums: Flat, at: int, x: Buffer, dy: Buffer) -> None:
    shape = (x.width, x.count, dy.stride)
    plain_product((sums, at, dy.stride), by_columns(matrix(x)), matrix(dy), shape, True)


@borrowing
def add_rows(sums: Flat, at: int, x: Buffer, squares: bool) -> None:
    for column in range(0, x.stride, LANES):
        total = simd.load(sums, at + column)
        for row in range(x.count):
            value = load(x, row * x.stride + column)
            total = total + (value * value if squares else value)
        simd.store(sums, at + column, total)


@borrowing
def largest_row(result: Flat, x: Buffer) -> None:
    for column in range(0, x.stride, LANES):
        top = load(x, column)
        for row in range(1, x.count):
            top = simd.maximum(top, load(x, row * x.stride + column))
        simd.store(result, column, top)


@borrowing
def unpool_sum(dx: Buffer, gradient: Flat, x: Buffer, onto: Buffer) -> None:
    """The gradient of the rows' sum, or with ``x``, of the sum of their squares; added to any ``onto``."""
    for start in range(0, dx.count * dx.stride, dx.stride):
        for column in range(0, dx.stride, LANES):
            term, at = simd.load(gradient, column), start + column
            term = (term + term) * load(x, at) if x.width else term
            store(dx, at, term + load(onto, at) if onto.width else term)


@borrowing
def unpool_maximum(dx: Buffer, gradient: Flat, x: Buffer) -> None:
    """Equal rows share the gradient."""
    one = simd.splat(np.float32(1))
    for column in range(0, dx.stride, LANES):
        share, end = simd.load(gradient, column), dx.count * dx.stride
        top, ties = load(x, column), zeros()
        for at in range(column, end, dx.stride):
            top = simd.maximum(top, load(x, at))
        for at in range(column, end, dx.stride):
            store(dx, at, one - simd.zero_where_not_positive(one, top - load(x, at)))
            ties = ties + load(dx, at)
        for at in range(column, end, dx.stride):
            store(dx, at, load(dx, at) * (share / simd.maximum(ties, one)))


@borrowing
def rescale(y: Buffer, x: Buffer, weights: Flat, scale: int, bias: int, relu: bool) -> None:
    for start in range(0, y.count * y.stride, y.stride):
        for column in range(0, y.stride, LANES):
            value = load(x, start + column) * simd.load(weights, scale + column)
            value = value if bias < 0 else value + simd.load(weights, bias + column)
            store(y, start + column, simd.zero_where_not_positive(value, value) if relu else value)


@borrowing
def rescale_backward(
    dx: Buffer, dy: Buffer, x: Buffer, gate: Buffer, scale: Flat, sums: Flat
) -> None:
    """``gate`` is the result of any ReLU. The gradients of the scale and then of the bias add to ``sums``."""
    for column in range(0, dx.stride, LANES):
        slope, of_scale, of_bias = (
            simd.load(scale, column),
            simd.load(sums, column),
            simd.load(sums, dx.stride + column),
        )
        for at in range(column, dx.count * dx.stride, dx.stride):
            term = (
                simd.zero_where_not_positive(load(dy, at), load(gate, at))
                if gate.width
                else load(dy, at)
            )
            of_scale, of_bias = of_scale + term * load(x, at), of_bias + term
            store(dx, at, term * slope)
        simd.store(sums, column, of_scale)
        simd.store(sums, dx.stride + column, of_bias)


@borrowing
def scale_rows(y: Buffer, x: Buffer, factors: Buffer) -> None:
    for row in range(y.count):
        factor = first_of_row(factors, row)
        for at in range(row * y.stride, (row + 1) * y.stride, LANES):
            store(y, at, load(x, at) * factor)


@inlined
def _row_product(a: Buffer, b: Buffer, row: int) -> np.float32:
    sums = zeros()
    for at in range(row * a.stride, (row + 1) * a.stride, LANES):
        sums = sums + load(a, at) * load(b, at)
    return simd.total(sums)


@borrowing
def row_products(y: Buffer, a: Buffer, b: Buffer) -> None:
    for row in range(y.count):
        store(y, row * y.stride, simd.with_lane(zeros(), 0, _row_product(a, b, row)))


@inlined
def _features_only(x: Buffer, column: int, value: Any) -> Any:
    """A vector from this column, with zeros past the last feature."""
    for lane in range(x.width - column, LANES):
        value = simd.with_lane(value, lane, np.float32(0))
    return value


@borrowing
def centre(y: Buffer, x: Buffer, subtracts_mean: bool) -> None:
    """Each row less its mean, which is its own gradient. It also clears what fills the rows up."""
    last = y.stride - LANES
    kept = _features_only(y, last, simd.splat(np.float32(1)))
    for start in range(0, y.count * y.stride, y.stride):
        sums = load(x, start + last) * kept
        for at in range(start, start + last, LANES):
            sums = sums + load(x, at)
        mean = simd.splat(simd.total(sums) / np.float32(y.width)) if subtracts_mean else zeros()
        for at in range(start, start + last, LANES):
            store(y, at, load(x, at) - mean)
        store(y, start + last, (load(x, start + last) - mean) * kept)


@borrowing
def normalise(y: Buffer, inverse_sizes: Buffer, x: Buffer, epsilon: np.float32) -> None:
    for row in range(y.count):
        square = _row_product(x, x, row) / np.float32(y.width) + epsilon
        scale = simd.splat(np.float32(1) / np.sqrt(square))
        store(inverse_sizes, row * LANES, scale)
        for at in range(row * y.stride, (row + 1) * y.stride, LANES):
            store(y, at, load(x, at) * scale)


@borrowing
def normalise_backward(dx: Buffer, dy: Buffer, y: Buffer, inverse_sizes: Buffer) -> None:
    for row in range(y.count):
        along = simd.splat(_row_product(y, dy, row) / np.float32(y.width))
        scale = load(inverse_sizes, row * LANES)
        for at in range(row * y.stride, (row + 1) * y.stride, LANES):
            store(dx, at, (load(dy, at) - load(y, at) * along) * scale)


@borrowing
def transpose(target: Matrix, source: Matrix, rows: int, columns: int) -> None:
    """The source's columns become rows, filled up with zeros to the target's stride."""
    for column in range(columns):
        to = target[1] + column * target[2]
        for at in range(rows // LANES * LANES, target[2], LANES):
            simd.store(target[0], to + at, simd.splat(np.float32(0)))
        for row in range(rows):
            target[0][np.uint64(to + row)] = source[0][
                np.uint64(source[1] + row * source[2] + column)
            ]
