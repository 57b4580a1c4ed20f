"""Operations on padded particles and their pairs, in portable JAX.

Each takes the mask of real particles first, ignores the padding, and gives zeros there. They appear
by name in a traced function, which lets `jaxtag._ops.fusion` replace a run of them by one CPU kernel.
"""

from collections.abc import Callable
from functools import cache, partial, reduce, wraps
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float

LEAST_DISTANCE_SQUARED = 1e-5  # keeps the logarithms of a particle's pair with itself finite
FAR_BELOW = -1e30  # a logit that gets no attention
FEW_FEATURES = 4

Mask = Bool[Array, "jets slots"]
PerSlot = Float[Array, "jets slots"]
Kernel = Float[Array, "inputs outputs"]
Bias = Float[Array, " outputs"]
Pooling = Literal["sum", "maximum", "squares"]

TRACED_AS: dict[str, tuple[str, dict[str, Any]]] = {}
"""The operation and the settings behind each name in a jaxpr."""


def fusible(operation: Callable[..., Array]) -> Callable[..., Array]:
    """Trace an operation as one named call. Its keyword arguments are settings, and become part of the name."""

    @cache
    def named(**settings: Any) -> Callable[..., Array]:
        function: Any = partial(operation, **settings)
        function.__name__ = "_".join(["jaxtag", operation.__name__, *map(str, settings.values())])
        TRACED_AS[function.__name__] = operation.__name__, settings
        return jax.jit(function)

    return wraps(operation)(lambda *arrays, **settings: named(**settings)(*arrays))


def real_only(mask: Bool[Array, "..."], x: Array, fill: float = 0) -> Array:
    """``x``, with ``fill`` wherever the mask of its leading axes is false."""
    return jnp.where(jnp.expand_dims(mask, range(mask.ndim, x.ndim)), x, fill)


def _real_pairs(mask: Mask) -> Bool[Array, "jets slots slots"]:
    return mask[:, :, None] & mask[:, None, :]


def _as_planes(
    pairs: Float[Array, "jets slots slots features"],
) -> Float[Array, "jets features slots slots"]:
    """The order for products over the partners. Dense layers and sums of pairs are slower in it."""
    return pairs.transpose(0, 3, 1, 2)


def _by_feature(values: Array, like: Array) -> Array:
    return jnp.expand_dims(values, range(like.ndim - 1))


def _with_bias(mask: Bool[Array, "..."], y: Array, bias: Bias | None) -> Array:
    return y if bias is None else real_only(mask, y + _by_feature(bias, y))


@fusible
def dense(
    mask: Bool[Array, "..."], x: Float[Array, "*rows inputs"], kernel: Kernel, bias: Bias | None
) -> Float[Array, "*rows outputs"]:
    return _with_bias(mask, real_only(mask, x) @ kernel, bias)


@fusible
def pair_dense(
    mask: Mask, x: Float[Array, "jets slots slots inputs"], kernel: Kernel, bias: Bias | None
) -> Float[Array, "jets slots slots outputs"]:
    x, inputs = real_only(_real_pairs(mask), x), len(kernel)
    if inputs <= FEW_FEATURES:  # a product's gradient would transpose all the outputs
        y = reduce(jnp.add, (x[..., i : i + 1] * _by_feature(kernel[i], x) for i in range(inputs)))
    else:
        y = x @ kernel
    return _with_bias(_real_pairs(mask), y, bias)


@fusible
def normalise(
    mask: Bool[Array, "..."], x: Float[Array, "*rows features"], *, centred: bool, epsilon: float
) -> Float[Array, "*rows features"]:
    x = real_only(mask, x)
    x = x - x.mean(axis=-1, keepdims=True) if centred else x
    return x * jax.lax.rsqrt(jnp.square(x).mean(axis=-1, keepdims=True) + epsilon)


@fusible
def rescale(
    mask: Bool[Array, "..."], x: Float[Array, "*rows outputs"], scale: Bias, bias: Bias | None
) -> Float[Array, "*rows outputs"]:
    return _with_bias(mask, real_only(mask, x) * _by_feature(scale, x), bias)


@fusible
def pair_features(
    mask: Mask, eta: PerSlot, phi: PerSlot, log_pt: PerSlot
) -> Float[Array, "jets slots slots 3"]:
    """ln d, ln kT and ln m of each pair of massless particles, where m² = pT₁ pT₂ d², and d ≈ ΔR."""
    eta, phi, log_pt = (real_only(mask, x) for x in (eta, phi, log_pt))

    def of_difference(odd: PerSlot, even: PerSlot) -> Float[Array, "jets slots slots"]:
        """The addition theorem of sin and sinh, so that no pair needs a function of its own."""
        return odd[:, :, None] * even[:, None] - even[:, :, None] * odd[:, None]

    sinh = of_difference(jnp.sinh(eta / 2), jnp.cosh(eta / 2))
    sin = of_difference(jnp.sin(phi / 2), jnp.cos(phi / 2))
    distance = jnp.log(4 * (sinh**2 + sin**2) + LEAST_DISTANCE_SQUARED) / 2
    first, second = log_pt[:, :, None, None], log_pt[:, None, :, None]
    # Stacking the three would make XLA take each logarithm three times, and without vectors.
    _, is_kt, is_mass = np.eye(3, dtype=log_pt.dtype)[:, None, None, None]
    features = (
        distance[..., None] + is_kt * jnp.minimum(first, second) + is_mass * (first + second) / 2
    )
    return real_only(_real_pairs(mask), features)


@fusible
def outer_sum(
    mask: Mask, own: Float[Array, "jets slots features"], other: Float[Array, "jets slots features"]
) -> Float[Array, "jets slots slots features"]:
    return real_only(_real_pairs(mask), own[:, :, None] + other[:, None])


@fusible
def sum_pairs(
    mask: Mask, pairs: Float[Array, "jets slots slots features"], weights: PerSlot
) -> Float[Array, "jets slots features"]:
    rows = jnp.broadcast_to(
        real_only(mask, weights)[:, None, None], (*mask.shape, 1, mask.shape[1])
    )
    return (rows @ real_only(_real_pairs(mask), pairs))[:, :, 0]


@fusible
def weighted_sums(
    mask: Mask,
    weights: Float[Array, "jets slots slots channels"],
    values: Float[Array, "jets slots features"],
) -> Float[Array, "jets slots sums"]:
    """Each channel's sums of all the features lie side by side."""
    weights, values = real_only(_real_pairs(mask), weights), real_only(mask, values)
    sums = jnp.einsum("jcip,jpf->jcif", _as_planes(weights), values)
    return sums.swapaxes(1, 2).reshape(*mask.shape, -1)


@fusible
def gather(
    mask: Mask,
    other: Float[Array, "jets slots features"],
    neighbours: Float[Array, "jets slots neighbours"],
    own: Float[Array, "jets slots features"] | None,
) -> Float[Array, "jets slots neighbours features"]:
    # The gradient of a product is a product, while that of an index is a scatter, which is slow on a TPU.
    chosen = (neighbours[..., None] == jnp.arange(mask.shape[1])[None, None, None]).astype(
        other.dtype
    )
    edges = jnp.einsum("jiks,jsf->jikf", chosen, real_only(mask, other))
    return real_only(mask, edges if own is None else edges + own[:, :, None])


@fusible
def attend(
    mask: Mask,
    projected: Float[Array, "jets slots projections"],
    bias: Float[Array, "jets slots slots heads"] | None,
    *,
    heads: int,
) -> Float[Array, "jets slots mixed"]:
    """Queries, keys and values lie side by side, each head after head. The queries include any scale."""
    by_head = real_only(mask, projected).reshape(*mask.shape, 3, heads, -1)
    query, key, value = jnp.unstack(by_head.transpose(2, 0, 3, 1, 4))
    logits = query @ key.mT
    logits = logits if bias is None else logits + _as_planes(bias)
    logits = jnp.where(_real_pairs(mask)[:, None], logits, FAR_BELOW)
    # The softmax's division comes after the product, where there are fewer values.
    weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max(axis=3, keepdims=True)))
    mixed = weights @ value / weights.sum(axis=3, keepdims=True)
    return real_only(mask, mixed.swapaxes(1, 2).reshape(*mask.shape, -1))


@fusible
def pool(
    mask: Bool[Array, "jets ..."], x: Float[Array, "jets ... features"], *, by: Pooling
) -> Float[Array, "jets features"]:
    if by == "maximum":
        return real_only(mask.any(axis=1), real_only(mask, x, -jnp.inf).max(axis=1))
    x = real_only(mask, x)
    return (x * x if by == "squares" else x).sum(axis=range(1, x.ndim - 1))
