"""Batch normalisation that leaves out padding, and shares its statistics between devices."""

from collections.abc import Callable

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from jaxtag._ops import particles as ops
from jaxtag._ops.batch_norm import batch_norm, normalise, slope_and_offset
from jaxtag._ops.lowering import lowerings_enabled
from jaxtag._utils.errors import JaxtagError
from jaxtag.layers.particles import require_mask
from jaxtag.layers.step import current_step

STATISTICS = "batch_stats"


class BatchNorm(nn.Module):
    """Normalises the last axis over the batch. Call it as ``BatchNorm()(x, mask, training)``.

    For images and whole jets, leave the mask out: ``BatchNorm()(x, training=training)``.
    Unlike Flax's own, this
    layer takes its statistics from all devices, and its running averages need no warm-up.

    Attributes:
        momentum: How much of the running averages each training step keeps.
        relu: Whether a ReLU follows, which is faster here than on its own.
    """

    momentum: float = 0.9
    relu: bool = False

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "*shape"],
        mask: Bool[Array, "..."] | None = None,
        training: bool | None = None,
    ) -> Float[Array, "*shape"]:
        if not isinstance(training, bool):
            raise JaxtagError(
                "call BatchNorm()(x, mask, training), or BatchNorm()(x, training=training)"
            )
        channels, precise = x.shape[-1:], jnp.promote_types(x.dtype, jnp.float32)
        scale = self.param("scale", nn.initializers.ones, channels).astype(precise)
        bias = self.param("bias", nn.initializers.zeros, channels).astype(precise)
        mean = self.variable(STATISTICS, "mean", jnp.zeros, channels, jnp.float32)
        variance = self.variable(STATISTICS, "variance", jnp.ones, channels, jnp.float32)
        seen = self.variable(STATISTICS, "jets", jnp.zeros, (), jnp.float32)

        step, centre, spread = current_step(), mean.value, variance.value
        real = step.real if step else jnp.ones(x.shape[0], bool)
        total = step.total if step else lambda local: local
        if mask is not None:
            require_mask(mask, x.shape[:-1])
            if training:
                centre, spread = _moments(x.astype(precise), mask, real, total)
            y = ops.rescale(mask, x, *slope_and_offset(centre, spread, scale, bias))
            y = nn.relu(y) if self.relu else y
        else:
            maps = x.reshape(x.shape[0], -1, *channels).astype(precise)
            if training:
                # Without its hand-written gradient, it has forward-mode derivatives too.
                operation = batch_norm if lowerings_enabled() else batch_norm.fun
                y, centre, spread = operation(
                    maps, scale, bias, real.astype(precise), self.relu, step.axis if step else None
                )
            else:
                y = normalise(maps, centre, spread, scale, bias, self.relu)
        if training and not self.is_initializing():
            # A mean over all jets so far, with older ones fading. The starting values leave no trace.
            jets = total(real.sum())
            seen.value = self.momentum * seen.value + jets
            for running, moment in (mean, centre), (variance, spread):
                running.value += jets / seen.value * (moment - running.value)
        return y.reshape(x.shape).astype(x.dtype)


def _moments(
    x: Float[Array, "jets ... channels"],
    mask: Bool[Array, "jets ..."],
    real: Bool[Array, " jets"],
    total: Callable[[Array], Array],
) -> list[Float[Array, " channels"]]:
    """The mean and the variance of the real rows of the real jets, on all devices."""
    rows = jnp.maximum(total(ops.real_only(real, mask, False).sum()), 1) * (
        x.size / x.shape[-1] / mask.size
    )
    mean, square = (
        total(ops.real_only(real, ops.pool(mask, x, by=by)).sum(axis=0)) / rows
        for by in ("sum", "squares")
    )
    return [mean, jnp.maximum(square - mean**2, 0)]
