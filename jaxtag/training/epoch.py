"""A pass over jets on the device, as one compiled program: shuffle, and scan over the steps.

States, keys and losses have a leading axis of seeds.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.sharding import Mesh
from jaxtyping import Float, Int, PRNGKeyArray

from jaxtag._utils.errors import JaxtagError
from jaxtag.models import Step, variables
from jaxtag.models.layers import STATISTICS
from jaxtag.training.precision import products_in
from jaxtag.training.recipe import Recipe
from jaxtag.training.sharding import axis_of, batches, on_own_rows

Weights = dict[str, Any]
"""A network's parameters by layer, and under ``batch_stats`` any running averages."""


class Expander(Protocol):
    def expand(self, encoded: Any, step: Step | None = None) -> Any: ...


class Examples(NamedTuple):
    """Arrays with one row per jet. Weights have a mean of 1, and None means that all are 1."""

    inputs: Any
    labels: Any
    weights: Any = None


class Learner(NamedTuple):
    """All that a training program is compiled for."""

    model: nn.Module
    expander: Expander | None
    recipe: Recipe
    jets: int
    mesh: Mesh

    def optimiser(self) -> optax.GradientTransformation:
        return self.recipe.optimiser(-(-self.jets // self.recipe.batch_size))


class State(NamedTuple):
    params: Any
    statistics: Any
    optimiser: optax.OptState

    def weights(self) -> Weights:
        return self.params | ({STATISTICS: self.statistics} if self.statistics else {})

    def starting_from(self, weights: Weights) -> "State":
        """A first state, with these weights for every seed."""
        shapes = jax.tree.map(lambda x: x.shape[1:], self.weights())
        if jax.tree.map(jnp.shape, weights) != shapes:
            raise JaxtagError("the weights to start from do not fit this network and its inputs")
        copies = variables(
            jax.tree.map(lambda x, like: jnp.broadcast_to(x, like.shape), weights, self.weights())
        )
        return State(copies["params"], copies[STATISTICS], self.optimiser)


def model_input(expander: Expander | None, encoded: Any, step: Step | None = None) -> Any:
    return expander.expand(encoded, step) if expander else encoded


def side_by_side() -> bool:
    """Whether seeds train under ``vmap``. One network already fills a CPU, where several crowd its caches."""
    return jax.default_backend() != "cpu"


def _for_each_seed(work: Callable[..., Any], *arguments: Any) -> Any:
    if len(jax.tree.leaves(arguments)[0]) > 1:
        if side_by_side():
            return jax.vmap(work)(*arguments)
        return jax.lax.map(lambda own: work(*own), arguments)
    return jax.tree.map(lambda x: x[None], work(*jax.tree.map(lambda x: x[0], arguments)))


# It runs once, and optimising it would take seconds.
@partial(jax.jit, static_argnums=0, compiler_options={"xla_backend_optimization_level": 0})
def initial_state(learner: Learner, keys: PRNGKeyArray, one_jet: Any) -> State:
    def begin(key: PRNGKeyArray) -> State:
        found = learner.model.init(key, model_input(learner.expander, one_jet))
        return State(
            found["params"], found.get(STATISTICS, {}), learner.optimiser().init(found["params"])
        )

    return _for_each_seed(begin, keys)


def _summed_loss(
    learner: Learner, weights: Weights, examples: Examples, step: Step, *, training: bool
) -> tuple[Float[Array, ""], Any]:
    """Of this device's jets; and the running averages after them."""
    batch, during = jax.tree.map(lambda x: x[step.rows], examples), step if training else None
    collections, inputs = variables(weights), model_input(learner.expander, batch.inputs, during)
    if training and learner.recipe.precision == "bfloat16":
        collections["params"], inputs = jax.tree.map(
            lambda x: x.astype(jnp.bfloat16), (collections["params"], inputs)
        )
    logits, changed = learner.model.apply(collections, inputs, during, mutable=[STATISTICS])
    if logits.shape[1:] != (2,):
        raise JaxtagError(
            f"the network must give two logits for each jet, not shape {logits.shape[1:]}"
        )
    losses = learner.recipe.losses(logits.astype(jnp.float32), batch.labels)
    losses = losses if batch.weights is None else losses * batch.weights
    return jnp.where(step.real, losses, 0).sum(), changed.get(STATISTICS, {})


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def train_on(
    learner: Learner, states: State, keys: PRNGKeyArray, examples: Examples
) -> tuple[State, Float[Array, " seeds"]]:
    """The states after one pass over the examples, and the sums of their losses."""
    # Every jet weighs the same, also in a short last batch.
    size, optimiser = min(learner.recipe.batch_size, learner.jets), learner.optimiser()

    def run(
        rows: Int[Array, "batches size"], state: State, key: PRNGKeyArray, examples: Examples
    ) -> Any:
        def advance(
            state: State, numbered: tuple[Array, Int[Array, " size"]]
        ) -> tuple[State, Array]:
            step = Step(numbered[1], jax.random.fold_in(key, numbered[0]), axis_of(learner.mesh))

            def mean_loss(params: Any) -> tuple[Array, Any]:
                weights = state._replace(params=params).weights()
                loss, statistics = _summed_loss(learner, weights, examples, step, training=True)
                return loss / size, statistics

            with products_in(learner.recipe.precision):
                (loss, statistics), gradient = jax.value_and_grad(mean_loss, has_aux=True)(
                    state.params
                )
                loss, gradient = step.total((loss, gradient))
                updates, moments = optimiser.update(gradient, state.optimiser, state.params)
            return State(
                optax.apply_updates(state.params, updates), statistics, moments
            ), loss * size

        state, losses = jax.lax.scan(advance, state, (jnp.arange(len(rows)), rows))
        return state, losses.sum()

    def shuffle_and_run(state: State, key: PRNGKeyArray) -> Any:
        shuffled = batches(learner.mesh, jax.random.permutation(key, len(examples.labels)), size)
        return on_own_rows(learner.mesh, run, shuffled, state, key, examples)

    return _for_each_seed(shuffle_and_run, states, keys)


@partial(jax.jit, static_argnums=0)
def loss_on(learner: Learner, weights: Weights, examples: Examples) -> Float[Array, " seeds"]:
    """The sums of the examples' losses, as in scoring."""

    def run(rows: Int[Array, "batches size"], weights: Weights, examples: Examples) -> Array:
        def of_batch(rows: Int[Array, " size"]) -> Array:
            step = Step(rows, jax.random.key(0), axis_of(learner.mesh))
            return step.total(_summed_loss(learner, weights, examples, step, training=False)[0])

        with products_in("float32"):
            return jax.lax.map(of_batch, rows).sum()

    in_order = batches(learner.mesh, jnp.arange(len(examples.labels)), learner.recipe.batch_size)
    return _for_each_seed(
        lambda own: on_own_rows(learner.mesh, run, in_order, own, examples), weights
    )
