"""A pass over jets on the device: shuffle, and take the steps.

The steps are taken a run at a time. Only the quick gathering of a run's jets is compiled anew for another number of
jets. States, keys and losses have a leading axis of seeds.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh
from jaxtyping import Bool, Float, Int, Key, PRNGKeyArray
from loky import cpu_count

from jaxtag import devices
from jaxtag.layers.step import Step
from jaxtag.models.weights import Weights, variables
from jaxtag.training.learner import Examples, Learner, State, gradient_of
from jaxtag.training.precision import products_in
from jaxtag.training.sharding import axis_of, batches, on_own_rows

FEWEST_JETS_PER_THREAD = 16
MOST_STEPS, MOST_JETS = 32, 2**15  # of a run of steps, over all seeds
MOST_JETS_ON_CPU = 2**12  # a larger run of images would need fresh pages of memory each time


def side_by_side() -> bool:
    """Whether seeds train under ``vmap``. One network already fills a CPU, where several crowd its caches."""
    return devices.platform() != "cpu"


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
        return State(params, statistics, learner.recipe.optimiser(1).init(params))

    return _for_each_seed(begin, keys)


def _overlaid(fresh: Any, given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    return {name: _overlaid(x, given[name]) if name in given else x for name, x in fresh.items()}


class Run(NamedTuple):
    """Some consecutive steps. Its shapes do not depend on the number of training jets."""

    rows: Int[Array, "*seeds steps batch"]
    real: Bool[Array, "*seeds steps batch"]
    batches: Examples


class Place(NamedTuple):
    """Where a run of steps lies in the training."""

    first: Int[Array | np.int32, ""]
    """Its first step's number in this pass."""
    steps: Int[Array | np.int32, ""]
    """How many of its steps are taken. The last run of a pass may end early."""
    all_steps: Int[Array | np.int32, ""]
    """Those of the whole training, over which the learning rate falls."""


def train_on(
    learner: Learner, states: State, keys: Key[Array, " seeds"], examples: Examples
) -> tuple[State, Float[np.ndarray, " seeds"]]:
    """The states after one pass over the examples, and the sums of their losses. The old states are used up."""
    all_steps, learner = learner.recipe.epochs * learner.steps_per_epoch, learner.of_any_length()
    threads = min(cpu_count(), learner.batch_size // FEWEST_JETS_PER_THREAD)
    in_threads = learner.groups and learner.mesh.size == 1 and devices.platform() == "cpu"
    advance = partial(_run_in_threads, threads) if in_threads and threads > 1 else take_steps

    jets = len(examples.labels)
    rows, real = _shuffled(learner.mesh, keys, jets, learner.batch_size)
    steps = rows.shape[1]
    most_jets = MOST_JETS_ON_CPU if devices.platform() == "cpu" else MOST_JETS
    length = min(max(most_jets // (learner.batch_size * len(keys)), 1), MOST_STEPS)
    losses = []
    for first in range(0, steps, length):
        place = Place(*map(np.int32, (first, min(length, steps - first), all_steps)))
        run = _gather_run(examples, rows, real, place.first, length)
        states, loss = advance(learner, states, keys, run, place)
        losses.append(loss)
    return states, np.sum(jax.device_get(losses), axis=0)


@partial(jax.jit, static_argnums=(0, 2, 3))
def _shuffled(mesh: Mesh, keys: Key[Array, " seeds"], jets: int, size: int) -> tuple[Array, Array]:
    return jax.vmap(lambda key: batches(mesh, jax.random.permutation(key, jets), size))(keys)


@partial(jax.jit, static_argnums=4)
def _gather_run(examples: Examples, rows: Array, real: Array, first: Any, length: int) -> Run:
    rows, real = (x.take(first + jnp.arange(length), axis=1, mode="clip") for x in (rows, real))
    return Run(rows, real, jax.tree.map(lambda x: x[rows], examples))


def _step(
    learner: Learner, key: PRNGKeyArray, run: Run, place: Place, index: Array
) -> tuple[Examples, Step]:
    rows, real, batch = jax.tree.map(lambda x: x[index], run)
    key = jax.random.fold_in(key, place.first + index)
    return batch, Step(rows, real, key, axis_of(learner.mesh))


def _updated(
    learner: Learner, place: Place, state: State, gradient: Any, statistics: dict[str, Any]
) -> State:
    # Every jet weighs the same, also in a short last batch.
    gradient = jax.tree.map(lambda x: x / learner.batch_size, gradient)
    optimiser = learner.recipe.optimiser(jnp.asarray(place.all_steps))
    with products_in(learner.recipe.precision):
        updates, moments = optimiser.update(gradient, state.optimiser, state.params)
    return State(optax.apply_updates(state.params, updates), statistics, moments)


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def take_steps(
    learner: Learner, states: State, keys: Key[Array, " seeds"], runs: Run, place: Place
) -> tuple[State, Float[Array, " seeds"]]:
    def on_device(run: Run, state: State, key: PRNGKeyArray, place: Place) -> Any:
        def advance(index: Array, carried: tuple[State, Array]) -> tuple[State, Array]:
            (state, total), (batch, step) = carried, _step(learner, key, run, place, index)
            loss, gradient, statistics = gradient_of(learner, state, batch, step)
            loss, gradient = step.total((loss, gradient))
            if step.axis:  # Flax's own BatchNorm has seen only this device's jets
                statistics = jax.tree.map(
                    lambda x: jax.lax.pmean(x, step.axis).astype(x.dtype), statistics
                )
            return _updated(learner, place, state, gradient, statistics), total + loss

        return jax.lax.fori_loop(jnp.int32(0), place.steps, advance, (state, jnp.float32(0)))

    def of_seed(state: State, key: PRNGKeyArray, run: Run) -> Any:
        return on_own_rows(learner.mesh, on_device, [run], state, key, place)

    # Under vmap, every group would be computed at every width.
    in_turn = learner.groups is not None and len(learner.groups.widths) > 1
    return _for_each_seed(of_seed, states, keys, runs, in_turn=in_turn)


def _run_in_threads(
    threads: int,
    learner: Learner,
    states: State,
    keys: Key[Array, " seeds"],
    runs: Run,
    place: Place,
) -> tuple[State, Float[Array, " seeds"]]:
    """A group's arrays are too small for XLA to share between cores, so threads share the groups."""
    results = []
    with ExitStack() as stack:
        # JAX returns from a call at once. It runs one thread's calls in turn, and different threads' side by side.
        callers = [stack.enter_context(ThreadPoolExecutor(1)) for _ in range(threads)]
        for seed in range(len(keys)):
            state, key, run = _of_seed((states, jax.random.key_data(keys), runs), seed)
            fixed, loss = jax.device_put((key, run, place)), jnp.float32(0)
            # Compiled in this thread, whose JAX settings the others do not have.
            program = _share_of_gradient.lower(
                learner, threads, state.params, fixed, np.zeros(2, np.int32)
            ).compile()
            for index in range(place.steps):
                shares = [
                    caller.submit(program, state.params, fixed, np.array([index, share], np.int32))
                    for share, caller in enumerate(callers)
                ]
                state, loss = _with_shares(
                    learner, fixed[2], state, loss, [x.result() for x in shares]
                )
            results.append((state, loss))
    return _stacked(results)


_of_seed = jax.jit(lambda tree, seed: jax.tree.map(lambda x: x[seed], tree))
_stacked = jax.jit(lambda trees: jax.tree.map(lambda *x: jnp.stack(x), *trees))


@partial(jax.jit, static_argnums=(0, 1))
def _share_of_gradient(
    learner: Learner, shares: int, params: Any, fixed: Any, indices: Int[Array, " 2"]
) -> Float[Array, " values"]:
    """The loss and its gradient as one vector, since each array that passes through Python costs time."""
    (key, run, place), (index, share) = fixed, indices
    batch, step = _step(learner, jax.random.wrap_key_data(key), run, place, index)
    return ravel_pytree(
        gradient_of(learner, State(params, {}, ()), batch, step, (share, shares))[:2]
    )[0]


@partial(jax.jit, static_argnums=0)
def _with_shares(
    learner: Learner, place: Place, state: State, loss: Array, shares: list[Array]
) -> tuple[State, Array]:
    added, gradient = ravel_pytree((loss, state.params))[1](reduce(jnp.add, shares))
    return _updated(learner, place, state, gradient, {}), loss + added
