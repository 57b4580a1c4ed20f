"""A trained network's logits for many jets, on all of this process's devices."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxtag.inputs.slots import sizes, with_slots
from jaxtag.models.weights import Weights
from jaxtag.training.network import Network
from jaxtag.training.size_groups import PAIRS_AT_ONCE, group_widths, jets_per_group

CPU_CALL, CPU_BATCH, ACCELERATOR_CALL = 1024, 256, 4096  # jets


def predict(network: Network, weights: Weights, encoded: Any) -> Float[np.ndarray, "jets classes"]:
    """The logits of each row of the encoded inputs."""
    jets, on_cpu = len(jax.tree.leaves(encoded)[0]), jax.default_backend() == "cpu"
    call = CPU_CALL if on_cpu else ACCELERATOR_CALL
    size = min(getattr(network.model, "cpu_scoring_batch", CPU_BATCH), call) if on_cpu else call
    if not (widths := group_widths(network, encoded, jets) if jets else ()):
        return _in_calls(network, weights, encoded, size, call // size)

    group = np.searchsorted(widths, sizes(encoded))
    order, parts = np.argsort(group, kind="stable"), []
    for index in np.unique(group):
        width, rows = widths[index], np.flatnonzero(group == index)
        size = (
            jets_per_group(width) if on_cpu else max(min(call, 16 * PAIRS_AT_ONCE // width**2), 1)
        )
        own = jax.tree.map(lambda x, rows=rows: x[rows], with_slots(encoded, width))
        parts.append(_in_calls(network, weights, own, size, CPU_BATCH // size if on_cpu else 1))
    return np.concatenate(parts)[np.argsort(order)]


def _in_calls(
    network: Network, weights: Weights, encoded: Any, size: int, count: int
) -> Float[np.ndarray, "jets classes"]:
    """Each call has ``count`` batches of ``size`` jets, which reuse its memory. One shape is compiled."""
    jets, devices = len(jax.tree.leaves(encoded)[0]), jax.local_devices()
    starts = range(0, max(jets, 1), size * count)
    copies = [jax.device_put(weights, device) for device in devices[: len(starts)]]

    def piece(start: int, x: np.ndarray) -> np.ndarray:
        rows = x[start : start + size * count]
        if missing := size * count - len(rows):
            rows = np.concatenate([rows, np.zeros((missing, *x.shape[1:]), x.dtype)])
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
