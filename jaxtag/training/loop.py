"""Training a network from start to end, with a checkpoint after each epoch."""

import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Float, Int

from jaxtag import devices
from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.progress import Report, silent
from jaxtag._utils.settings import as_json, settings_of
from jaxtag.metrics import mean_auc
from jaxtag.models.weights import Weights
from jaxtag.training.checkpoint import Checkpoint, Job, discard_finished, weight_signature
from jaxtag.training.checks import check_network, usable_start
from jaxtag.training.distance_correlation import mean_penalty
from jaxtag.training.epoch import initial_state, train_on
from jaxtag.training.history import Callback, Epoch
from jaxtag.training.learner import Examples, Learner, in_groups
from jaxtag.training.network import Network
from jaxtag.training.prediction import predict, probabilities
from jaxtag.training.recipe import Recipe
from jaxtag.training.sharding import all_devices, between_processes, replicate

# As multiples of the loss by chance: a training loss that has blown up, and a validation loss that shows learning.
BLOWN_UP, LEARNED = 3.0, 0.99


class Stream(NamedTuple):
    """Examples whose inputs are too many to hold at once."""

    blocks: Callable[[int | None], Iterator[Examples]]
    """All of them, in the order of an epoch or in their own. All blocks but the last are whole batches."""
    first: Examples
    """Some of the jets, padded as in every block."""
    labels: Int[np.ndarray, " jets"]
    weights: Float[np.ndarray, " jets"] | None
    ranks: Float[np.ndarray, " jets"] | None = None


class Fit(NamedTuple):
    """The weights of the lowest validation loss, and the numbers of each epoch."""

    weights: Weights
    epochs: list[Epoch]
    starting_loss: float = np.inf
    """The validation loss of the weights that the training went on from, if any."""

    @property
    def train_loss(self) -> list[float]:
        return [x.train_loss for x in self.epochs]

    @property
    def validation_loss(self) -> list[float]:
        return [x.validation_loss for x in self.epochs]

    @property
    def best_epoch(self) -> int:
        """The starting weights count as epoch 0."""
        return int(np.argmin([self.starting_loss, *self.validation_loss]))


class DivergedError(JaxtagError):
    """The loss blew up.

    Args:
        message: The cause.
        fits: Each seed's best weights until then, if they are worth keeping.
    """

    def __init__(self, message: str, fits: Sequence[Fit] = ()) -> None:
        super().__init__(message)
        self.fits = fits


def fit(
    network: Network,
    recipe: Recipe,
    train: Examples | Stream,
    validation: Examples | Stream,
    *,
    classes: int = 2,
    seeds: Sequence[int] = (0,),
    start: Weights | None = None,
    checkpoint: Path | None = None,
    identity: Any = None,
    report: Report = silent,
    callback: Callback = lambda _: None,
) -> list[Fit]:
    """Train a network for each seed, on all devices.

    With ``start``, it goes on from those weights, and keeps them unless an epoch does better.
    With a ``checkpoint`` file, a stopped run resumes to the same result. It knows the inputs again by
    ``identity``, such as a checksum of the jets that they are made from, or else by their own checksum.
    """
    for data in (train, validation):
        _require_targets(data, classes)
    mesh, jets = all_devices(), len(train.labels)
    some = train.first if isinstance(train, Stream) else train
    one_jet = jax.tree.map(lambda x: x[:1].copy(), some.inputs)
    learner = Learner(network, recipe, 1, mesh).of_any_length()
    shapes = check_network(learner, one_jet, classes)
    start = None if start is None else usable_start(start, shapes.weights(), classes)
    saved = None
    if checkpoint:
        parts = [network.model, recipe, network.inputs and settings_of(network.inputs), list(seeds)]
        settings = (
            json.dumps(as_json(parts, closures=True)),
            _checksums(start),
            str(jax.tree.leaves(shapes)),
        )
        saved = Checkpoint(checkpoint, _job(settings, (train, validation), identity))

    initial_keys, shuffle_keys = jax.numpy.stack(
        [jax.random.split(jax.random.key(seed)) for seed in seeds], axis=1
    )
    state = initial_state(learner, initial_keys, one_jet, start)
    learner = in_groups(
        Learner(network, recipe, jets, mesh), state, some._replace(ranks=train.ranks)
    )
    rates, blocks = recipe.rates(learner.steps_per_epoch), _on_devices(train, mesh)

    def by_seed() -> list[Weights]:
        weights = jax.tree.map(np.array, state.weights())
        return [jax.tree.map(lambda x, i=i: x[i, ...], weights) for i in range(len(seeds))]

    if isinstance(validation, Examples) and devices.platform() != "cpu":
        validation = validation._replace(inputs=jax.device_put(validation.inputs))
    validate = partial(_validate, network, recipe, validation)
    fits = [Fit(x, [], np.inf if start is None else validate(x)[0]) for x in by_seed()]
    if saved and (resumed := saved.resume((state, [x.weights for x in fits]))):
        (state, best), history = resumed
        fits = [
            x._replace(weights=w, epochs=e) for x, w, e in zip(fits, best, history, strict=True)
        ]
        print(f"Resuming from {checkpoint}, after epoch {max(map(len, history))}", flush=True)
        for numbers in sorted((x for epochs in history for x in epochs), key=lambda x: x.epoch):
            callback(numbers)
    state = replicate(mesh, jax.tree.map(jax.numpy.array, state))

    def running() -> list[int]:
        """The seeds that have not stopped. Each stops as it would if it were trained alone."""
        ends = [min(x.best_epoch + (recipe.patience or recipe.epochs), recipe.epochs) for x in fits]
        return [i for i, end in enumerate(ends) if len(fits[i].epochs) < end]

    def require_finite(losses: Any, epoch: int) -> None:
        if np.isfinite(losses).all():
            return
        if saved:
            saved.mark_diverged()
        raise DivergedError(
            f"the loss became NaN or infinite in epoch {epoch + 1}: {_advice(recipe)}",
            fits if epoch else (),
        )

    epoch = max(len(x.epochs) for x in fits)
    report(epoch, recipe.epochs, "epochs")
    while active := running():
        keys, losses, done, started = (
            _fold_in(shuffle_keys, epoch),
            np.zeros(len(seeds)),
            0,
            monotonic(),
        )
        for block in blocks(epoch):
            state, loss = train_on(learner, state, keys, block)
            keys, done = _fold_in(keys, 2**31 - 1), done + len(block.labels)
            losses += np.asarray(loss, float) / jets
            require_finite(losses[active], epoch)
            if done < jets:
                report(epoch, recipe.epochs, f"epochs, and {done:,} of {jets:,} jets")
        weights = by_seed()
        results = {i: validate(weights[i]) for i in active}
        require_finite([loss for loss, _ in results.values()], epoch)

        epoch += 1
        rate = float(rates(epoch * learner.steps_per_epoch - 1)) if rates else np.nan
        for i, result in results.items():
            fits[i].epochs.append(
                Epoch(epoch, int(seeds[i]), float(losses[i]), *result, rate, monotonic() - started)
            )
            if fits[i].best_epoch == epoch:
                fits[i] = fits[i]._replace(weights=weights[i])
        if saved:
            history = [x.epochs for x in fits]
            saved.save((state, [x.weights for x in fits]), history, finished=not running())
        for i in active:
            callback(fits[i].epochs[-1])
        mean_loss = np.mean([loss for loss, _ in results.values()])
        report(epoch, recipe.epochs, f"epochs, validation loss {mean_loss:.4f}")

    _refuse_divergence(fits, recipe, classes, checkpoint)
    return fits


def _validate(
    network: Network, recipe: Recipe, validation: Examples | Stream, weights: Weights
) -> tuple[float, float]:
    """The loss and the AUC."""
    blocks = validation.blocks(None) if isinstance(validation, Stream) else [validation]
    score = partial(between_processes, partial(predict, network, weights))
    logits = np.concatenate([score(block.inputs) for block in blocks])
    labels = np.asarray(validation.labels, np.int32)
    jet_weights = np.ones(len(labels)) if validation.weights is None else validation.weights
    counted = jet_weights > 0  # an empty jet may have any logits
    logits, labels, jet_weights = logits[counted], labels[counted], jet_weights[counted]
    loss = float(np.asarray(_losses(recipe, logits, labels), float) @ jet_weights) / len(counted)
    if validation.ranks is not None:
        loss += recipe.decorrelation * mean_penalty(logits, validation.ranks[counted], jet_weights)
    if not np.isfinite(logits).all() or len(np.unique(labels)) < 2:
        return loss, np.nan
    return loss, mean_auc(labels, probabilities(logits.astype(float)), jet_weights).value


_losses = jax.jit(Recipe.losses, static_argnums=0)
_fold_in = jax.jit(jax.vmap(jax.random.fold_in, (0, None)))


def _on_devices(data: Examples | Stream, mesh: Mesh) -> Callable[[int], Iterator[Examples]]:
    """Each epoch's blocks. Examples in memory are one block, which stays there."""
    if isinstance(data, Stream):
        return lambda epoch: (replicate(mesh, x) for x in data.blocks(epoch))
    resident = replicate(mesh, data)
    return lambda _: iter([resident])


def _job(settings: Any, samples: Sequence[Examples | Stream], identity: Any) -> Job:
    if identity is None:
        identity = _checksums([x.first if isinstance(x, Stream) else x.inputs for x in samples])
    labels = _checksums([(np.asarray(x.labels, np.int32), x.ranks) for x in samples])
    weights = [number for x in samples for number in weight_signature(x.weights)]
    return Job(repr((settings, identity, labels)), weights)


def _checksums(tree: Any) -> list[int]:
    return [zlib.crc32(np.ascontiguousarray(x).data) for x in jax.tree.leaves(tree)]


def _require_targets(data: Examples | Stream, classes: int) -> None:
    labels = np.asarray(data.labels)
    if labels.ndim != 1 or not len(labels):
        raise JaxtagError(f"need one label for each jet, not an array of shape {labels.shape}")
    if (wrong := ~np.isin(labels, range(classes))).any():
        raise JaxtagError(
            f"labels must be from 0 to {classes - 1}, but jet {wrong.argmax()} has {labels[wrong.argmax()]}"
        )
    columns = [data.weights, data.inputs if isinstance(data, Examples) else None]
    if other := {len(x) for x in jax.tree.leaves(columns)} - {len(labels)}:
        raise JaxtagError(
            f"there are {len(labels)} labels, but inputs or weights of {other.pop()} jets"
        )
    if data.weights is not None and not np.all(data.weights >= 0):
        raise JaxtagError("weights must be numbers of at least 0")


def _refuse_divergence(
    fits: list[Fit], recipe: Recipe, classes: int, checkpoint: Path | None
) -> None:
    """A training whose loss blew up, and which then learned nothing."""
    if not isinstance(recipe.loss, str):  # a user's loss has no known scale
        return
    chance = np.log(classes) if recipe.loss == "cross_entropy" else (1 - 1 / classes) / 2
    diverged = [
        x
        for x in fits
        if max(x.train_loss) > BLOWN_UP * chance and min(x.validation_loss) > LEARNED * chance
    ]
    if not diverged:
        return
    learned_nothing = len(diverged) == len(fits)
    if checkpoint and learned_nothing and devices.is_first_process():
        discard_finished(checkpoint)
    raise DivergedError(
        f"the training diverged: its loss rose to {max(diverged[0].train_loss):.3g}, and the best validation "
        f"loss, {min(diverged[0].validation_loss):.3g}, is no better than chance: {_advice(recipe)}",
        () if learned_nothing else fits,
    )


def _advice(recipe: Recipe) -> str:
    rate = f", now {recipe.learning_rate:g}" if recipe.rates(1) else ""
    return f"lower the learning rate{rate}, or check the scale of the inputs"
