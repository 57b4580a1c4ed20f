"""The costly passes over a file's constituents, each fused into one loop that leaves other threads running."""

import ctypes
import math
from functools import cache
from typing import Any

import numba
import numpy as np
from jaxtyping import Float, Int, Shaped
from numba import carray, types

from jaxtag._ops.cpu.compiling import c_function, inlined

MANTISSA_BITS, ROOT_HALF_BITS = 52, int(np.float64(0.5**0.5).view(np.int64))
TAN_22_DEGREES = math.tan(math.pi / 8)
# Taylor's series of artanh(s) / s and arctan(s) / s in s², from the highest power. Both are good to 10⁻¹⁰.
ARTANH = tuple(1 / odd for odd in range(11, 0, -2))
ARCTAN = tuple((-1) ** (odd // 2) / odd for odd in range(21, 0, -2))


@inlined
def _series(s: float, terms: Any) -> float:
    total = 0.0
    for term in terms:
        total = total * (s * s) + term
    return s * total


@inlined
def _log(x: float) -> float:
    """Unlike the C library's, this and `_azimuth` let a loop work on several numbers at once."""
    bits = np.float64(x).view(np.int64)
    power = (bits - ROOT_HALF_BITS) >> MANTISSA_BITS
    rest = np.int64(bits - (power << MANTISSA_BITS)).view(np.float64)
    return np.int32(power) * math.log(2) + 2 * _series((rest - 1) / (rest + 1), ARTANH)


@inlined
def _azimuth(x: float, y: float) -> float:
    is_steep = abs(y) > abs(x)
    low, high = (abs(x), abs(y)) if is_steep else (abs(y), abs(x))
    is_wide = low > TAN_22_DEGREES * high
    tangent = (low - high if is_wide else low) / (low + high if is_wide else high)
    angle = _series(tangent, ARCTAN) + (math.pi / 4 if is_wide else 0.0)
    angle = math.pi / 2 - angle if is_steep else angle
    return math.copysign(math.pi - angle if x < 0 else angle, y)


def _polar(px: Any, py: Any, pz: Any, energy: Any, result: Any, length: int) -> int:
    out, doubtful = carray(result, (4, length)), 0
    for i in range(length):
        x, y, z, e = np.float64(px[i]), np.float64(py[i]), np.float64(pz[i]), np.float64(energy[i])
        pt, momentum = math.sqrt(x * x + y * y), math.sqrt(x * x + y * y + z * z)
        square, is_padding = (e - momentum) * (abs(e) + momentum), pt == 0
        eta, phi = math.copysign(_log((abs(z) + momentum) / pt), z), _azimuth(x, y)
        out[0, i] = pt
        out[1, i] = 0.0 if is_padding else eta
        out[2, i] = 0.0 if is_padding else phi
        out[3, i] = math.copysign(math.sqrt(abs(square)), square)
        doubtful += (is_padding & ((z != 0) | (e != 0))) | (not abs(square) < np.inf)
    return doubtful


def _filled(
    a: Any, b: Any, c: Any, d: Any, steps: Any, jets: int, width: int, sizes: Any, slots: Any
) -> int:
    found = 0
    for jet in range(jets):
        before = found
        for slot in range(width):
            at = jet * steps[0] + slot * steps[1]
            if abs(a[at]) + abs(b[at]) + (abs(c[at]) + abs(d[at])) != 0:
                slots[found] = slot
                found += 1
        sizes[jet] = found - before
    return found


def _gather(values: Any, steps: Any, jets: int, sizes: Any, slots: Any, out: Any) -> int:
    done = 0
    for jet in range(jets):
        for i in range(done, done + sizes[jet]):
            out[i] = values[jet * steps[0] + slots[i] * steps[1]]
        done += sizes[jet]
    return done


@cache
def _compiled(function: Any, dtypes: tuple[str | None, ...]) -> Any:
    kinds = [types.CPointer(numba.from_dtype(np.dtype(x))) if x else types.int64 for x in dtypes]
    built = c_function(types.int64(*kinds))(function)
    # Plain addresses are far quicker to pass than ctypes's typed pointers.
    plain = ctypes.CFUNCTYPE(
        ctypes.c_int64, *(ctypes.c_void_p if x else ctypes.c_int64 for x in dtypes)
    )
    return built, plain(built.address)


def _call(function: Any, *arguments: Any) -> int:
    """Arrays are passed as pointers to their first elements."""
    dtypes = tuple(x.dtype.str if isinstance(x, np.ndarray) else None for x in arguments)
    _, call = _compiled(function, dtypes)
    return call(*(x.ctypes.data if isinstance(x, np.ndarray) else x for x in arguments))


def _floats(columns: tuple[np.ndarray, ...]) -> list[np.ndarray]:
    dtype = np.float32 if np.result_type(*columns, np.float32) == np.float32 else np.float64
    return [np.asarray(x, dtype) for x in columns]


def _steps(values: np.ndarray) -> Int[np.ndarray, " 2"]:
    return np.array(values.strides, np.int64) // values.itemsize


def _is_addressable(values: np.ndarray) -> bool:
    return values.flags.aligned and not any(x % values.itemsize for x in values.strides)


def polar(*vectors: Float[np.ndarray, " n"]) -> Float[np.ndarray, "4 n"] | None:
    """`jaxtag.jets.conversions.polar` in float32. None if that has a fault to name."""
    length = len(vectors[0])
    result = np.empty((4, length), np.float32)
    is_doubtful = _call(_polar, *map(np.ascontiguousarray, _floats(vectors)), result, length)
    return None if is_doubtful else result


def filled_slots(
    *columns: Shaped[np.ndarray, "jets width"],
) -> tuple[Int[np.ndarray, " jets"], Int[np.ndarray, " filled"]]:
    """How many slots of each jet are not zero in all of up to four columns, and which."""
    arrays = _floats(columns)
    if len({x.strides for x in arrays}) > 1 or not all(map(_is_addressable, arrays)):
        arrays = [x.copy() for x in arrays]
    jets, width = arrays[0].shape
    sizes, slots = np.empty(jets, np.int32), np.empty(jets * width, np.int32)
    found = _call(_filled, *(arrays * 4)[:4], _steps(arrays[0]), jets, width, sizes, slots)
    return sizes, slots[:found]


def gather(
    values: Shaped[np.ndarray, "jets width"],
    sizes: Int[np.ndarray, " jets"],
    slots: Int[np.ndarray, " filled"],
) -> Shaped[np.ndarray, " filled"]:
    """The values in the slots that `filled_slots` found, end to end."""
    if values.itemsize not in (4, 8):
        return values[np.repeat(np.arange(len(sizes)), sizes), slots]
    words = (values if _is_addressable(values) else values.copy()).view(f"u{values.itemsize}")
    out = np.empty(len(slots), words.dtype)
    _call(_gather, words, _steps(words), len(sizes), sizes, slots, out)
    return out.view(values.dtype)
