"""Vectors for Numba, sized for the processor that Numba compiles for.

LLVM lowers these to AVX-512, AVX2, NEON or whatever is there. Nothing checks bounds: callers
leave room after every buffer that they read or write by whole vectors.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

_features = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(
    ","
)
LANES = 16 if "+avx512f" in _features else 8 if "+avx" in _features else 4

VECTOR = ir.VectorType(ir.FloatType(), LANES)
INDICES = ir.VectorType(cgutils.int32_t, LANES)


class Vector(types.Type):
    """`LANES` float32 values in one register."""


vector = Vector("jaxtag.vector")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


def emit_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The address of ``array[index]``, from the first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [args[1]])


def emit_load(builder: Any, address: Any, offset: Any) -> Any:
    return builder.load(
        builder.bitcast(builder.gep(address, [offset]), VECTOR.as_pointer()), align=4
    )


def emit_store(builder: Any, value: Any, address: Any, offset: Any) -> None:
    builder.store(
        value, builder.bitcast(builder.gep(address, [offset]), VECTOR.as_pointer()), align=4
    )


def emit_splat(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(
        ir.VectorType(scalar.type, LANES)(None), scalar, cgutils.int32_t(0)
    )
    return builder.shuffle_vector(first, first, INDICES(None))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at ``array[index]``."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_load(builder, emit_address(context, builder, signature, args), args[1].type(0))

    return vector(array, types.int64), codegen


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a vector, starting at ``array[index]``."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit_store(
            builder, args[2], emit_address(context, builder, signature, args), args[1].type(0)
        )

    return types.void(array, types.int64, vector), codegen


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for ``array[index]`` to be brought into the cache. Any index is safe."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(
            emit_address(context, builder, signature, args), cgutils.voidptr_t
        )
        read, second_level, data = map(cgutils.int32_t, (0, 2, 1))
        emit_call(builder, "prefetch.p0", ir.VoidType(), address, read, second_level, data)

    return types.void(array, types.int64), codegen


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """A vector with the same value in every lane."""
    return vector(types.float32), lambda context, builder, signature, args: emit_splat(
        builder, args[0]
    )


def emit_gate(builder: Any, value: Any, gate: Any) -> Any:
    """``value`` with zeros where ``gate <= 0``. A NaN gate lets the value through."""
    return builder.select(builder.fcmp_ordered("<=", gate, VECTOR(None)), VECTOR(None), value)


def emit_call(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    prototype = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, prototype, f"llvm.{name}"), args
    )


def _binary(emit: Callable[[Any, Any, Any], Any], returns: Any = vector) -> Any:
    """The intrinsic on two vectors that ``emit(builder, a, b)`` builds."""

    def typed(_: Any, a: Any, b: Any) -> Any:
        return returns(vector, vector), lambda context, builder, signature, args: emit(
            builder, *args
        )

    return intrinsic(typed)


def _comparison(relation: str) -> Any:
    """An intrinsic that compares two vectors, and gives an integer with one bit per lane."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        lanes = builder.bitcast(builder.fcmp_ordered(relation, a, b), ir.IntType(LANES))
        return builder.zext(lanes, ir.IntType(64))

    return _binary(emit, types.int64)


def _define_operator(python: Callable[..., Any], instruction: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b))
    overload(python)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == vector else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
zero_where_not_positive = _binary(emit_gate)
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
difference = _binary(
    lambda builder, a, b: emit_call(builder, f"fabs.v{LANES}f32", VECTOR, builder.fsub(a, b))
)
equal, at_most = _comparison("=="), _comparison("<=")


@_binary
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """NaN if either is."""
    first = builder.or_(builder.fcmp_ordered(">", a, b), builder.fcmp_unordered("!=", a, a))
    return builder.select(first, a, b)


@intrinsic
def total(_: Any, values: Any) -> Any:
    """The sum of the lanes."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for level in reversed(range(LANES.bit_length() - 1)):
            partners = INDICES([lane ^ 2**level for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, cgutils.int32_t(0))

    return types.float32(vector), codegen


@intrinsic
def smallest(_: Any, values: Any) -> Any:
    """The smallest lane of a vector without negative lanes, whose bits then order as integers."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], INDICES)
        least = emit_call(builder, f"vector.reduce.umin.v{LANES}i32", cgutils.int32_t, bits)
        return builder.bitcast(least, ir.FloatType())

    return types.float32(vector), codegen


@intrinsic
def with_lane(_: Any, values: Any, lane: Any, scalar: Any) -> Any:
    """A vector with one lane replaced; unchanged if there is no such lane."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.icmp_signed(
            "==", INDICES(list(range(LANES))), emit_splat(builder, args[1])
        )
        return builder.select(chosen, emit_splat(builder, args[2]), args[0])

    return vector(vector, types.int32, types.float32), codegen


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(
        args[0], cgutils.true_bit
    )
