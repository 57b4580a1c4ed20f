"""Register tiles: the inner loop of a matrix product, as Numba intrinsics."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from jaxtag._ops.cpu.simd import (
    LANES,
    VECTOR,
    emit_address,
    emit_call,
    emit_load,
    emit_splat,
    emit_store,
    vector,
)

# A tile of ROWS × COLUMNS vectors, and the vectors that feed it, just fill the registers.
ROWS = 8 if LANES == 16 else 4
COLUMNS = 3
SLACK = COLUMNS * LANES

tile = types.UniTuple(vector, ROWS * COLUMNS)


def _tile_offsets(builder: Any, row_stride: Any) -> list[Any]:
    word = row_stride.type
    return [
        builder.add(builder.mul(row_stride, word(row)), word(column * LANES))
        for row in range(ROWS)
        for column in range(COLUMNS)
    ]


@intrinsic
def load_rows(_: Any, array: Any, index: Any, stride: Any) -> Any:
    """`ROWS` vectors, ``stride`` elements apart."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = emit_address(context, builder, signature, args)
        offsets = [builder.mul(args[2], args[2].type(row)) for row in range(ROWS)]
        return cgutils.pack_array(builder, [emit_load(builder, address, at) for at in offsets])

    return types.UniTuple(vector, ROWS)(array, types.int64, types.int64), codegen


@intrinsic
def splat_rows(_: Any, array: Any, index: Any) -> Any:
    """`ROWS` consecutive elements, each spread over a vector."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = emit_address(context, builder, signature, args)
        scalars = [builder.load(builder.gep(address, [args[1].type(row)])) for row in range(ROWS)]
        return cgutils.pack_array(builder, [emit_splat(builder, scalar) for scalar in scalars])

    return types.UniTuple(vector, ROWS)(array, types.int64), codegen


@intrinsic
def spread(_: Any, rows: Any) -> Any:
    """The tile whose columns all equal ``rows``."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = cgutils.unpack_tuple(builder, args[0])
        return cgutils.pack_array(builder, [value for value in values for _ in range(COLUMNS)])

    return tile(rows), codegen


@intrinsic
def load_tile(_: Any, array: Any, index: Any, row_stride: Any) -> Any:
    """A tile whose rows are ``row_stride`` elements apart."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = emit_address(context, builder, signature, args)
        offsets = _tile_offsets(builder, args[2])
        return cgutils.pack_array(builder, [emit_load(builder, address, at) for at in offsets])

    return tile(array, types.int64, types.int64), codegen


@intrinsic
def store_tile(_: Any, array: Any, index: Any, row_stride: Any, values: Any) -> Any:
    """The inverse of `load_tile`."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = emit_address(context, builder, signature, args)
        offsets = _tile_offsets(builder, args[2])
        for value, at in zip(cgutils.unpack_tuple(builder, args[3]), offsets, strict=True):
            emit_store(builder, value, address, at)

    return types.void(array, types.int64, types.int64, tile), codegen


@intrinsic
def add_outer(_: Any, total: Any, rows: Any, columns: Any) -> Any:
    """``total[i, j] + rows[i] * columns[j]``, as fused multiply-adds."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fma = f"fmuladd.v{LANES}f32"
        sums, left, right = (cgutils.unpack_tuple(builder, arg) for arg in args)
        return cgutils.pack_array(
            builder,
            [
                emit_call(builder, fma, VECTOR, left[i // COLUMNS], right[i % COLUMNS], s)
                for i, s in enumerate(sums)
            ],
        )

    return tile(tile, types.UniTuple(vector, ROWS), types.UniTuple(vector, COLUMNS)), codegen
