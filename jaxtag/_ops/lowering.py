"""Choosing between an operation's portable form and its CPU kernel."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

Result = TypeVar("Result")


def lower(portable: Callable[..., Result], cpu: Callable[..., Result], *operands: Any) -> Result:
    """Run ``cpu`` when compiled for the CPU in float32, and ``portable`` everywhere else."""
    if any(
        operand.dtype != jnp.float32 or operand.size == 0 for operand in jax.tree.leaves(operands)
    ):
        return portable(*operands)

    def cpu_with_types(*operands: Any) -> Result:
        # Under shard_map, a foreign call's results are not known to vary over devices as its
        # operands do. Choosing between two copies by the operands says so, and XLA drops the choice.
        anything = jnp.stack([x[(0,) * x.ndim] for x in jax.tree.leaves(operands)]).any()
        return jax.tree.map(lambda x: jnp.where(anything, x, x), cpu(*operands))

    return jax.lax.platform_dependent(*operands, cpu=cpu_with_types, default=portable)
