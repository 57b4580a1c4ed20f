"""Images as lists of deposits. They are about 2% occupied, so only the last step is dense."""

import math
from typing import Literal, NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxtag.errors import JaxtagError
from jaxtag.jets import Jets
from jaxtag.kinematics import safe_sqrt

PHI_CELLS = 72
ETA_STEP, PHI_STEP = 0.1, 2 * math.pi / PHI_CELLS

Quantity = Literal["et", "e"]


class Pixels(NamedTuple):
    """Deposits in GeV at a row (η) and a column (φ). Deposits in one pixel add up."""

    row: Int[Array, " deposits"]
    column: Int[Array, " deposits"]
    value: Float[Array, " deposits"]


def wrap_columns(column: Int[Array, " *shape"]) -> Int[Array, " *shape"]:
    """The same azimuth, as a column from −36 to 35."""
    return (column + PHI_CELLS // 2) % PHI_CELLS - PHI_CELLS // 2


def pixelate(jet: Jets, quantity: Quantity = "et") -> Pixels:
    """One jet's energy E, or E_T = E / cosh η, on towers of 0.1 × 5° with a corner at η = φ = 0."""
    if quantity not in ("et", "e"):
        raise JaxtagError(f"unknown quantity {quantity!r}: choose 'et' or 'e'")
    jet = jet.zero_padded()
    cosh = jnp.cosh(jet.eta)
    et = jnp.where(jet.mass == 0, jet.pt, safe_sqrt(jnp.square(jet.pt) + (jet.mass / cosh) ** 2))
    row = jnp.floor(jet.eta * (1 / ETA_STEP)).astype(jnp.int32)
    column = jnp.floor(jet.phi * (1 / PHI_STEP)).astype(jnp.int32)
    return Pixels(row, wrap_columns(column), et if quantity == "et" else et * cosh)


def crop(pixels: Pixels, size: int) -> Float[Array, "size size"]:
    """The dense image around row 0 and column 0, which land at index (size // 2, size // 2)."""
    row, column = pixels.row + size // 2, pixels.column + size // 2
    inside = (row >= 0) & (row < size) & (column >= 0) & (column < size)
    index, value = jnp.where(inside, row * size + column, 0), jnp.where(inside, pixels.value, 0)
    image = jnp.zeros(size * size, value.dtype).at[index].add(value, mode="promise_in_bounds")
    return image.reshape(size, size)
