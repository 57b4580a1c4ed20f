"""One epoch as one compiled program: shuffle, scan over the steps, validate, keep the best."""

from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jaxtyping import Float, Int, PRNGKeyArray

from jaxtag.training.recipe import Recipe

Params = Any


class Examples(NamedTuple):
    """A network's inputs, as arrays with one row per jet, and the jets' labels."""

    inputs: Any
    labels: Int[Array, " jets"]


class State(NamedTuple):
    params: Params
    optimiser: optax.OptState
    best_params: Params
    best_loss: Float[Array, ""]


def steps_per_epoch(recipe: Recipe, jets: int) -> int:
    return -(-jets // recipe.batch_size)


@partial(jax.jit, static_argnums=(0, 1))
def initial_state(model: nn.Module, recipe: Recipe, key: PRNGKeyArray, train: Examples) -> State:
    params = model.init(key, jax.tree.map(lambda x: x[:1], train.inputs))["params"]
    optimiser = recipe.optimiser(steps_per_epoch(recipe, len(train.labels)))
    return State(params, optimiser.init(params), params, jnp.float32(jnp.inf))


@partial(jax.jit, static_argnums=(0, 1), donate_argnums=2)
def run_epoch(
    model: nn.Module,
    recipe: Recipe,
    state: State,
    key: PRNGKeyArray,
    train: Examples,
    validation: Examples,
) -> tuple[State, Float[Array, ""], Float[Array, ""]]:
    """The state after one pass over ``train``, and the mean training and validation losses."""
    optimiser = recipe.optimiser(steps_per_epoch(recipe, len(train.labels)))

    def summed_loss(params: Params, examples: Examples, rows: Int[Array, " batch"]) -> Array:
        batch = jax.tree.map(lambda x: x[rows], examples)
        losses = recipe.losses(
            jnp.asarray(model.apply({"params": params}, batch.inputs)), batch.labels
        )
        return jnp.where(rows >= 0, losses, 0).sum()

    def step(carry: tuple[Params, optax.OptState], rows: Int[Array, " batch"]) -> Any:
        params, optimiser_state = carry
        # Every jet weighs the same, also in a short last batch.
        loss, gradient = jax.value_and_grad(lambda p: summed_loss(p, train, rows) / len(rows))(
            params
        )
        updates, optimiser_state = optimiser.update(gradient, optimiser_state, params)
        return (optax.apply_updates(params, updates), optimiser_state), loss * len(rows)

    shuffled = _batches(jax.random.permutation(key, len(train.labels)), recipe.batch_size)
    (params, optimiser_state), losses = jax.lax.scan(
        step, (state.params, state.optimiser), shuffled
    )

    in_order = _batches(jnp.arange(len(validation.labels)), recipe.batch_size)
    loss = jax.lax.map(partial(summed_loss, params, validation), in_order).sum() / len(
        validation.labels
    )
    best = jax.tree.map(
        partial(jnp.where, loss < state.best_loss),
        (params, loss),
        (state.best_params, state.best_loss),
    )
    return State(params, optimiser_state, *best), losses.sum() / len(train.labels), loss


def _batches(rows: Int[Array, " jets"], size: int) -> Int[Array, "batches size"]:
    """Rows of −1 fill the last batch, so that no jet is left out."""
    size = min(size, len(rows))
    return jnp.pad(rows, (0, -len(rows) % size), constant_values=-1).reshape(-1, size)
