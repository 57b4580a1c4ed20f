"""Images as lists of deposits. They are about 2% occupied, so only the last step is dense."""

import math
from dataclasses import replace
from typing import Literal, NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxtag._utils.deposit import deposit
from jaxtag._utils.errors import JaxtagError
from jaxtag.jets import Jets
from jaxtag.jets.batching import map_jets, per_slot
from jaxtag.jets.kinematics import offsets_from_axis, safe_sqrt

PHI_CELLS = 72
FAR_ROW = 1000
ETA_STEP, PHI_STEP = 0.1, 2 * math.pi / PHI_CELLS

Quantity = Literal["et", "e"]


class Pixels(NamedTuple):
    """One jet's image as a list of deposits. Deposits in the same pixel add up.

    Attributes:
        row: Each deposit's index in η. A tower is 0.1 wide.
        column: Its index in φ. A tower is 5° wide.
        value: Its energy or transverse energy, in GeV.
    """

    row: Int[Array, " deposits"]
    column: Int[Array, " deposits"]
    value: Float[Array, " deposits"]


def wrap_columns(column: Int[Array, " *shape"]) -> Int[Array, " *shape"]:
    """The same azimuth, as a column from −36 to 35."""
    return (column + PHI_CELLS // 2) % PHI_CELLS - PHI_CELLS // 2


def pixelate(jet: Jets, quantity: Quantity = "et") -> Pixels:
    """Assign one jet's constituents to towers of 0.1 in η by 5° in φ.

    The grid is fixed in the detector, with a corner of a tower at η = φ = 0.

    Args:
        jet: One jet.
        quantity: "et" for the transverse energy E_T = E / cosh η, or "e" for the energy E.

    Returns:
        A deposit in GeV for each constituent slot, with the value 0 for padding.
    """
    if quantity not in ("et", "e"):
        raise JaxtagError(f"unknown quantity {quantity!r}: choose 'et' or 'e'")
    jet = jet.zero_padded()
    cosh = jnp.cosh(jet.eta)
    et = jnp.where(jet.mass == 0, jet.pt, safe_sqrt(jnp.square(jet.pt) + (jet.mass / cosh) ** 2))
    row = jnp.floor(jet.eta * (1 / ETA_STEP)).astype(jnp.int32)
    column = jnp.floor(jet.phi * (1 / PHI_STEP)).astype(jnp.int32)
    return Pixels(row, wrap_columns(column), et if quantity == "et" else et * cosh)


def at_tower_centres(jet: Jets) -> Jets:
    row, column, _ = pixelate(jet)
    return replace(jet, eta=(row + 0.5) * ETA_STEP, phi=(column + 0.5) * PHI_STEP)


def magnify(jet: Jets, quantity: Quantity, zoom: float) -> Pixels:
    """`pixelate` on a grid ``zoom`` times finer, with a pixel centred on the jet's axis."""
    eta, phi = offsets_from_axis(jet)
    row, column = (
        jnp.round(x * (zoom / step)).astype(jnp.int32)
        for x, step in ((eta, ETA_STEP), (phi, PHI_STEP))
    )
    # This grid does not close in φ. What lies beyond its 72 columns moves to a row that no crop keeps.
    row = jnp.where(column == wrap_columns(column), row, FAR_ROW)
    return Pixels(row, wrap_columns(column), pixelate(jet, quantity).value)


def drop_soft_pixels(jets: Jets, threshold: float) -> Jets:
    """Remove the constituents of every tower whose summed E_T is below a threshold.

    Args:
        jets: A batch of jets, or one.
        threshold: The lowest E_T of a tower of 0.1 × 5° that is kept, in GeV.

    Returns:
        The jets, with the removed constituents turned into padding.
    """
    return replace(jets, pt=map_jets(_hard_pt, jets, {"threshold": threshold}))


def _hard_pt(jet: Jets, threshold: float) -> Float[Array, " constituents"]:
    row, column, value = pixelate(jet)
    together = (row[:, None] == row[None]) & (column[:, None] == column[None])
    return per_slot(jnp.where((together * value[:, None]).sum(axis=0) >= threshold, jet.pt, 0))


def survives_crop(pixels: Pixels, size: int) -> Bool[Array, " deposits"]:
    row, column = pixels.row + size // 2, pixels.column + size // 2
    return (row >= 0) & (row < size) & (column >= 0) & (column < size)


def crop(pixels: Pixels, size: int) -> Float[Array, "size size"]:
    """Sum one jet's deposits into a square image around row 0 and column 0.

    Args:
        pixels: The jet's deposits. Those outside the square are left out.
        size: The number of pixels along each side.

    Returns:
        The image in GeV, indexed [η, φ]. Row 0 and column 0 land at the index (size // 2, size // 2).
    """
    inside, cell = (
        survives_crop(pixels, size),
        (pixels.row + size // 2) * size + pixels.column + size // 2,
    )
    value = jnp.where(inside, pixels.value, 0)
    return deposit(jnp.where(inside, cell, 0), value[:, None], size * size).reshape(size, size)
