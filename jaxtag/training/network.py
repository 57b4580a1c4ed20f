"""`Network`: any Flax module with its inputs, in the one form that training, scoring and export use."""

import inspect
from functools import cached_property
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, PRNGKeyArray

from jaxtag._ops.fusion import fused
from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.settings import identity, settings_of
from jaxtag.inputs import Inputs
from jaxtag.layers.step import Step, during
from jaxtag.models.weights import Weights, variables, weights_from
from jaxtag.training.precision import products_in

# The usual names of the argument that turns dropout on, and its value in training.
TRAINING_FLAGS = {"training": True, "train": True, "is_training": True, "deterministic": False}
LAYERS = 2**31 - 2  # the purpose of the layers' random numbers

Logits = Float[Array, "batch classes"]


def training_flag(model: nn.Module) -> str | None:
    """The argument that tells the module whether it is training. Any other signature is refused."""
    name = type(model).__name__
    if not callable(model):
        raise JaxtagError(f"{name} needs a method __call__(self, x, training: bool = False)")
    signature = inspect.signature(model.__call__)
    x, *others = [*signature.parameters.values()] or [None]  # type: ignore[list-item]
    flag = next((name for name in TRAINING_FLAGS if name in signature.parameters), None)
    unknown = [
        other
        for other in others
        if other
        and other.name != flag
        and other.kind not in (other.VAR_POSITIONAL, other.VAR_KEYWORD)
        if other.default is other.empty or (flag is None and isinstance(other.default, bool))
    ]
    if x is None or x.name == flag or unknown:
        found = ", ".join(["self", *signature.parameters])
        raise JaxtagError(
            f"{name} needs the signature __call__(self, x, training: bool = False), not __call__({found}). "
            "x is what the inputs give; find its padding with jaxtag.layers.real_particles(x)"
        )
    return flag


class Network:
    """It is a static argument of compiled programs, which networks with equal settings share.

    Without ``inputs``, the encoded arrays are the model's input.
    """

    def __init__(self, model: nn.Module, inputs: Inputs | None = None) -> None:
        self.model, self.inputs, self._flag = model, inputs, training_flag(model)

    @cached_property
    def _identity(self) -> Any:
        return identity([self.model, type(self.inputs), self.inputs and settings_of(self.inputs)])

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and self._identity == other._identity

    def _mode(self, training: bool) -> dict[str, Any]:
        return {self._flag: training == TRAINING_FLAGS[self._flag]} if self._flag else {}

    def model_input(self, encoded: Any, step: Step | None = None) -> Any:
        """Within a training step, it is augmented."""
        if self.inputs is None:
            return encoded
        return self.inputs.expand(self.inputs.augment(encoded, step) if step else encoded)

    def initial_weights(self, key: PRNGKeyArray, encoded: Any) -> Weights:
        found = self.model.init(key, self.model_input(encoded), **self._mode(False))
        if "params" not in found:
            raise JaxtagError(f"{type(self.model).__name__} has no parameters to train")
        return weights_from(nn.meta.unbox(found))

    def apply(self, weights: Weights, x: Any, **settings: Any) -> Any:
        """The module's ``apply`` as in scoring: in full float32, and without dropout."""
        with products_in("float32"):
            return fused(self.model.apply)(variables(weights), x, **self._mode(False), **settings)

    def logits(self, weights: Weights, encoded: Any) -> Logits:
        with products_in("float32"):
            return self.apply(weights, self.model_input(encoded)).astype(jnp.float32)

    def training_logits(
        self, collections: dict[str, Any], encoded: Any, step: Step, precision: str
    ) -> tuple[Logits, dict[str, Any]]:
        """And the collections other than ``params``, such as running averages, after this batch."""
        params, x = collections["params"], self.model_input(encoded, step)
        if precision == "bfloat16":
            params, x = jax.tree.map(
                lambda x: x.astype(jnp.bfloat16) if x.dtype == jnp.float32 else x, (params, x)
            )
        # Each device, and each size group, has other jets and so gets other random numbers.
        keys = jax.random.split(
            jax.random.fold_in(jax.random.fold_in(step.key, LAYERS), step.rows[0])
        )
        rngs = {
            "dropout": keys[0],
            "params": keys[1],
        }  # Flax draws any other stream from the second
        state = [name for name in collections if name != "params"]

        def apply(collections: dict[str, Any], x: Any) -> Any:
            return self.model.apply(collections, x, **self._mode(True), rngs=rngs, mutable=state)

        with during(step):
            logits, changed = fused(apply)(collections | {"params": params}, x)
        return logits, {name: changed[name] for name in state}
