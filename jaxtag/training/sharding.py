"""Sharing each batch between all the devices, of this process and of any others."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Int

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


def batches(mesh: Mesh, rows: Int[Array, " jets"], size: int) -> Int[Array, "batches size"]:
    """Rows of −1 fill the last batch, and make every batch divide between the devices."""
    size = min(size, len(rows))
    whole = jnp.pad(rows, (0, -len(rows) % size), constant_values=-1).reshape(-1, size)
    return jnp.pad(whole, ((0, 0), (0, -size % mesh.size)), constant_values=-1)


def on_own_rows(
    mesh: Mesh, work: Callable[..., Any], rows: Int[Array, "batches size"], *shared: Any
) -> Any:
    """``work(rows, *shared)`` on each device's part of every batch. All must come to one result."""
    if mesh.size == 1:
        return work(rows, *shared)
    specs = (PartitionSpec(None, AXIS), *[PartitionSpec()] * len(shared))
    return jax.shard_map(
        work, mesh=mesh, in_specs=specs, out_specs=PartitionSpec(), check_vma=False
    )(rows, *shared)


def between_processes(work: Callable[[Any], Any], jets: Any) -> Any:
    """``work(jets)``, with each process doing a share. All pass the same jets, and all get every result."""
    count = jax.process_count()
    if count == 1:
        return work(jets)
    size = -(-len(jets) // count)
    own = work(jets[size * jax.process_index() :][:size])
    padded = jax.tree.map(lambda x: np.pad(x, (0, size - len(x))), own)
    return jax.tree.map(
        lambda x: np.ravel(x)[: len(jets)], multihost_utils.process_allgather(padded)
    )
