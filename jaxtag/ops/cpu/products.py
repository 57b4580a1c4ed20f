"""Matrix products inside a kernel, on strided pieces of flat arrays."""

from typing import Any

import numpy as np
from jaxtyping import Float
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from jaxtag.ops.cpu.bridge import inlined
from jaxtag.ops.cpu.simd import LANES, VECTOR, emit_call, emit_load, emit_splat, emit_store
from jaxtag.ops.cpu.tiles import ROWS

Flat = Float[np.ndarray, " elements"]
Strided = tuple[Flat, int, int, int]
"""An array, the index of a matrix's first element, and two strides."""

PANEL = 2 * LANES


def _tile_product(vectors: int) -> Any:
    """The intrinsic that multiplies into `ROWS` rows of this many vectors, held in registers."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        c, c_at, c_row, a, a_at, a_row, a_depth, b, b_at, b_depth, depth, add = args
        word = depth.type
        c, a, b = (
            builder.gep(context.make_array(signature.args[i])(context, builder, x).data, [at])
            for i, x, at in ((0, c, c_at), (3, a, a_at), (7, b, b_at))
        )
        cells = [(row, column) for row in range(ROWS) for column in range(vectors)]
        offsets = [builder.add(builder.mul(c_row, word(i)), word(j * LANES)) for i, j in cells]
        sums = [cgutils.alloca_once_value(builder, VECTOR(None)) for _ in cells]
        with builder.if_then(add):
            for total, at in zip(sums, offsets, strict=True):
                builder.store(emit_load(builder, c, at), total)
        with cgutils.for_range(builder, depth) as loop:
            a_now, b_now = (
                builder.gep(x, [builder.mul(loop.index, step)])
                for x, step in ((a, a_depth), (b, b_depth))
            )
            right = [emit_load(builder, b_now, word(j * LANES)) for j in range(vectors)]
            for (i, j), total in zip(cells, sums, strict=True):
                left = emit_splat(
                    builder, builder.load(builder.gep(a_now, [builder.mul(a_row, word(i))]))
                )
                fma = emit_call(
                    builder, f"fmuladd.v{LANES}f32", VECTOR, left, right[j], builder.load(total)
                )
                builder.store(fma, total)
        for total, at in zip(sums, offsets, strict=True):
            emit_store(builder, builder.load(total), c, at)

    def typed(
        _: Any, c: Any, c_at: Any, c_row: Any, a: Any, a_at: Any, a_row: Any, a_depth: Any,
        b: Any, b_at: Any, b_depth: Any, depth: Any, add: Any,
    ) -> Any:  # fmt: skip
        n = types.int64
        return types.void(c, n, n, a, n, n, n, b, n, n, n, types.boolean), codegen

    return intrinsic(typed)


_narrow, _wide = _tile_product(1), _tile_product(2)


@inlined
def multiply(
    c: tuple[Flat, int, int], a: Strided, b: Strided, shape: tuple[int, int, int], add: bool
) -> None:
    """``c = a b``, or ``c += a b``, for a ``shape`` of (rows, depth, columns).

    The strides are between rows for ``c``; rows and columns for ``a``; and rows and panels of
    `PANEL` columns for ``b``. Columns are whole vectors, and rows overrun to a multiple of `ROWS`.
    """
    rows, depth, columns = shape
    for column in range(0, columns, PANEL):
        b_at = b[1] + column // PANEL * b[3]
        for row in range(0, rows, ROWS):
            c_at, a_at = c[1] + row * c[2] + column, a[1] + row * a[2]
            if columns - column >= PANEL:
                _wide(c[0], c_at, c[2], a[0], a_at, a[2], a[3], b[0], b_at, b[2], depth, add)
            else:
                _narrow(c[0], c_at, c[2], a[0], a_at, a[2], a[3], b[0], b_at, b[2], depth, add)
