"""A pass over jets on the device: shuffle, and take the steps.

States, keys and losses have a leading axis of seeds.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from jaxtyping import Float, Int, Key, PRNGKeyArray
from loky import cpu_count

from jaxtag.layers.step import Step
from jaxtag.models.weights import Weights, variables
from jaxtag.training.learner import Examples, Learner, State, gradient_of
from jaxtag.training.precision import products_in
from jaxtag.training.sharding import axis_of, batches, on_own_rows
from jaxtag.training.size_groups import jets_per_group

FEWEST_GROUPS_PER_THREAD = 2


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
    learner: Learner, keys: Key[Array, " seeds"], one_jet: Any, start: Weights | None = None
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


def _step(learner: Learner, key: PRNGKeyArray, number: Array, rows: Array, real: Array) -> Step:
    return Step(rows, real, jax.random.fold_in(key, number), axis_of(learner.mesh))


def _shuffled(learner: Learner, key: PRNGKeyArray, jets: int) -> tuple[Array, Array]:
    return batches(learner.mesh, jax.random.permutation(key, jets), learner.batch_size)


def _updated(learner: Learner, state: State, gradient: Any, statistics: dict[str, Any]) -> State:
    # Every jet weighs the same, also in a short last batch.
    gradient = jax.tree.map(lambda x: x / learner.batch_size, gradient)
    with products_in(learner.recipe.precision):
        updates, moments = learner.optimiser().update(gradient, state.optimiser, state.params)
    return State(optax.apply_updates(state.params, updates), statistics, moments)


def train_on(
    learner: Learner, states: State, keys: Key[Array, " seeds"], examples: Examples
) -> tuple[State, Float[Array, " seeds"]]:
    """The states after one pass over the examples, and the sums of their losses. The old states are used up."""
    threads = min(cpu_count(), learner.batch_size // (FEWEST_GROUPS_PER_THREAD * jets_per_group(1)))
    if not (
        learner.widths and learner.mesh.size == 1 and threads > 1 and jax.default_backend() == "cpu"
    ):
        return train_in_one_program(learner, states, keys, examples)
    results = [
        _train_in_threads(
            learner, jax.tree.map(lambda x, i=i: x[i], states), key, examples, threads
        )
        for i, key in enumerate(keys)
    ]
    return jax.tree.map(lambda *x: jnp.stack(x), *results)


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def train_in_one_program(
    learner: Learner, states: State, keys: Key[Array, " seeds"], examples: Examples
) -> tuple[State, Float[Array, " seeds"]]:
    def run(rows: Array, real: Array, state: State, key: PRNGKeyArray, examples: Examples) -> Any:
        def advance(state: State, numbered: tuple[Array, Array, Array]) -> tuple[State, Array]:
            step = _step(learner, key, *numbered)
            loss, gradient, statistics = gradient_of(learner, state, examples, step)
            loss, gradient = step.total((loss, gradient))
            if step.axis:  # Flax's own BatchNorm has seen only this device's jets
                statistics = jax.tree.map(
                    lambda x: jax.lax.pmean(x, step.axis).astype(x.dtype), statistics
                )
            return _updated(learner, state, gradient, statistics), loss

        state, losses = jax.lax.scan(advance, state, (jnp.arange(len(rows)), rows, real))
        return state, losses.sum()

    def shuffle_and_run(state: State, key: PRNGKeyArray) -> Any:
        return on_own_rows(
            learner.mesh, run, _shuffled(learner, key, len(examples.labels)), state, key, examples
        )

    # Under vmap, every group would be computed at every width.
    return _for_each_seed(shuffle_and_run, states, keys, in_turn=bool(learner.widths))


def _train_in_threads(
    learner: Learner, state: State, key: PRNGKeyArray, examples: Examples, threads: int
) -> tuple[State, Float[Array, ""]]:
    """A size group's arrays are too small for XLA to share between cores, so threads share the groups."""
    rows, real = _shuffled_once(learner, key, len(examples.labels))
    fixed, loss = jax.device_put((examples, jax.random.key_data(key), rows, real)), jnp.float32(0)
    # Compiled in this thread, whose JAX settings the others do not have.
    program = _share_of_gradient.lower(
        learner, threads, state.params, fixed, np.zeros(2, np.int32)
    ).compile()
    with ExitStack() as stack:
        # JAX returns from a call at once. It runs one thread's calls in turn, and different threads' side by side.
        callers = [stack.enter_context(ThreadPoolExecutor(1)) for _ in range(threads)]
        for number in range(len(rows)):
            shares = [
                caller.submit(program, state.params, fixed, np.array([number, index], np.int32))
                for index, caller in enumerate(callers)
            ]
            state, loss = _with_shares(learner, state, loss, [x.result() for x in shares])
    return state, loss


_shuffled_once = jax.jit(_shuffled, static_argnums=(0, 2))


@partial(jax.jit, static_argnums=(0, 1))
def _share_of_gradient(
    learner: Learner, shares: int, params: Any, fixed: Any, place: Int[Array, " 2"]
) -> Float[Array, " values"]:
    """The loss and its gradient as one vector, since each array that passes through Python costs time."""
    (examples, key, rows, real), (number, index) = fixed, place
    step = _step(learner, jax.random.wrap_key_data(key), number, rows[number], real[number])
    return ravel_pytree(
        gradient_of(learner, State(params, {}, ()), examples, step, (index, shares))[:2]
    )[0]


@partial(jax.jit, static_argnums=0)
def _with_shares(
    learner: Learner, state: State, loss: Array, shares: list[Array]
) -> tuple[State, Array]:
    added, gradient = ravel_pytree((loss, state.params))[1](reduce(jnp.add, shares))
    return _updated(learner, state, gradient, {}), loss + added
