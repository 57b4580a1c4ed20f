"""Exponentials and logarithms of vectors, to float32's precision."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba.extending import intrinsic

from jaxtag._ops.cpu.compiling import inlined
from jaxtag._ops.cpu.simd import INDICES, LANES, VECTOR, emit_call, splat, vector

MANTISSA_BITS, MOST_POWER = 23, 60.0
ROOT_HALF_BITS = int(np.float32(0.5**0.5).view(np.int32))


def _constant(value: float) -> Any:
    return VECTOR([value] * LANES)


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    *lower, series = map(_constant, coefficients)
    for term in reversed(lower):
        series = emit_call(builder, f"fmuladd.v{LANES}f32", VECTOR, series, x, term)
    return series


@intrinsic
def exp(_: Any, x: Any) -> Any:
    """Held between 2⁻⁶⁰ and 2⁶⁰. NaN stays NaN."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        power = builder.fmul(args[0], _constant(math.log2(math.e)))
        for relation, limit in (">", MOST_POWER), ("<", -MOST_POWER):
            beyond = builder.fcmp_ordered(relation, power, _constant(limit))
            power = builder.select(beyond, _constant(limit), power)
        # Adding 1.5 × 2²³ rounds to a whole number, and leaves it in the lowest bits.
        rounder = _constant(1.5 * 2**MANTISSA_BITS + 127)
        shifted = builder.fadd(power, rounder)
        whole = builder.shl(builder.bitcast(shifted, INDICES), INDICES([MANTISSA_BITS] * LANES))
        rest = builder.fsub(power, builder.fsub(shifted, rounder))
        series = [math.log(2) ** order / math.factorial(order) for order in range(7)]
        return builder.fmul(_polynomial(builder, rest, series), builder.bitcast(whole, VECTOR))

    return vector(vector), codegen


@intrinsic
def log(_: Any, x: Any) -> Any:
    """Of positive, finite numbers."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # x = 2ᵏ m with m between √½ and √2, and ln m = 2 artanh((m − 1) / (m + 1)).
        bits, shift = builder.bitcast(args[0], INDICES), INDICES([MANTISSA_BITS] * LANES)
        k = builder.ashr(builder.sub(bits, INDICES([ROOT_HALF_BITS] * LANES)), shift)
        m = builder.bitcast(builder.sub(bits, builder.shl(k, shift)), VECTOR)
        s = builder.fdiv(builder.fsub(m, _constant(1.0)), builder.fadd(m, _constant(1.0)))
        series = _polynomial(builder, builder.fmul(s, s), [2 / odd for odd in (1, 3, 5, 7, 9)])
        whole = builder.fmul(builder.sitofp(k, VECTOR), _constant(math.log(2)))
        return builder.fadd(whole, builder.fmul(s, series))

    return vector(vector), codegen


@inlined
def sigmoid(x: Any) -> Any:
    one = splat(np.float32(1))
    return one / (one + exp(x * splat(np.float32(-1))))
