"""Dense layers, normalisation and pooling on particles."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from jaxtag._ops import particles as ops
from jaxtag._ops.particles import Mask, PerSlot
from jaxtag._utils.errors import JaxtagError

Features = Float[Array, "jets slots features"]
Pooled = Float[Array, "jets features"]


def real_particles(x: Features) -> Mask:
    """Find the slots that hold a particle.

    Args:
        x: What `SetInputs` or `SequenceInputs` gives. Its first feature is positive for a particle.

    Returns:
        The mask that the other layers take. Compute it once, and pass the same one to them all.
    """
    return x[:, :, 0] > 0


def require_mask(mask: Array, shape: tuple[int, ...]) -> None:
    """Refuse a mask that is not boolean, or is not for the leading axes of this shape."""
    if not hasattr(mask, "dtype"):
        raise JaxtagError(
            f"a layer's mask must be boolean, with the shape (jets, slots), not {mask!r}: "
            "check the arguments' order"
        )
    if mask.dtype != bool or mask.shape != shape[: mask.ndim]:
        raise JaxtagError(
            f"a layer's mask must be boolean, with the shape of its input's leading axes: "
            f"it is {mask.dtype} of shape {mask.shape}, for particles of shape {shape}"
        )


class Dense(nn.Module):
    """A linear layer on each particle. Call it as ``Dense(64)(x, mask)``.

    It also takes edges, of shape (jets, slots, neighbours, features), with the particles' mask.

    Attributes:
        features: The number of outputs.
        use_bias: Whether a bias is added.
        kernel_init: The initialiser of the weights.
    """

    features: int
    use_bias: bool = True
    kernel_init: nn.initializers.Initializer = nn.initializers.lecun_normal()

    @nn.compact
    def __call__(
        self, x: Float[Array, "*rows inputs"], mask: Bool[Array, "..."]
    ) -> Float[Array, "*rows outputs"]:
        require_mask(mask, x.shape[:-1])
        return ops.dense(mask, x, *self._weights(x))

    def _weights(self, x: Array) -> tuple[Array, Array | None]:
        kernel = self.param("kernel", self.kernel_init, (x.shape[-1], self.features))
        if not self.use_bias:
            return kernel, None
        return kernel, self.param("bias", nn.initializers.zeros, (self.features,))


class LayerNorm(nn.Module):
    """Gives each particle's features a mean of 0 and a variance of 1. Call it as ``LayerNorm()(x, mask)``.

    Attributes:
        learned: Whether a learned scale and bias follow.
        epsilon: What is added to the variance.
    """

    learned: bool = True
    epsilon: float = 1e-6

    @nn.compact
    def __call__(
        self, x: Float[Array, "*rows features"], mask: Bool[Array, "..."]
    ) -> Float[Array, "*rows features"]:
        require_mask(mask, x.shape[:-1])
        centred = not isinstance(self, RMSNorm)
        x = ops.normalise(mask, x, centred=centred, epsilon=self.epsilon)
        if not self.learned:
            return x
        scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:]) if centred else None
        return ops.rescale(mask, x, scale, bias)


class RMSNorm(LayerNorm):
    """Divides each particle's features by their root mean square. Call it as ``RMSNorm()(x, mask)``.

    Attributes:
        learned: Whether a learned scale follows.
        epsilon: What is added to the mean square.
    """


def sum_pool(x: Features, mask: Mask, weights: PerSlot | None = None) -> Pooled:
    """Sum each jet's particles.

    Args:
        x: The particles' features.
        mask: The real particles.
        weights: A factor for each particle, such as its share of the jet's pT.

    Returns:
        Each feature's sum.
    """
    require_mask(mask, x.shape[:-1])
    if weights is not None:
        x *= ops.real_only(mask, weights)[:, :, None]
    return ops.pool(mask, x, by="sum")


def mean_pool(x: Features, mask: Mask) -> Pooled:
    """Average each jet's particles.

    Args:
        x: The particles' features.
        mask: The real particles.

    Returns:
        Each feature's mean, or 0 for an empty jet.
    """
    return sum_pool(x, mask) / jnp.maximum(mask.sum(axis=1, keepdims=True, dtype=x.dtype), 1)


def max_pool(x: Features, mask: Mask) -> Pooled:
    """Take the largest value of each feature among a jet's particles.

    Args:
        x: The particles' features.
        mask: The real particles.

    Returns:
        Each feature's maximum, or 0 for an empty jet.
    """
    require_mask(mask, x.shape[:-1])
    return ops.pool(mask, x, by="maximum")
