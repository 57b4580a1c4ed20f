"""Layers on one jet's particles, which are the rows of a matrix, and their gradients.

Each `Matrix` here is dense, so its stride is also its width.
"""

import numpy as np

from jaxtag._ops.cpu import simd
from jaxtag._ops.cpu.compiling import borrowing, inlined
from jaxtag._ops.cpu.products import PANEL, Flat, Matrix, Shape, Strided, multiply_onto
from jaxtag._ops.cpu.simd import LANES
from jaxtag._ops.sets import NORM_EPSILON


@borrowing
def product(
    c: Matrix, a: Strided, b: Matrix, shape: Shape, start: Matrix, add: bool, relu: bool
) -> None:
    """`multiply_onto`, compiled once for all the layers."""
    multiply_onto(c, a, (b[0], b[1], b[2], PANEL), shape, start, add, relu)


@inlined
def by_rows(x: Matrix) -> Strided:
    return x[0], x[1], x[2], np.int64(1)


@inlined
def by_columns(x: Matrix) -> Strided:
    return x[0], x[1], np.int64(1), x[2]


@inlined
def plain_product(c: Matrix, a: Strided, b: Matrix, shape: Shape, add: bool) -> None:
    product(c, a, b, shape, c, np.bool_(add), np.bool_(False))


@inlined
def linear(y: Matrix, x: Matrix, weights: Flat, at: int, rows: int) -> None:
    plain_product(y, by_rows(x), (weights, at, y[2]), (rows, x[2], y[2]), False)


@inlined
def add_linear(y: Matrix, residual: Matrix, x: Matrix, weights: Flat, at: int, rows: int) -> None:
    shape = (rows, x[2], y[2])
    product(y, by_rows(x), (weights, at, y[2]), shape, residual, np.bool_(True), np.bool_(False))


@inlined
def dense_relu(y: Matrix, x: Matrix, weights: Flat, at: int, rows: int) -> None:
    """The bias follows the kernel."""
    bias, shape = (weights, at + x[2] * y[2], np.int64(0)), (rows, x[2], y[2])
    product(y, by_rows(x), (weights, at, y[2]), shape, bias, np.bool_(True), np.bool_(True))


@inlined
def add_kernel_gradient(d_weights: Flat, at: int, x: Matrix, dy: Matrix, rows: int) -> None:
    plain_product((d_weights, at, dy[2]), by_columns(x), dy, (x[2], rows, dy[2]), True)


@borrowing
def relu_backward(dy: Matrix, y: Matrix, d_weights: Flat, bias_at: int, rows: int) -> None:
    """Takes ``dy`` back through ReLU, and adds up the bias's gradient."""
    width = y[2]
    for column in range(0, width, LANES):
        d_bias = simd.load(d_weights, bias_at + column)
        for at in range(column, rows * width, width):
            value = simd.zero_where_not_positive(
                simd.load(dy[0], dy[1] + at), simd.load(y[0], y[1] + at)
            )
            simd.store(dy[0], dy[1] + at, value)
            d_bias = d_bias + value
        simd.store(d_weights, bias_at + column, d_bias)


@inlined
def _mean_product(a: Matrix, b: Matrix, row: int) -> np.float32:
    width, sums = a[2], simd.splat(np.float32(0))
    for at in range(row * width, (row + 1) * width, LANES):
        sums = sums + simd.load(a[0], a[1] + at) * simd.load(b[0], b[1] + at)
    return simd.total(sums) / np.float32(width)


@inlined
def _inverse_rms(x: Matrix, row: int) -> np.float32:
    return np.float32(1) / np.sqrt(_mean_product(x, x, row) + np.float32(NORM_EPSILON))


@borrowing
def normalise(y: Matrix, x: Matrix, rows: int) -> None:
    for row in range(rows):
        scale = simd.splat(_inverse_rms(x, row))
        for at in range(row * x[2], (row + 1) * x[2], LANES):
            simd.store(y[0], y[1] + at, simd.load(x[0], x[1] + at) * scale)


@borrowing
def normalise_backward(dx: Matrix, x: Matrix, y: Matrix, dy: Matrix, rows: int, add: bool) -> None:
    for row in range(rows):
        scale, along = simd.splat(_inverse_rms(x, row)), simd.splat(_mean_product(y, dy, row))
        for at in range(row * x[2], (row + 1) * x[2], LANES):
            value = (simd.load(dy[0], dy[1] + at) - simd.load(y[0], y[1] + at) * along) * scale
            simd.store(dx[0], dx[1] + at, value + simd.load(dx[0], dx[1] + at) if add else value)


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
