"""Training a network from start to end, with a checkpoint after each epoch."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Float, Int

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.progress import Report, silent
from jaxtag.devices import is_first_process
from jaxtag.training.checkpoint import Checkpoint, Job, discard_finished, weight_signature
from jaxtag.training.epoch import (
    Examples,
    Expander,
    Learner,
    Weights,
    initial_state,
    loss_on,
    train_on,
)
from jaxtag.training.recipe import Recipe
from jaxtag.training.sharding import all_devices, replicate

# As multiples of the loss by chance: a training loss that has blown up, and a validation loss that shows learning.
BLOWN_UP, LEARNED = 3.0, 0.99


class Stream(NamedTuple):
    """Examples whose inputs are too many to hold at once."""

    blocks: Callable[[int | None], Iterator[Examples]]
    """All of them, in the order of an epoch or in their own. All blocks but the last are whole batches."""
    first: Examples
    """The first jet."""
    labels: Int[np.ndarray, " jets"]
    weights: Float[np.ndarray, " jets"] | None


class Fit(NamedTuple):
    """The weights of the lowest validation loss, and the losses after each epoch."""

    weights: Weights
    train_loss: list[float]
    validation_loss: list[float]
    starting_loss: float | None = None
    """The validation loss of the weights that the training went on from, if any."""


class DivergedError(JaxtagError):
    """The loss blew up. ``fits`` has each seed's best weights until then, if they are worth keeping."""

    def __init__(self, message: str, fits: Sequence[Fit] = ()) -> None:
        super().__init__(message)
        self.fits = fits


def fit(
    model: nn.Module,
    recipe: Recipe,
    train: Examples | Stream,
    validation: Examples | Stream,
    *,
    expander: Expander | None = None,
    seeds: Sequence[int] = (0,),
    start: Weights | None = None,
    checkpoint: Path | None = None,
    identity: Any = None,
    report: Report = silent,
) -> list[Fit]:
    """Train a network for each seed, on all devices.

    With ``start``, it goes on from those weights, and keeps them unless an epoch does better.
    With a ``checkpoint`` file, a stopped run resumes to the same result. It knows the inputs again by
    ``identity``, such as a checksum of the jets that they are made from, or else by their own checksum.
    """
    for data in (train, validation):
        _require_targets(data)
    saved = None
    if checkpoint:
        settings = (model, expander, recipe, list(seeds), _checksums(start))
        saved = Checkpoint(checkpoint, _job(settings, (train, validation), identity))
    mesh = all_devices()
    train, validation = (_as_stream(x, mesh) for x in (train, validation))
    jets = len(train.labels)
    learner = Learner(model, expander, recipe, jets, mesh)
    unsized = learner._replace(jets=1)  # so that samples of any size share two of the programs
    initial_keys, shuffle_keys = jax.numpy.stack(
        [jax.random.split(jax.random.key(seed)) for seed in seeds], axis=1
    )

    def validation_loss(weights: Weights) -> Float[np.ndarray, " seeds"]:
        sums = [np.asarray(loss_on(unsized, weights, x), float) for x in validation.blocks(None)]
        return np.sum(sums, axis=0) / len(validation.labels)

    def fits() -> list[Fit]:
        return [
            Fit(
                jax.tree.map(lambda x, i=i: x[i, ...], best),
                *losses[:, :, i].T.tolist(),
                None if start is None else float(starting_loss[i]),  # type: ignore[call-arg]
            )
            for i in range(len(seeds))
        ]

    def require_finite(totals: np.ndarray, epoch: int) -> None:
        if np.isfinite(totals).all():
            return
        if saved:
            saved.mark_diverged()
        raise DivergedError(
            f"the loss became NaN or infinite in epoch {epoch + 1}: {_advice(recipe)}",
            fits() if len(losses) else (),
        )

    state = initial_state(unsized, initial_keys, train.first.inputs)
    starting_loss = np.full(len(seeds), np.inf)
    if start is not None:
        state = state.starting_from(start)
        starting_loss = validation_loss(replicate(mesh, state.weights()))
    best: Weights = jax.tree.map(np.array, state.weights())
    losses = np.zeros((0, 2, len(seeds)))  # by epoch; for training and validation; by seed
    if saved and (resumed := saved.resume((state, best))):
        (state, best), losses = resumed
        print(f"Resuming from {checkpoint}, after epoch {len(losses)}", flush=True)
    state = replicate(mesh, jax.tree.map(jax.numpy.array, state))

    report(len(losses), recipe.epochs, "epochs")
    for epoch in range(len(losses), recipe.epochs):
        keys, totals, done = _fold_in(shuffle_keys, epoch), np.zeros((2, len(seeds))), 0
        for block in train.blocks(epoch):
            state, loss = train_on(learner, state, keys, block)
            keys, done = _fold_in(keys, 2**31 - 1), done + len(block.labels)
            totals[0] += np.asarray(loss, float) / jets
            require_finite(totals, epoch)
            if done < jets:
                report(epoch, recipe.epochs, f"epochs, and {done:,} of {jets:,} jets")
        totals[1] = validation_loss(state.weights())
        require_finite(totals, epoch)

        improved = totals[1] < np.minimum(losses[:, 1].min(axis=0, initial=np.inf), starting_loss)
        for kept, new in zip(jax.tree.leaves(best), jax.tree.leaves(state.weights()), strict=True):
            kept[improved] = np.array(new)[improved]
        losses = np.append(losses, totals[None], axis=0)
        if saved:
            saved.save((state, best), losses, finished=epoch + 1 == recipe.epochs)
        report(epoch + 1, recipe.epochs, f"epochs, validation loss {totals[1].mean():.4f}")
    results = fits()
    if diverged := [x for x in results if _has_diverged(x, recipe)]:
        learned_nothing = len(diverged) == len(results)
        if checkpoint and learned_nothing and is_first_process():
            discard_finished(checkpoint)
        raise DivergedError(
            f"the training diverged: its loss rose to {max(diverged[0].train_loss):.3g}, and the best validation "
            f"loss, {min(diverged[0].validation_loss):.3g}, is no better than chance: {_advice(recipe)}",
            () if learned_nothing else results,
        )
    return results


_fold_in = jax.jit(jax.vmap(jax.random.fold_in, (0, None)))


def _as_stream(data: Examples | Stream, mesh: Mesh) -> Stream:
    """Blocks on the devices. Examples in memory are one block, which stays there."""
    if isinstance(data, Stream):
        return data._replace(blocks=lambda epoch: (replicate(mesh, x) for x in data.blocks(epoch)))
    resident, first = replicate(mesh, data), jax.tree.map(lambda x: x[:1].copy(), data)
    return Stream(lambda _: iter([resident]), first, data.labels, data.weights)


def _job(settings: Any, samples: Sequence[Examples | Stream], identity: Any) -> Job:
    if identity is None:
        identity = _checksums([x.first if isinstance(x, Stream) else x.inputs for x in samples])
    labels = _checksums([np.asarray(x.labels, np.int8) for x in samples])
    weights = [number for x in samples for number in weight_signature(x.weights)]
    return Job(repr((settings, identity, labels)), weights)


def _checksums(tree: Any) -> list[int]:
    return [zlib.crc32(np.ascontiguousarray(x).data) for x in jax.tree.leaves(tree)]


def _require_targets(data: Examples | Stream) -> None:
    labels = np.asarray(data.labels)
    if labels.ndim != 1 or not len(labels):
        raise JaxtagError(f"need one label for each jet, not an array of shape {labels.shape}")
    if (wrong := (labels != 0) & (labels != 1)).any():
        raise JaxtagError(
            f"labels must be 1 or 0, but jet {wrong.argmax()} has {labels[wrong.argmax()]}"
        )
    columns = [data.weights, data.inputs if isinstance(data, Examples) else None]
    if other := {len(x) for x in jax.tree.leaves(columns)} - {len(labels)}:
        raise JaxtagError(
            f"there are {len(labels)} labels, but inputs or weights of {other.pop()} jets"
        )
    if data.weights is not None and not np.all(data.weights >= 0):
        raise JaxtagError("weights must be numbers of at least 0")


def _has_diverged(result: Fit, recipe: Recipe) -> bool:
    chance = recipe.loss_by_chance
    return (
        max(result.train_loss) > BLOWN_UP * chance
        and min(result.validation_loss) > LEARNED * chance
    )


def _advice(recipe: Recipe) -> str:
    return (
        f"lower the learning rate, now {recipe.learning_rate:g}, or check the scale of the inputs"
    )
