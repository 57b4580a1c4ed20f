"""Matrix products inside a kernel, on strided pieces of flat arrays."""

from typing import Any

import numpy as np
from jaxtyping import Float
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from jaxtag._ops.cpu.compiling import borrowing, inlined
from jaxtag._ops.cpu.memory import round_up
from jaxtag._ops.cpu.simd import (
    LANES,
    VECTOR,
    emit_call,
    emit_gate,
    emit_load,
    emit_splat,
    emit_store,
)

Flat = Float[np.ndarray, " elements"]
Matrix = tuple[Flat, Any, Any]
"""An array, the index of a matrix's first element, and the stride between its rows."""
Shape = tuple[int, int, int]
"""A product's rows, depth and columns."""
Strided = tuple[Flat, Any, Any, Any]
"""An array, the index of a matrix's first element, and two strides."""

PANEL = 2 * LANES
# The rows of a tile: as many as the registers hold, and fewer at the end of a matrix.
MOST_ROWS, FEW_ROWS = 8 if LANES == 16 else 6, 4


def _tile_product(rows: int, vectors: int) -> Any:
    """The intrinsic that multiplies into this many rows of this many vectors, held in registers."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def unpack(index: int) -> list[Any]:
            array, at, *strides = cgutils.unpack_tuple(builder, args[index])
            data = context.make_array(signature.args[index][0])(context, builder, array).data
            return [builder.gep(data, [at]), *strides]

        (c, c_row), (a, a_row, a_depth), (b, b_depth), (start, start_row) = map(unpack, range(4))
        depth, add, relu = args[4:]
        word, cells = depth.type, [(i, j) for i in range(rows) for j in range(vectors)]

        def offset(stride: Any, i: int, j: int) -> Any:
            return builder.add(builder.mul(stride, word(i)), word(j * LANES))

        sums = [cgutils.alloca_once_value(builder, VECTOR(None)) for _ in cells]
        with builder.if_then(add):
            for total, cell in zip(sums, cells, strict=True):
                builder.store(emit_load(builder, start, offset(start_row, *cell)), total)
        with cgutils.for_range(builder, depth) as loop:
            a_now = builder.gep(a, [builder.mul(loop.index, a_depth)])
            b_now = builder.gep(b, [builder.mul(loop.index, b_depth)])
            right = [emit_load(builder, b_now, word(j * LANES)) for j in range(vectors)]
            for (i, j), total in zip(cells, sums, strict=True):
                left = emit_splat(builder, builder.load(builder.gep(a_now, [offset(a_row, i, 0)])))
                terms = (left, right[j], builder.load(total))
                builder.store(emit_call(builder, f"fmuladd.v{LANES}f32", VECTOR, *terms), total)
        with builder.if_then(relu):
            for total in sums:
                builder.store(emit_gate(builder, builder.load(total), builder.load(total)), total)
        for total, cell in zip(sums, cells, strict=True):
            emit_store(builder, builder.load(total), c, offset(c_row, *cell))

    def typed(_: Any, c: Any, a: Any, b: Any, start: Any, depth: Any, add: Any, relu: Any) -> Any:
        matrices = (types.Tuple([x[0], *[types.int64] * (len(x) - 1)]) for x in (c, a, b, start))
        return types.void(*matrices, types.int64, types.boolean, types.boolean), codegen

    return intrinsic(typed)


_narrow, _wide = _tile_product(MOST_ROWS, 1), _tile_product(MOST_ROWS, 2)
_short_narrow, _short_wide = _tile_product(FEW_ROWS, 1), _tile_product(FEW_ROWS, 2)


@inlined
def multiply_onto(
    c: Matrix, a: Strided, b: Strided, shape: Shape, start: Matrix, add: bool, relu: bool
) -> None:
    """``c = a b``, perhaps plus ``start``, and perhaps through ReLU.

    The strides are between rows and columns for ``a``; and rows and panels of `PANEL` columns for
    ``b``. Columns are whole vectors, and rows overrun to a multiple of `FEW_ROWS`.
    """
    rows, depth, columns = shape
    for column in range(0, columns, PANEL):
        right, wide = (b[0], b[1] + column // PANEL * b[3], b[2]), columns - column >= PANEL
        row, end = 0, round_up(rows, FEW_ROWS)
        while row < end:
            target = (c[0], c[1] + row * c[2] + column, c[2])
            left = (a[0], a[1] + row * a[2], a[2], a[3])
            first = (start[0], start[1] + row * start[2] + column, start[2])
            is_tall = end - row == MOST_ROWS or end - row >= MOST_ROWS + FEW_ROWS
            if is_tall and wide:
                _wide(target, left, right, first, depth, add, relu)
            elif is_tall:
                _narrow(target, left, right, first, depth, add, relu)
            elif wide:
                _short_wide(target, left, right, first, depth, add, relu)
            else:
                _short_narrow(target, left, right, first, depth, add, relu)
            row += MOST_ROWS if is_tall else FEW_ROWS


@inlined
def multiply(c: Matrix, a: Strided, b: Strided, shape: Shape, add: bool) -> None:
    """``c = a b``, or ``c += a b``."""
    multiply_onto(c, a, b, shape, c, add, False)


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
