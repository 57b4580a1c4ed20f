"""Batch normalisation of the last axis in training, with an optional ReLU, in few passes over memory."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag._ops.lowering import lower

EPSILON = 1e-3  # Keras's

Maps = Float[Array, "batch places channels"]
Channels = Float[Array, " channels"]


def portable_gated_sums(
    values: Maps, x: Maps, slope: Channels, offset: Channels
) -> Float[Array, "batch 2 channels"]:
    """Each jet's sums of ``values`` and ``values * x``, over the places where ``slope x + offset > 0``."""
    values = jnp.where(x * slope[None, None] + offset[None, None] <= 0, 0, values)
    return jnp.stack([values.sum(axis=1), (values * x).sum(axis=1)], axis=1)


def _cpu_gated_sums(*operands: Array) -> Array:
    from jaxtag._ops.cpu import sums

    return sums.gated_sums(*operands)


def _means(
    real: Float[Array, " batch"], axis: str | None, *operands: Array
) -> Float[Array, "2 channels"]:
    """The means of `portable_gated_sums`'s terms, over the real jets of all devices."""
    each = lower(portable_gated_sums, _cpu_gated_sums, *operands)
    total, jets = (each * real[:, None, None]).sum(axis=0), real.sum()
    if axis:
        total, jets = jax.lax.psum((total, jets), axis)
    return total / (jets * operands[0].shape[1])


def normalise(
    x: Maps, mean: Channels, variance: Channels, scale: Channels, bias: Channels, relu: bool
) -> Maps:
    slope, offset = slope_and_offset(mean, variance, scale, bias)
    y = x * slope[None, None] + offset[None, None]
    return jax.nn.relu(y) if relu else y


def slope_and_offset(
    mean: Channels, variance: Channels, scale: Channels, bias: Channels
) -> tuple[Channels, Channels]:
    slope = scale * jax.lax.rsqrt(variance + EPSILON)
    return slope, bias - mean * slope


@partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def batch_norm(
    x: Maps,
    scale: Channels,
    bias: Channels,
    real: Float[Array, " batch"],
    relu: bool,
    axis: str | None,
) -> tuple[Maps, Channels, Channels]:
    """The result, and the mean and variance of the jets whose ``real`` is 1, which carry no gradient."""
    mean, square = _means(real, axis, x, x, jnp.zeros_like(scale), jnp.ones_like(scale))
    variance = jnp.maximum(square - mean**2, 0)
    return normalise(x, mean, variance, scale, bias, relu), mean, variance


def _forward(
    x: Maps, scale: Channels, bias: Channels, real: Array, relu: bool, axis: str | None
) -> Any:
    y, mean, variance = batch_norm(x, scale, bias, real, relu, axis)
    return (y, mean, variance), (x, scale, bias, real, mean, variance)


def _backward(relu: bool, axis: str | None, saved: Any, cotangents: Any) -> Any:
    (x, scale, bias, real, mean, variance), dy = saved, cotangents[0]
    slope, offset = slope_and_offset(mean, variance, scale, bias)
    gate = (slope, offset) if relu else (jnp.zeros_like(slope), jnp.ones_like(slope))
    mean_dy, mean_dy_x = _means(real, axis, dy, x, *gate)
    inverse_width = jax.lax.rsqrt(variance + EPSILON)
    covariance = (mean_dy_x - mean * mean_dy) * inverse_width
    if relu:
        dy = jnp.where(x * slope[None, None] + offset[None, None] <= 0, 0, dy)
    trend = covariance * inverse_width
    dx = slope[None, None] * (dy - x * trend[None, None] - (mean_dy - mean * trend)[None, None])
    own = real.sum() * x.shape[1]  # the devices' shares of these two gradients are summed later
    return dx * real[:, None, None], covariance * own, mean_dy * own, None


batch_norm.defvjp(_forward, _backward)
