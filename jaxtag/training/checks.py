"""Trying a network, its inputs and its recipe before training, so that a mistake gets a clear error at once."""

from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxtag._ops.lowering import lowerings
from jaxtag._utils.errors import JaxtagError, users_code
from jaxtag._utils.settings import name_of_code
from jaxtag.inputs.slots import WIDTH_STEP, has_slots, sizes, with_slots
from jaxtag.layers.step import Step
from jaxtag.models.weights import Weights, variables
from jaxtag.training.learner import Learner, State
from jaxtag.training.network import Network
from jaxtag.training.size_groups import WIDTHS

TRIAL_JETS = 7  # no layer is likely to have this size
PADDING_TOLERANCE = 1e-3


def check_network(learner: Learner, one_jet: Any, classes: int) -> State:
    """Trace each part, without computing anything. Returns the shapes of the training's state."""
    leaves, structure = jax.tree.flatten(one_jet)
    like = tuple(jax.ShapeDtypeStruct((TRIAL_JETS, *x.shape[1:]), x.dtype) for x in leaves)
    with lowerings(False):  # which is quicker to trace
        return _check(learner, structure, like, classes)


@lru_cache(maxsize=64)
def _check(learner: Learner, structure: Any, like: tuple[Any, ...], classes: int) -> State:
    return jax.eval_shape(partial(_try, learner, classes), jax.tree.unflatten(structure, like))


def _try(learner: Learner, classes: int, encoded: Any) -> State:
    network, recipe, key = learner.network, learner.recipe, jax.random.key(0)
    name, step = (
        name_of_code(network.model),
        Step(jnp.arange(TRIAL_JETS), jnp.ones(TRIAL_JETS, bool), key),
    )
    with users_code(f"{name_of_code(network.inputs)}, which must be written in JAX,"):
        x = network.model_input(encoded, step)
    if any(jnp.shape(part)[:1] != (TRIAL_JETS,) for part in jax.tree.leaves(x)):
        raise JaxtagError(
            f"{name_of_code(network.inputs)} must give arrays with a row for each jet, "
            f"but gives {jax.tree.map(jnp.shape, x)} for {TRIAL_JETS} jets"
        )
    with users_code(f"{name}, on an input of shape {jax.tree.map(jnp.shape, x)},"):
        weights = network.initial_weights(key, encoded)
        collections = variables(weights)
        logits, statistics = network.training_logits(collections, encoded, step, recipe.precision)
    with users_code(
        f"{name}, which must use no random numbers and change no state unless it is training,"
    ):
        outputs = logits, network.apply(weights, x)
    for output in outputs:
        if getattr(output, "shape", None) != (TRIAL_JETS, classes):
            raise JaxtagError(
                f"{name} must return one logit for each of the {classes} classes, as shape (jets, {classes}), "
                f"but returns {jax.tree.map(jnp.shape, output)} for {TRIAL_JETS} jets. "
                "If it has a field named classes, training sets that"
            )
    if odd := [path for path, part in flatten_dict(weights).items() if not hasattr(part, "shape")]:
        raise JaxtagError(
            f"{name}'s variable {'/'.join(odd[0])} must be an array, so that it can be saved"
        )
    recipe.losses(logits.astype(jnp.float32), jnp.zeros(TRIAL_JETS, jnp.int32))
    params = collections["params"]
    with users_code(f"the optimiser {recipe.describe()['algorithm']}"):
        optimiser = recipe.optimiser(1)
        _, moments = optimiser.update(params, optimiser.init(params), params)
    return State(params, statistics, moments)


def usable_start(start: Weights, shapes: Weights, classes: int) -> Weights:
    """The weights to go on from. Those of an output layer for another number of classes are left out."""
    given, wanted = flatten_dict(start), flatten_dict(shapes)
    kept = {
        path: x for path, x in given.items() if path in wanted and x.shape == wanted[path].shape
    }
    for path in {*given, *wanted} - set(kept):
        if not (
            path in given
            and path in wanted
            and _is_output(given[path].shape, wanted[path].shape, classes)
        ):
            raise JaxtagError(
                f"the weights to start from do not fit this network and its inputs, at {'/'.join(path)}"
            )
    return unflatten_dict(kept)


def _is_output(old: tuple[int, ...], new: tuple[int, ...], classes: int) -> bool:
    return len(old) == len(new) and all(b in (a, classes) for a, b in zip(old, new, strict=True))


def depends_on_padding(network: Network, encoded: Any) -> bool:
    """Whether the number of empty slots changes the network's logits, or the shapes of its weights."""
    if not has_slots(encoded):
        return False
    counts = np.asarray(sizes(encoded))
    largest = np.argsort(counts)[-TRIAL_JETS:]
    jets = jax.tree.map(lambda x: x[largest], encoded)

    def logits(key: Any, narrow: Any, wide: Any) -> Any:
        # Fresh biases are 0, and so are some kernels, which would hide the padding's effect.
        leaves, structure = jax.tree.flatten(network.initial_weights(key, narrow))
        waves = [
            x + 0.2 * jnp.sin(1 + jnp.arange(x.size).reshape(x.shape)) * ((x.ndim == 1) | ~x.any())
            for x in leaves
        ]
        weights = jax.tree.unflatten(
            structure, [x.astype(y.dtype) for x, y in zip(waves, leaves, strict=True)]
        )
        return network.logits(weights, narrow), network.logits(weights, wide)

    # At first the jets fill all their slots, since even one empty slot can change a maximum.
    for slots in (min(int(counts[largest].min()), WIDTHS[0]), WIDTH_STEP):
        narrow = with_slots(jets, slots)
        try:
            with lowerings(False):
                run = jax.jit(logits, compiler_options={"xla_backend_optimization_level": 0})
                a, b = map(
                    np.asarray,
                    run(jax.random.key(0), narrow, with_slots(narrow, slots + WIDTH_STEP)),
                )
        except Exception:  # the user's code needs more slots, or one number of them
            continue
        return not np.allclose(a, b, rtol=0, atol=PADDING_TOLERANCE * np.abs(a).max())
    return True
