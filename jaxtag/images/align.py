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
    """``term`` of each deposit, joined. A CPU does best with a loop, which keeps no table of all pairs."""

    def loop(*columns: Array) -> Array:
        start = 0 * columns[-1]
        return jax.lax.scan(lambda x, own: (join(x, term(*own)), None), start, columns)[0]

    def table(*columns: Array) -> Array:
        return join.reduce(jax.vmap(term)(*columns))

    return jax.lax.platform_dependent(*columns, cpu=loop, default=table)


def find_maxima(pixels: Pixels, count: int = 3) -> Pixels:
    """The largest pixels that none of their 3 × 3 neighbours exceeds, in falling order.

    Equal pixels rank by row, then column. Where maxima run out, the largest one's position
    repeats with value 0, which makes the steps that would use it do nothing.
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
    """Move the given pixel to row 0 and column 0, periodically in φ."""
    return Pixels(pixels.row - row, wrap_columns(pixels.column - column), pixels.value)


def rotate(pixels: Pixels, row: Index, column: Index) -> Pixels:
    """Turn the image about (0, 0) until the given pixel is at 12 o'clock, towards rising rows.

    Each new pixel is the bilinear interpolation of the old image at the point that it came from,
    as in ``scipy.ndimage``. Seen from a deposit, that reaches at most 3 × 3 new pixels.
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
    """Mirror the columns about column 0, if asked."""
    return pixels._replace(column=jnp.where(mirror, -pixels.column, pixels.column))
