"""Training a network from start to end, with a checkpoint after each epoch."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Float

from jaxtag.data.tensors import read_tensors, write_tensors
from jaxtag.devices import is_first_process
from jaxtag.errors import JaxtagError
from jaxtag.progress import Report, silent
from jaxtag.training.epoch import (
    Examples,
    Expander,
    Learner,
    State,
    Weights,
    initial_state,
    loss_on,
    train_on,
)
from jaxtag.training.recipe import Recipe
from jaxtag.training.sharding import all_devices, replicate

CHECKPOINT = ("checkpoint", 2)


class Stream(NamedTuple):
    """Examples that are too many to hold at once."""

    jets: int
    blocks: Callable[[int | None], Iterator[Examples]]
    """All of them, in the order of an epoch or in their own. All blocks but the last are whole batches."""
    first: Examples
    """The first jet."""
    identity: Any
    """Changes with the examples, so that a checkpoint is not resumed on others."""


class Fit(NamedTuple):
    """The weights of the lowest validation loss, and the losses after each epoch."""

    weights: Weights
    train_loss: list[float]
    validation_loss: list[float]


def fit(
    model: nn.Module,
    recipe: Recipe,
    train: Examples | Stream,
    validation: Examples | Stream,
    *,
    expander: Expander | None = None,
    seeds: Sequence[int] = (0,),
    checkpoint: Path | None = None,
    report: Report = silent,
) -> list[Fit]:
    """Train a network for each seed, on all devices.

    With a ``checkpoint`` file, a stopped run resumes to the same result.
    """
    mesh = all_devices()
    train, validation = (
        _as_stream(x, mesh, identify=bool(checkpoint)) for x in (train, validation)
    )
    job = repr((model, expander, recipe, list(seeds), train.identity, validation.identity))
    learner = Learner(model, expander, recipe, train.jets, mesh)
    unsized = learner._replace(jets=1)  # so that samples of any size share two of the programs
    initial_keys, shuffle_keys = jax.numpy.stack(
        [jax.random.split(jax.random.key(seed)) for seed in seeds], axis=1
    )
    state = initial_state(unsized, initial_keys, train.first.inputs)
    best: Weights = jax.tree.map(np.array, state.weights())
    losses = np.zeros((0, 2, len(seeds)))  # by epoch; for training and validation; by seed
    if checkpoint and checkpoint.exists():
        (state, best), losses = _resume(checkpoint, job, (state, best))
    state = replicate(mesh, state)

    report(len(losses), recipe.epochs, "epochs")
    for epoch in range(len(losses), recipe.epochs):
        keys, totals, done = _fold_in(shuffle_keys, epoch), np.zeros((2, len(seeds))), 0
        for block in train.blocks(epoch):
            state, loss = train_on(learner, state, keys, block)
            keys, done = _fold_in(keys, 2**31 - 1), done + len(block.labels)
            totals[0] += np.asarray(loss, float) / train.jets
            _require_finite(totals, epoch, recipe, checkpoint)
            if done < train.jets:
                report(epoch, recipe.epochs, f"epochs, and {done:,} of {train.jets:,} jets")
        for block in validation.blocks(None):
            totals[1] += (
                np.asarray(loss_on(unsized, state.weights(), block), float) / validation.jets
            )
        _require_finite(totals, epoch, recipe, checkpoint)

        improved = totals[1] < losses[:, 1].min(axis=0, initial=np.inf)
        for kept, new in zip(jax.tree.leaves(best), jax.tree.leaves(state.weights()), strict=True):
            kept[improved] = np.array(new)[improved]
        losses = np.append(losses, totals[None], axis=0)
        if checkpoint and is_first_process():
            arrays = {str(index): leaf for index, leaf in enumerate(jax.tree.leaves((state, best)))}
            write_tensors(checkpoint, *CHECKPOINT, arrays, {"job": job, "losses": losses.tolist()})
        report(epoch + 1, recipe.epochs, f"epochs, validation loss {totals[1].mean():.4f}")
    return [
        Fit(jax.tree.map(lambda x, i=i: x[i, ...], best), *losses[:, :, i].T.tolist())
        for i in range(len(seeds))
    ]


_fold_in = jax.jit(jax.vmap(jax.random.fold_in, (0, None)))


def _as_stream(data: Examples | Stream, mesh: Mesh, *, identify: bool) -> Stream:
    """Blocks on the devices. Examples in memory are one block, which stays there."""
    if isinstance(data, Stream):
        return data._replace(blocks=lambda epoch: (replicate(mesh, x) for x in data.blocks(epoch)))
    identity = [zlib.crc32(np.ascontiguousarray(x).data) for x in jax.tree.leaves(data) if identify]
    resident = replicate(mesh, data)
    return Stream(
        len(data.labels),
        lambda _: iter([resident]),
        jax.tree.map(lambda x: x[:1].copy(), data),
        identity,
    )


def _require_finite(
    losses: Float[np.ndarray, "2 seeds"], epoch: int, recipe: Recipe, checkpoint: Path | None
) -> None:
    if not np.isfinite(losses).all():
        if checkpoint:  # it leads only here, and would block a run with other settings
            checkpoint.unlink(missing_ok=True)
        raise JaxtagError(
            f"the loss became NaN or infinite in epoch {epoch + 1}: lower the learning rate, "
            f"now {recipe.learning_rate:g}, or check the scale of the inputs"
        )


def _resume(
    checkpoint: Path, job: str, like: tuple[State, Weights]
) -> tuple[tuple[State, Weights], Float[np.ndarray, "epochs 2 seeds"]]:
    arrays, saved = read_tensors(checkpoint, *CHECKPOINT)
    if saved["job"] != job:
        raise JaxtagError(
            f"{checkpoint} is from training with other settings or jets: delete it to start afresh"
        )
    state, best = jax.tree.unflatten(
        jax.tree.structure(like), [arrays[str(index)] for index in range(len(arrays))]
    )
    return (jax.tree.map(jax.numpy.array, state), jax.tree.map(np.array, best)), np.array(
        saved["losses"]
    )
