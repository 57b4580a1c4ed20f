"""Training a network from start to end, with a checkpoint after each epoch, and scoring with it."""

import math
import zlib
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxtag.data.tensors import read_tensors, write_tensors
from jaxtag.errors import JaxtagError
from jaxtag.progress import Report, silent
from jaxtag.training.epoch import Examples, Params, State, initial_state, run_epoch
from jaxtag.training.recipe import Recipe

__all__ = ["Examples", "Fit", "fit", "predict"]

CHECKPOINT = ("checkpoint", 1)
CPU_SCORING_BATCH, ACCELERATOR_SCORING_BATCH = 128, 4096


class Fit(NamedTuple):
    """The weights of the lowest validation loss, and the losses after each epoch."""

    params: Params
    train_loss: list[float]
    validation_loss: list[float]


def fit(
    model: nn.Module,
    recipe: Recipe,
    train: Examples,
    validation: Examples,
    *,
    seed: int = 0,
    checkpoint: Path | None = None,
    report: Report = silent,
) -> Fit:
    """Train on the device. With a ``checkpoint`` file, a stopped run resumes to the same result."""
    job = repr((model, recipe, seed, _checksum((train, validation)) if checkpoint else None))
    train, validation = jax.device_put((train, validation))
    initial_key, shuffle_key = jax.random.split(jax.random.key(seed))
    state = initial_state(model, recipe, initial_key, train)
    losses: list[list[float]] = []
    if checkpoint and checkpoint.exists():
        state, losses = _resume(checkpoint, job, state)

    report(len(losses), recipe.epochs, "epochs")
    for epoch in range(len(losses), recipe.epochs):
        key = jax.random.fold_in(shuffle_key, epoch)
        state, train_loss, validation_loss = run_epoch(model, recipe, state, key, train, validation)
        losses.append([float(train_loss), float(validation_loss)])
        if not math.isfinite(sum(losses[-1])):
            raise JaxtagError(
                f"the loss became NaN or infinite in epoch {epoch + 1}: lower the learning rate, "
                f"now {recipe.learning_rate:g}, or check the scale of the inputs"
            )
        if checkpoint:
            arrays = {str(index): leaf for index, leaf in enumerate(jax.tree.leaves(state))}
            write_tensors(checkpoint, *CHECKPOINT, arrays, {"job": job, "losses": losses})
        report(epoch + 1, recipe.epochs, f"epochs, validation loss {losses[-1][1]:.4f}")
    return Fit(jax.device_get(state.best_params), *np.transpose(losses).tolist())


def _checksum(arrays: Any) -> list[int]:
    return [zlib.crc32(np.ascontiguousarray(leaf).data) for leaf in jax.tree.leaves(arrays)]


def _resume(checkpoint: Path, job: str, like: State) -> tuple[State, list[list[float]]]:
    arrays, saved = read_tensors(checkpoint, *CHECKPOINT)
    if saved["job"] != job:
        raise JaxtagError(
            f"{checkpoint} is from training with other settings or jets: delete it to start afresh"
        )
    leaves = [jax.numpy.array(arrays[str(index)]) for index in range(len(arrays))]
    return jax.tree.unflatten(jax.tree.structure(like), leaves), saved["losses"]


def predict(model: nn.Module, params: Params, inputs: Any) -> Float[np.ndarray, " jets"]:
    """The signal probability of each row of the inputs. One batch shape is compiled."""
    size = CPU_SCORING_BATCH if jax.default_backend() == "cpu" else ACCELERATOR_SCORING_BATCH
    jets, params = len(jax.tree.leaves(inputs)[0]), jax.device_put(params)

    def batch(start: int, x: np.ndarray) -> np.ndarray:
        rows = x[start : start + size]
        return rows if len(rows) == size else np.resize(rows, (size, *x.shape[1:]))

    parts = [
        _probability(model, params, jax.tree.map(partial(batch, start), inputs))
        for start in range(0, max(jets, 1), size)
    ]
    return np.concatenate(jax.device_get(parts))[:jets]


@partial(jax.jit, static_argnums=0)
def _probability(model: nn.Module, params: Params, inputs: Any) -> Float[Array, " jets"]:
    logits: Any = model.apply({"params": params}, inputs)
    return jax.nn.softmax(logits)[:, 1]
