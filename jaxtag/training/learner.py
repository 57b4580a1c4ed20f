"""What a training is made of, and the gradient of one batch."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.sharding import Mesh
from jaxtyping import Float, Int

from jaxtag.inputs.slots import sizes, with_slots
from jaxtag.layers.step import Step
from jaxtag.models.weights import Weights, weights_from
from jaxtag.training.distance_correlation import penalty
from jaxtag.training.network import Network
from jaxtag.training.precision import products_in
from jaxtag.training.recipe import Recipe
from jaxtag.training.size_groups import Groups, training_groups
from jaxtag.training.thinning import thinned


class Examples(NamedTuple):
    """Arrays with one row per jet. Weights have a mean of 1, and None means that all are 1."""

    inputs: Any
    labels: Any
    weights: Any = None
    ranks: Any = None
    """Of the background jets in the quantity that their scores must not depend on, and −1 for the others."""


class Learner(NamedTuple):
    """All that a training program is compiled for."""

    network: Network
    recipe: Recipe
    jets: int
    mesh: Mesh
    groups: Groups | None = None

    @property
    def steps_per_epoch(self) -> int:
        return -(-self.jets // self.recipe.batch_size)

    @property
    def batch_size(self) -> int:
        return min(self.recipe.batch_size, self.jets)

    def of_any_length(self) -> "Learner":
        """Without the numbers of jets and epochs, so that trainings of any length share their programs."""
        recipe = replace(self.recipe, epochs=1, patience=None)
        return self._replace(recipe=recipe, jets=self.batch_size)


class State(NamedTuple):
    params: Any
    statistics: dict[str, Any]
    """Flax's other collections, such as ``batch_stats``."""
    optimiser: optax.OptState

    def weights(self) -> Weights:
        return weights_from({"params": self.params, **self.statistics})


def in_groups(learner: Learner, state: State, examples: Examples) -> Learner:
    """With the groups that make a training on such jets quickest."""
    if state.statistics or examples.ranks is not None:  # these need a whole batch at once
        return learner
    jets_to_do, batch_size = learner.jets * learner.recipe.epochs, learner.recipe.batch_size
    return learner._replace(
        groups=training_groups(learner.network, examples.inputs, jets_to_do, batch_size)
    )


Gradient = tuple[Float[Array, ""], Any, Any]
"""The summed loss of some jets, its gradient, and the running averages after them."""


def gradient_of(
    learner: Learner, state: State, batch: Examples, step: Step, share: tuple[Any, int] = (0, 1)
) -> Gradient:
    """For this device's jets of a step. Of its groups, the ``share`` (i, n) takes the i-th of n equal loads."""
    with products_in(learner.recipe.precision):
        if learner.groups:
            return _grouped_gradient(learner, learner.groups, state, batch, step, share)
        return _gradient(learner, state, batch, step)


def _gradient(learner: Learner, state: State, batch: Examples, step: Step) -> Gradient:
    def loss_of(logits: Float[Array, "batch classes"]) -> Float[Array, ""]:
        losses = learner.recipe.losses(logits, batch.labels)
        losses = losses if batch.weights is None else losses * batch.weights
        total = jnp.where(step.real, losses, 0).sum()
        if batch.ranks is None:
            return total
        # Each device adds the whole batch's penalty, in proportion to its jets.
        weights = step.real * (1.0 if batch.weights is None else batch.weights)
        whole = (logits, batch.ranks, weights)
        whole = jax.lax.all_gather(whole, step.axis, tiled=True) if step.axis else whole
        return total + step.real.sum() * learner.recipe.decorrelation * penalty(*whole)

    def summed_loss(params: Any) -> tuple[Array, Any]:
        logits, statistics = learner.network.training_logits(
            {"params": params, **state.statistics}, batch.inputs, step, learner.recipe.precision
        )
        logits = logits.astype(jnp.float32)
        if learner.recipe.thinning and learner.recipe.loss == "cross_entropy":
            logits = thinned(logits, jax.grad(loss_of), learner.recipe.thinning, step)
        return loss_of(logits), statistics

    (loss, statistics), gradient = jax.value_and_grad(summed_loss, has_aux=True)(state.params)
    return loss, gradient, statistics


def _grouped_gradient(
    learner: Learner,
    groups: Groups,
    state: State,
    batch: Examples,
    step: Step,
    share: tuple[Any, int],
) -> Gradient:
    """A sum over groups of jets. With widths, they are of similar jets, and cut to the slots that those need.

    Jets are sorted only within the batch, so the gradient is the same as without groups.
    """
    jets, (index, shares) = len(step.rows), share
    count = shares * -(-jets // (shares * groups.jets))
    spare = -jets % count  # so many copies of the first jet fill up the groups
    order = jnp.argsort(sizes(batch.inputs)) if groups.widths else jnp.arange(jets)
    order = jnp.pad(order, (spare, 0), mode="edge").reshape(count, -1)
    real = step.real[order] & (jnp.arange(order.size) >= spare).reshape(order.shape)

    def at_width(width: int | None, own: Int[Array, " size"], real: Array) -> Any:
        group = batch._replace(inputs=with_slots(batch.inputs, width)) if width else batch
        group, rows = jax.tree.map(lambda x: x[own], (group, step.rows))
        return _gradient(learner, state, group, step._replace(rows=rows, real=real))[:2]

    def of_group(own: Int[Array, " size"], real: Array) -> Any:
        if not groups.widths:
            return at_width(None, own, real)
        largest = sizes(jax.tree.map(lambda x: x[own[-1:]], batch.inputs))
        branches = [partial(at_width, x) for x in groups.widths]
        return jax.lax.switch((largest > np.array(groups.widths)).sum(), branches, own, real)

    def add_group(turn: Array, sums: Any) -> Any:
        # From the widest down, groups are dealt to the shares back and forth, which evens out the loads.
        group = count - 1 - turn * shares - jnp.where(turn % 2, shares - 1 - index, index)
        return jax.tree.map(jnp.add, sums, of_group(order[group], real[group]))

    zeros = jnp.float32(0), jax.tree.map(jnp.zeros_like, state.params)
    loss, gradient = jax.lax.fori_loop(0, count // shares, add_group, zeros)
    return loss, gradient, state.statistics
