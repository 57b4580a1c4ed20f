"""A trained network's logits for many jets, on all of this process's devices."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxtag import devices
from jaxtag.inputs import Inputs
from jaxtag.inputs.slots import sizes, with_slots
from jaxtag.jets.saved_programs import call_saved
from jaxtag.models.weights import Weights
from jaxtag.training.network import Network
from jaxtag.training.size_groups import group_widths, jets_per_group

CPU_CALL, CPU_BATCH, ACCELERATOR_BATCH = 1024, 256, 4096  # jets
ACCELERATOR_PAIRS = 2**24  # of a batch, which bounds its memory
ACCELERATOR_BATCHES = 8  # in one call, where there are jets enough


def predict(network: Network, weights: Weights, encoded: Any) -> Float[np.ndarray, "jets classes"]:
    """The logits of each row of the encoded inputs, which may be on the host or on a device."""
    jets, on_cpu = len(jax.tree.leaves(encoded)[0]), devices.platform() == "cpu"

    def in_calls(own: Any, size: int, cpu_call: int) -> Float[np.ndarray, "jets classes"]:
        are_many = len(jax.tree.leaves(own)[0]) > size * ACCELERATOR_BATCHES
        count = cpu_call // size if on_cpu else ACCELERATOR_BATCHES if are_many else 1
        return _in_calls(network, weights, own, size, count)

    if not (widths := group_widths(network, encoded, jets) if jets else ()):
        size = min(getattr(network.model, "cpu_scoring_batch", CPU_BATCH), CPU_CALL)
        return in_calls(encoded, size if on_cpu else ACCELERATOR_BATCH, CPU_CALL)

    group = np.searchsorted(widths, sizes(encoded))
    order, parts = np.argsort(group, kind="stable"), []
    for index in np.unique(group):
        width, rows = widths[index], np.flatnonzero(group == index)
        most = max(min(ACCELERATOR_BATCH, ACCELERATOR_PAIRS // width**2), 1)
        own = jax.tree.map(lambda x, rows=rows: x[rows], with_slots(encoded, width))
        parts.append(in_calls(own, jets_per_group(width) if on_cpu else most, CPU_BATCH))
    return np.concatenate(parts)[np.argsort(order)]


def _in_calls(
    network: Network, weights: Weights, encoded: Any, size: int, count: int
) -> Float[np.ndarray, "jets classes"]:
    """Each call has ``count`` batches of ``size`` jets, which reuse its memory. One shape is compiled."""
    jets = len(jax.tree.leaves(encoded)[0])
    starts = range(0, max(jets, 1), size * count)
    copies = [jax.device_put(weights, device) for device in jax.local_devices()[: len(starts)]]

    def piece(start: int, x: Any) -> Any:
        rows, xp = x[start : start + size * count], x.__array_namespace__()
        if missing := size * count - len(rows):
            rows = xp.concat([rows, xp.zeros((missing, *x.shape[1:]), dtype=x.dtype)])
        return rows.reshape(count, size, *x.shape[1:])

    def call(program: Any, copy: Weights, start: int) -> np.ndarray:
        batches = min(-(-(jets - start) // size), count)
        logits = program(copy, jax.tree.map(partial(piece, start), encoded), batches)
        return np.asarray(logits).reshape(count * size, -1)

    if len(starts) == 1:
        return call(partial(_logits, network), copies[0], 0)[:jets]
    # Compiled in this thread, whose JAX settings the others do not have.
    first = jax.tree.map(partial(piece, 0), encoded)
    programs = [_logits.lower(network, x, first, count).compile() for x in copies]
    # With two calls on each device, one fills the other's idle stretches.
    with ThreadPoolExecutor(2 * len(copies)) as threads:
        return np.concatenate(list(threads.map(call, cycle(programs), cycle(copies), starts)))[
            :jets
        ]


@partial(jax.jit, static_argnums=0)
def _logits(
    network: Network, weights: Weights, encoded: Any, batches: int
) -> Float[Array, "count size classes"]:
    """Of the first ``batches``; zeros for the rest."""
    return call_saved(_of_batches, (network.model, network.inputs), weights, encoded, batches)


def _of_batches(
    model: nn.Module, inputs: Inputs | None, weights: Weights, encoded: Any, batches: int
) -> Float[Array, "count size classes"]:
    network = Network(model, inputs)

    @jax.jit  # so that it is traced once
    def of_batch(index: Array) -> Array:
        return network.logits(weights, jax.tree.map(lambda x: x[index], encoded))

    shape = (len(jax.tree.leaves(encoded)[0]), *of_batch.eval_shape(jnp.int32(0)).shape)
    return jax.lax.fori_loop(
        jnp.int32(0),
        jnp.int32(batches),
        lambda index, logits: logits.at[index].set(of_batch(index)),
        jnp.zeros(shape, jnp.float32),
    )


def probabilities(logits: Any) -> Any:
    """For two classes, that of the signal, as (jets,). For more, (jets, classes). It takes NumPy or JAX arrays."""
    xp: Any = np if isinstance(logits, np.ndarray) else jnp
    with np.errstate(invalid="ignore"):  # the caller judges a NaN
        terms = xp.exp(logits - logits.max(axis=1, keepdims=True))
    shares = terms / terms.sum(axis=1, keepdims=True)
    return shares[:, 1] if logits.shape[1] == 2 else shares
