"""A pass over jets on the device, as one compiled program: shuffle, and scan over the steps.

States, keys and losses have a leading axis of seeds.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.sharding import Mesh
from jaxtyping import Float, Int, PRNGKeyArray

from jaxtag.inputs.slots import sizes, with_slots
from jaxtag.layers.step import Step
from jaxtag.models.weights import Weights, variables, weights_from
from jaxtag.training.network import Network
from jaxtag.training.precision import products_in
from jaxtag.training.recipe import Recipe
from jaxtag.training.sharding import axis_of, batches, on_own_rows
from jaxtag.training.size_groups import jets_per_group


class Examples(NamedTuple):
    """Arrays with one row per jet. Weights have a mean of 1, and None means that all are 1."""

    inputs: Any
    labels: Any
    weights: Any = None


class Learner(NamedTuple):
    """All that a training program is compiled for."""

    network: Network
    recipe: Recipe
    jets: int
    mesh: Mesh
    widths: tuple[int, ...] = ()
    """The numbers of slots that a batch's size groups may have. Without any, it is not split."""

    @property
    def steps_per_epoch(self) -> int:
        return -(-self.jets // self.recipe.batch_size)

    def optimiser(self) -> optax.GradientTransformation:
        return self.recipe.optimiser(self.steps_per_epoch)


class State(NamedTuple):
    params: Any
    statistics: dict[str, Any]
    """Flax's other collections, such as ``batch_stats``."""
    optimiser: optax.OptState

    def weights(self) -> Weights:
        return weights_from({"params": self.params, **self.statistics})


def side_by_side() -> bool:
    """Whether seeds train under ``vmap``. One network already fills a CPU, where several crowd its caches."""
    return jax.default_backend() != "cpu"


def _for_each_seed(work: Callable[..., Any], *arguments: Any, in_turn: bool = False) -> Any:
    if len(jax.tree.leaves(arguments)[0]) > 1:
        if side_by_side() and not in_turn:
            return jax.vmap(work)(*arguments)
        return jax.lax.map(lambda own: work(*own), arguments)
    return jax.tree.map(lambda x: x[None], work(*jax.tree.map(lambda x: x[0], arguments)))


# It runs once, and optimising it would take seconds.
@partial(jax.jit, static_argnums=0, compiler_options={"xla_backend_optimization_level": 0})
def initial_state(
    learner: Learner, keys: PRNGKeyArray, one_jet: Any, start: Weights | None = None
) -> State:
    """Any weights to ``start`` from replace the random ones."""

    def begin(key: PRNGKeyArray) -> State:
        weights = _overlaid(learner.network.initial_weights(key, one_jet), start or {})
        statistics = variables(weights)
        params = statistics.pop("params")
        return State(params, statistics, learner.optimiser().init(params))

    return _for_each_seed(begin, keys)


def _overlaid(fresh: Any, given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    return {name: _overlaid(x, given[name]) if name in given else x for name, x in fresh.items()}


def batch_gradient(
    learner: Learner, state: State, batch: Examples, step: Step
) -> tuple[Float[Array, ""], Any, Any]:
    """The summed loss of this device's jets, its gradient, and the running averages after them."""

    def summed_loss(params: Any) -> tuple[Array, Any]:
        logits, statistics = learner.network.training_logits(
            {"params": params, **state.statistics}, batch.inputs, step, learner.recipe.precision
        )
        losses = learner.recipe.losses(logits.astype(jnp.float32), batch.labels)
        losses = losses if batch.weights is None else losses * batch.weights
        return jnp.where(step.real, losses, 0).sum(), statistics

    (loss, statistics), gradient = jax.value_and_grad(summed_loss, has_aux=True)(state.params)
    return loss, gradient, statistics


def _grouped_gradient(
    learner: Learner, state: State, batch: Examples, step: Step
) -> tuple[Float[Array, ""], Any, Any]:
    """`batch_gradient` as a sum over groups of similar jets, each cut to the slots that it needs.

    Jets are sorted only within the batch, so the gradient is the same as without groups.
    """
    counts, jets = sizes(batch.inputs), len(step.rows)
    groups = -(-jets // jets_per_group(learner.widths[-1]))
    spare = -jets % groups  # so many copies of the smallest jet fill up the first group
    order = jnp.pad(jnp.argsort(counts), (spare, 0), mode="edge").reshape(groups, -1)
    real = step.real[order] & (jnp.arange(order.size) >= spare).reshape(order.shape)

    def at_width(width: int, own: Int[Array, " size"], real: Array) -> Any:
        group = batch._replace(inputs=with_slots(batch.inputs, width))
        group, rows = jax.tree.map(lambda x: x[own], (group, step.rows))
        return batch_gradient(learner, state, group, step._replace(rows=rows, real=real))[:2]

    def add_group(sums: Any, group: tuple[Array, Array]) -> tuple[Any, None]:
        narrowest = (counts[group[0][-1]] > jnp.array(learner.widths)).sum()
        terms = jax.lax.switch(narrowest, [partial(at_width, x) for x in learner.widths], *group)
        return jax.tree.map(jnp.add, sums, terms), None

    zeros = jnp.float32(0), jax.tree.map(jnp.zeros_like, state.params)
    (loss, gradient), _ = jax.lax.scan(add_group, zeros, (order, real))
    return loss, gradient, state.statistics


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def train_on(
    learner: Learner, states: State, keys: PRNGKeyArray, examples: Examples
) -> tuple[State, Float[Array, " seeds"]]:
    """The states after one pass over the examples, and the sums of their losses."""
    # Every jet weighs the same, also in a short last batch.
    size, optimiser = min(learner.recipe.batch_size, learner.jets), learner.optimiser()
    gradient_of, axis = (
        _grouped_gradient if learner.widths else batch_gradient,
        axis_of(learner.mesh),
    )

    def run(rows: Array, real: Array, state: State, key: PRNGKeyArray, examples: Examples) -> Any:
        def advance(state: State, numbered: tuple[Array, Array, Array]) -> tuple[State, Array]:
            number, rows, real = numbered
            step = Step(rows, real, jax.random.fold_in(key, number), axis)
            with products_in(learner.recipe.precision):
                batch = jax.tree.map(lambda x: x[rows], examples)
                loss, gradient, statistics = gradient_of(learner, state, batch, step)
                loss, gradient = step.total((loss, jax.tree.map(lambda x: x / size, gradient)))
                updates, moments = optimiser.update(gradient, state.optimiser, state.params)
            if axis:  # Flax's own BatchNorm has seen only this device's jets
                statistics = jax.tree.map(
                    lambda x: jax.lax.pmean(x, axis).astype(x.dtype), statistics
                )
            return State(optax.apply_updates(state.params, updates), statistics, moments), loss

        state, losses = jax.lax.scan(advance, state, (jnp.arange(len(rows)), rows, real))
        return state, losses.sum()

    def shuffle_and_run(state: State, key: PRNGKeyArray) -> Any:
        shuffled = batches(learner.mesh, jax.random.permutation(key, len(examples.labels)), size)
        return on_own_rows(learner.mesh, run, shuffled, state, key, examples)

    # Under vmap, every group would be computed at every width.
    return _for_each_seed(shuffle_and_run, states, keys, in_turn=bool(learner.widths))
