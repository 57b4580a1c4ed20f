"""Four-momenta as rows of float64, in which E² − p² is safe.

Azimuths come and go as float32, and keep their relative precision in the much faster float32
functions. A small rapidity would not: it is the logarithm of a number near 1.
"""

import math

import numpy as np
from jaxtyping import Float

from jaxtag._ops.cpu.compiling import inlined

PX, PY, PLUS, MINUS, PT, MASS = range(6)  # PLUS and MINUS are E ± pz
Rows = Float[np.ndarray, "slots 6"]


@inlined
def set_momentum(rows: Rows, slot: int, pt: float, y: float, phi: float, mass: float) -> None:
    rows[slot, PT], rows[slot, MASS] = pt, mass
    cos, sin = np.float64(math.cos(phi)), np.float64(math.sin(phi))
    length = pt * (3 - cos * cos - sin * sin) / 2  # rounding must turn the vector, never stretch it
    rows[slot, PX], rows[slot, PY] = length * cos, length * sin
    mt, boost = math.sqrt(rows[slot, PT] ** 2 + rows[slot, MASS] ** 2), math.exp(np.float64(y))
    rows[slot, PLUS], rows[slot, MINUS] = mt * boost, mt / boost


@inlined
def add_momentum(rows: Rows, slot: int, other: int) -> None:
    for part in range(MINUS + 1):
        rows[slot, part] += rows[other, part]
    pt2 = rows[slot, PX] ** 2 + rows[slot, PY] ** 2
    rows[slot, PT] = math.sqrt(pt2)
    rows[slot, MASS] = math.sqrt(max(rows[slot, PLUS] * rows[slot, MINUS] - pt2, 0))


@inlined
def rapidity(rows: Rows, slot: int) -> float:
    return math.log(rows[slot, PLUS] / rows[slot, MINUS]) / 2


@inlined
def azimuth(rows: Rows, slot: int) -> float:
    return math.atan2(np.float32(rows[slot, PY]), np.float32(rows[slot, PX]))
