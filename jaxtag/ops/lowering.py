"""Choosing between an operation's portable form and its CPU kernel."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array

Result = TypeVar("Result")


def lower(portable: Callable[..., Result], cpu: Callable[..., Result], *operands: Array) -> Result:
    """Run ``cpu`` when compiled for the CPU in float32, and ``portable`` everywhere else."""
    if any(operand.dtype != jnp.float32 or operand.size == 0 for operand in operands):
        return portable(*operands)
    return jax.lax.platform_dependent(*operands, cpu=cpu, default=portable)
