"""The steps that align one jet's image: maxima, shift, rotation and flip."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Int

from jaxtag.images.pixels import PHI_CELLS, Pixels, wrap_columns

Index = Int[Array, ""]


def _over_deposits(join: Any, term: Callable[..., Array], *columns: Array) -> Array:
    """Evaluate ``term`` for each deposit, and reduce the results with ``join``, such as a sum or a maximum.

    A CPU does this fastest in a loop, which needs no table of all the pairs of deposits.
    """

    def loop(*columns: Array) -> Array:
        start = 0 * columns[-1]
        return jax.lax.scan(lambda x, own: (join(x, term(*own)), None), start, columns)[0]

    def table(*columns: Array) -> Array:
        return join.reduce(jax.vmap(term)(*columns))

    return jax.lax.platform_dependent(*columns, cpu=loop, default=table)


def find_maxima(pixels: Pixels, count: int = 3) -> Pixels:
    """Find the largest local maxima of one jet's image.

    A local maximum is a pixel that none of its 3 × 3 neighbours exceeds. Equal pixels rank by row, and then by
    column. Where the maxima run out, the largest one's position is repeated with the value 0, so that the
    rotation or flip that would use it does nothing.

    Args:
        pixels: The jet's deposits.
        count: How many maxima to find.

    Returns:
        The row, the column and the summed value in GeV of each maximum, in falling order.
    """
    row, column = pixels.row, wrap_columns(pixels.column)
    cell = row * PHI_CELLS + column + PHI_CELLS // 2

    def in_cell(other: Array, x: Array) -> Array:
        return jnp.where(other == cell, x, 0)

    def nearby(other_row: Array, other_column: Array, x: Array) -> Array:
        rows, columns = jnp.abs(other_row - row), jnp.abs(other_column - column)
        return jnp.where((rows <= 1) & ((columns <= 1) | (columns == PHI_CELLS - 1)), x, 0)

    peaks = _over_deposits(jnp.add, in_cell, cell, pixels.value)
    if count > 1:  # no neighbour can exceed the largest
        peaks *= peaks >= _over_deposits(jnp.maximum, nearby, row, column, peaks)

    cells, heights = [], []
    for _ in range(count):
        heights.append(peaks.max())
        cells.append(jnp.where(peaks == heights[-1], cell, jnp.iinfo(cell.dtype).max).min())
        peaks = jnp.where(cell == cells[-1], 0, peaks)
    height = jnp.stack(heights)
    row, column = jnp.divmod(jnp.where(height > 0, jnp.stack(cells), cells[0]), PHI_CELLS)
    return Pixels(row, column - PHI_CELLS // 2, height)


def shift(pixels: Pixels, row: Index, column: Index) -> Pixels:
    """Translate one jet's image so that a given pixel moves to row 0 and column 0.

    Args:
        pixels: The jet's deposits.
        row: The row (η index) of the pixel that becomes the centre.
        column: Its column (φ index).

    Returns:
        The moved deposits. The columns are periodic in φ, and run from −36 to 35.
    """
    return Pixels(pixels.row - row, wrap_columns(pixels.column - column), pixels.value)


def rotate(pixels: Pixels, row: Index, column: Index) -> Pixels:
    """Turn one jet's image about (0, 0) until a given pixel is at 12 o'clock, towards rising rows.

    Each new pixel is the bilinear interpolation of the old image at the point that it came from, as in
    ``scipy.ndimage``. One deposit therefore contributes to at most 3 × 3 new pixels.

    Args:
        pixels: The jet's deposits, after `shift`.
        row: The row of the pixel to turn upwards, usually the second maximum.
        column: Its column. If both are 0, the image is not turned.

    Returns:
        The deposits of the turned image. There are nine for each old one, some with the value 0.
    """
    dtype = pixels.value.dtype
    length = jnp.sqrt((row**2 + column**2).astype(dtype))
    cos, sin = jnp.where(length > 0, row / length.clip(1), 1), column / length.clip(1)
    old_row, old_column = pixels.row.astype(dtype), pixels.column.astype(dtype)
    exact_row, exact_column = cos * old_row + sin * old_column, cos * old_column - sin * old_row

    def share(row_step: int, column_step: int) -> Pixels:
        new_row, new_column = jnp.round(exact_row) + row_step, jnp.round(exact_column) + column_step
        up, right = new_row - exact_row, new_column - exact_column
        weights = [
            (1 - jnp.abs(x)).clip(0) for x in (cos * up - sin * right, sin * up + cos * right)
        ]
        return Pixels(
            new_row.astype(jnp.int32),
            new_column.astype(jnp.int32),
            pixels.value * weights[0] * weights[1],
        )

    shares = [share(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1)]
    return Pixels(*map(jnp.concatenate, zip(*shares, strict=True)))


def flip(pixels: Pixels, mirror: Bool[Array, ""]) -> Pixels:
    """Return the ``pixels`` reflected in φ about column 0 if ``mirror`` is true, and unchanged otherwise."""
    return pixels._replace(column=jnp.where(mirror, -pixels.column, pixels.column))
