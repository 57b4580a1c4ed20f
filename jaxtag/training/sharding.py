"""Sharing each batch between all the devices, of this process and of any others."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Bool, Int

AXIS = "jets"


def all_devices() -> Mesh:
    return Mesh(np.array(jax.devices()), (AXIS,))


def axis_of(mesh: Mesh) -> str | None:
    return AXIS if mesh.size > 1 else None


def replicate(mesh: Mesh, tree: Any) -> Any:
    """A copy on every device. Every process passes the same values."""
    everywhere = NamedSharding(mesh, PartitionSpec())
    if jax.process_count() == 1:
        return jax.device_put(tree, everywhere)
    return jax.tree.map(
        lambda x: jax.make_array_from_process_local_data(everywhere, np.asarray(x)), tree
    )


def batches(
    mesh: Mesh, rows: Int[Array, " jets"], size: int
) -> tuple[Int[Array, "batches size"], Bool[Array, "batches size"]]:
    """Each batch's rows, and which of them count. Others fill the last, and make all divide between the devices.

    They are rows of other batches, so that a user's batch normalisation sees ordinary jets.
    """
    size = min(size, len(rows))
    within = jnp.arange(size + -size % mesh.size)[None]
    places = jnp.arange(0, len(rows), size)[:, None] + within
    return rows[places % len(rows)], (places < len(rows)) & (within < size)


def on_own_rows(mesh: Mesh, work: Callable[..., Any], split: Sequence[Any], *shared: Any) -> Any:
    """``work(*split, *shared)`` on each device's part of every batch. All must come to one result."""
    if mesh.size == 1:
        return work(*split, *shared)
    specs = (*[PartitionSpec(None, AXIS)] * len(split), *[PartitionSpec()] * len(shared))
    return jax.shard_map(
        work, mesh=mesh, in_specs=specs, out_specs=PartitionSpec(), check_vma=False
    )(*split, *shared)


def between_processes(work: Callable[[Any], Any], jets: Any) -> Any:
    """``work(jets)``, with each process doing a share. All pass the same jets, and all get every result."""
    count, rows = jax.process_count(), len(jax.tree.leaves(jets)[0])
    if count == 1:
        return work(jets)
    size = -(-rows // count)
    own = work(jax.tree.map(lambda x: x[size * jax.process_index() :][:size], jets))
    padded = jax.tree.map(lambda x: np.pad(x, [(0, size - len(x))] + [(0, 0)] * (x.ndim - 1)), own)
    return jax.tree.map(
        lambda x: np.concatenate(x)[:rows], multihost_utils.process_allgather(padded)
    )
