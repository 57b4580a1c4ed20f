"""Scoring with a trained network, on all of this process's devices."""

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
from loky import cpu_count

from jaxtag.models import FCN, GRU, variables
from jaxtag.training.epoch import Expander, Weights, model_input
from jaxtag.training.precision import products_in

CPU_CALL, ACCELERATOR_CALL = 1024, 4096  # jets
CPU_BATCH, MAPS_PER_CORE = 256, 8


def _call_shape(model: nn.Module) -> tuple[int, int]:
    """The jets in a batch, and the batches in a call, which reuse its memory."""
    if jax.default_backend() != "cpu":
        return ACCELERATOR_CALL, 1
    # The FCN's maps should stay in cache, and the GRU groups jets of one length.
    sizes = {FCN: min(MAPS_PER_CORE * cpu_count(), CPU_BATCH), GRU: CPU_CALL}
    size = sizes.get(type(model), CPU_BATCH)
    return size, CPU_CALL // size


def predict(
    model: nn.Module, weights: Weights, inputs: Any, expander: Expander | None = None
) -> Float[np.ndarray, " jets"]:
    """The signal probability of each row of the inputs. One shape is compiled."""
    size, count = _call_shape(model)
    jets, devices = len(jax.tree.leaves(inputs)[0]), jax.local_devices()
    starts = range(0, max(jets, 1), size * count)
    copies = [jax.device_put(weights, device) for device in devices[: len(starts)]]

    def piece(start: int, x: np.ndarray) -> np.ndarray:
        rows = x[start : start + size * count]
        if missing := size * count - len(rows):
            rows = np.concatenate([rows, np.zeros((missing, *x.shape[1:]), x.dtype)])
        return rows.reshape(count, size, *x.shape[1:])

    def call(program: Any, copy: Weights, start: int) -> np.ndarray:
        batches = min(-(-(jets - start) // size), count)
        return np.asarray(program(copy, jax.tree.map(partial(piece, start), inputs), batches))

    if len(starts) == 1:
        return call(partial(_probability, model, expander), copies[0], 0).ravel()[:jets]
    # Compiled in this thread, whose JAX settings the others do not have.
    first = jax.tree.map(partial(piece, 0), inputs)
    programs = [_probability.lower(model, expander, x, first, count).compile() for x in copies]
    # With two calls on each device, one fills the other's idle stretches.
    with ThreadPoolExecutor(2 * len(copies)) as threads:
        parts = list(threads.map(call, cycle(programs), cycle(copies), starts))
    return np.concatenate(parts).ravel()[:jets]


@partial(jax.jit, static_argnums=(0, 1))
def _probability(
    model: nn.Module, expander: Expander | None, weights: Weights, inputs: Any, batches: int
) -> Float[Array, "count size"]:
    """Of the first ``batches``."""

    def score(index: Array, scores: Array) -> Array:
        batch = model_input(expander, jax.tree.map(lambda x: x[index], inputs))
        with products_in("float32"):
            logits: Any = model.apply(variables(weights), batch)
        return scores.at[index].set(jax.nn.softmax(logits)[:, 1].astype(jnp.float32))

    return jax.lax.fori_loop(
        0, batches, score, jnp.zeros(jax.tree.leaves(inputs)[0].shape[:2], jnp.float32)
    )
