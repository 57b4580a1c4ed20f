"""Adding values into the cells of a grid."""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

Cells = Int[Array, " deposits"]
Values = Float[Array, "deposits channels"]
Grid = Float[Array, "cells channels"]


def by_scatter(cell: Cells, values: Values, cells: int) -> Grid:
    return jax.ops.segment_sum(values, cell, cells)


def by_product(cell: Cells, values: Values, cells: int) -> Grid:
    """A TPU scatters slowly. A cell's number has two digits here, and each is one-hot."""
    base = (
        math.isqrt(cells - 1) + 1 if isinstance(cells, int) else 1
    )  # it can be symbolic during an export
    high, low = (
        (digit[:, None] == jnp.arange(count)[None]).astype(values.dtype)
        for digit, count in zip(
            jnp.divmod(cell, base), ((cells + base - 1) // base, base), strict=True
        )
    )
    grid = jnp.einsum("dh,dlc->hlc", high, low[:, :, None] * values[:, None], precision="highest")
    return grid.reshape(-1, values.shape[1])[:cells]


def deposit(cell: Cells, values: Values, cells: int) -> Grid:
    """The sum of the values in each of the cells, which are numbered from 0. Other numbers are in none."""
    return jax.lax.platform_dependent(
        cell, values, tpu=partial(by_product, cells=cells), default=partial(by_scatter, cells=cells)
    )


def with_row(table: Grid, row: Int[Array, ""], values: Float[Array, " channels"]) -> Grid:
    """The table with one row replaced. A number outside the table changes nothing."""
    return jax.lax.platform_dependent(
        tpu=lambda: jnp.where((jnp.arange(table.shape[0]) == row)[:, None], values[None], table),
        default=lambda: table.at[row].set(values, mode="drop", wrap_negative_indices=False),
    )
