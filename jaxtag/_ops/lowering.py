"""Choosing between an operation's portable form and its CPU kernel."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from jaxtag import devices
from jaxtag._utils.switches import LOWERINGS

Result = TypeVar("Result")


@contextmanager
def lowerings(enabled: bool) -> Iterator[None]:
    """Turn all of jaxtag's own kernels on or off, for the code in a ``with`` block.

    With them off, every operation runs its plain JAX definition, as all but the GRU do on a GPU or a TPU.
    That allows forward-mode and second derivatives, and helps in debugging. The environment
    variable ``JAXTAG_LOWERINGS=0`` turns them off for a whole process or command.

    Args:
        enabled: Whether the kernels are used.

    Returns:
        A context manager.

    Example:
        >>> with jaxtag.lowerings(False):
        ...     scores, slopes = jax.jvp(tagger.score, (jets,), (direction,))
    """
    with LOWERINGS(enabled):
        yield


def lowerings_enabled() -> bool:
    return bool(LOWERINGS.value)


def uses_cpu_kernels() -> bool:
    """Where they are not used, Numba is not even imported."""
    return lowerings_enabled() and devices.platform() == "cpu"


def lower(portable: Callable[..., Result], cpu: Callable[..., Result], *operands: Any) -> Result:
    """Run ``cpu`` when compiled for the CPU in float32, and ``portable`` everywhere else."""
    if not uses_cpu_kernels() or any(
        operand.dtype != jnp.float32 or operand.size == 0 for operand in jax.tree.leaves(operands)
    ):
        return portable(*operands)

    def cpu_with_types(*operands: Any) -> Result:
        # Under shard_map, a foreign call's results are not known to vary over devices as its
        # operands do. Choosing between two copies by the operands says so, and XLA drops the choice.
        anything = jnp.stack([x[(0,) * x.ndim] for x in jax.tree.leaves(operands)]).any()
        return jax.tree.map(lambda x: jnp.where(anything, x, x), cpu(*operands))

    is_sharded = bool(jax.sharding.get_abstract_mesh().manual_axes)
    return jax.lax.platform_dependent(
        *operands, cpu=cpu_with_types if is_sharded else cpu, default=portable
    )
