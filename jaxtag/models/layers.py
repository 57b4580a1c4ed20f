"""What the networks share."""

from collections.abc import Iterable
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag._ops.batch_norm import batch_norm, normalise
from jaxtag._utils.errors import JaxtagError
from jaxtag.models.step import Step

STATISTICS = "batch_stats"
glorot = nn.initializers.glorot_uniform()


def variables(weights: dict[str, Any]) -> dict[str, Any]:
    """A tagger's weights as the collections that a Flax module's ``apply`` takes."""
    params = {name: part for name, part in weights.items() if name != STATISTICS}
    return {"params": params, STATISTICS: weights.get(STATISTICS, {})}


def require_positive(model: nn.Module, names: Iterable[str]) -> None:
    for name in names:
        value = getattr(model, name)
        if value is not None and min(value if isinstance(value, tuple) else [value], default=0) < 1:
            raise JaxtagError(f"{type(model).__name__} needs {name} of at least 1, not {value}")


def dense_relu(
    model: nn.Module, x: Float[Array, "batch inputs"], nodes: int, name: str
) -> Float[Array, "batch nodes"]:
    return recorded(model, name, nn.relu(nn.Dense(nodes, kernel_init=glorot, name=name)(x)))


def recorded(model: nn.Module, name: str, activations: Array) -> Array:
    """Offer a layer's output, with channels on the second axis, to ``mutable="intermediates"``."""
    model.sow("intermediates", f"after_{name}", activations)
    return activations


class BatchNorm(nn.Module):
    """Normalises the last axis. The jets that only fill up a batch do not count."""

    momentum: float
    relu: bool = False

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch ... channels"], step: Step | None
    ) -> Float[Array, "batch ... channels"]:
        channels = x.shape[-1:]
        scale = self.param("scale", nn.initializers.ones, channels)
        bias = self.param("bias", nn.initializers.zeros, channels)
        mean = self.variable(STATISTICS, "mean", jnp.zeros, channels, jnp.float32)
        variance = self.variable(STATISTICS, "variance", jnp.ones, channels, jnp.float32)
        seen = self.variable(STATISTICS, "jets", jnp.zeros, (), jnp.float32)
        precise = jnp.promote_types(x.dtype, jnp.float32)
        maps, scale, bias = (
            part.astype(precise) for part in (x.reshape(len(x), -1, *channels), scale, bias)
        )
        if step is None:
            return normalise(maps, mean.value, variance.value, scale, bias, self.relu).reshape(
                x.shape
            )

        real = step.real.astype(precise)
        y, *moments = batch_norm(maps, scale, bias, real, self.relu, step.axis)
        # A mean over all jets so far, with older ones fading. The starting values leave no trace.
        jets = step.total(real.sum())
        seen.value = self.momentum * seen.value + jets
        for running, moment in zip((mean, variance), moments, strict=True):
            running.value += jets / seen.value * (moment - running.value)
        return y.reshape(x.shape).astype(x.dtype)
