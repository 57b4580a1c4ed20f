"""Convolutions: DeepTop's layer of few channels, and a plain one for many."""

from functools import partial
from typing import Any

import jax
from jax import Array
from jaxtyping import Float

from jaxtag.ops.lowering import lower

Images = Float[Array, "batch channels height width"]
Maps = Float[Array, "batch features out_height out_width"]
Weights = Float[Array, "size size channels features"]
Bias = Float[Array, " features"]


def _convolve(x: Images, kernel: Weights, padding: int) -> Maps:
    layouts = ("NCHW", "HWIO", "NCHW")
    return jax.lax.conv_general_dilated(
        x, kernel, (1, 1), [(padding, padding)] * 2, dimension_numbers=layouts
    )


def portable_conv_relu(x: Images, kernel: Weights, bias: Bias, padding: int) -> Maps:
    """The definition of `conv_relu`, in XLA's own operations."""
    return jax.nn.relu(_convolve(x, kernel, padding) + bias[None, :, None, None])


@partial(jax.custom_vjp, nondiff_argnums=(3,))
def conv_relu(x: Images, kernel: Weights, bias: Bias, padding: int) -> Maps:
    """Pad each side with ``padding`` zeros, correlate with a square kernel, add bias, apply ReLU."""
    return _conv_relu(x, kernel, bias, padding, exact_zeros=False)


def _cpu_form(x: Images, kernel: Weights, *, exact_zeros: bool = False) -> Any:
    from jaxtag.ops.cpu import conv, conv_bands

    return conv_bands if conv_bands.serves(x, kernel) and not exact_zeros else conv


def _conv_relu(x: Images, kernel: Weights, bias: Bias, padding: int, *, exact_zeros: bool) -> Maps:
    portable = partial(portable_conv_relu, padding=padding)
    shape = jax.eval_shape(portable, x, kernel, bias).shape
    if kernel.shape[0] != kernel.shape[1] or bias.shape != kernel.shape[3:] or padding < 0:
        raise ValueError(
            f"need a square kernel, a bias per feature and padding >= 0, not {kernel.shape}, {bias.shape}, {padding}"
        )
    if 0 in shape:
        raise ValueError(
            f"a kernel of shape {kernel.shape} leaves nothing of images of shape {x.shape}"
        )
    return lower(
        portable,
        partial(_cpu_form(x, kernel, exact_zeros=exact_zeros).forward, shape=shape),
        x,
        kernel,
        bias,
    )


def _forward(x: Any, kernel: Any, bias: Any, padding: int) -> tuple[Maps, Any]:
    y = _conv_relu(x.value, kernel.value, bias.value, padding, exact_zeros=True)
    # The first layer's images need no gradient. A pytree's structure carries that fact statically.
    return y, (x.value, kernel.value, y, () if x.perturbed else None)


def _backward(padding: int, saved: Any, dy: Maps) -> tuple[Images | None, Weights, Bias]:
    *operands, marker = saved
    need_dx = marker is not None

    def portable(
        x: Images, kernel: Weights, y: Maps, dy: Maps
    ) -> tuple[Images | None, Weights, Bias]:
        dy = jax.numpy.where(y <= 0, 0, dy)
        dx, d_kernel = jax.vjp(partial(_convolve, padding=padding), x, kernel)[1](dy)
        return dx if need_dx else None, d_kernel, dy.sum(axis=(0, 2, 3))

    return lower(
        portable, partial(_cpu_form(*operands[:2]).backward, need_dx=need_dx), *operands, dy
    )


conv_relu.defvjp(_forward, _backward, symbolic_zeros=True)


def portable_valid_conv(
    x: Float[Array, "batch height width channels"], kernel: Weights
) -> Float[Array, "batch out_height out_width features"]:
    """The definition of `valid_conv`."""
    return jax.lax.conv_general_dilated(
        x, kernel, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def valid_conv(
    x: Float[Array, "batch height width channels"], kernel: Weights
) -> Float[Array, "batch out_height out_width features"]:
    """Correlate with a kernel wherever it fits. The channels come last."""
    from jaxtag.ops.cpu import winograd

    if not winograd.serves(x, kernel):
        return portable_valid_conv(x, kernel)
    return lower(portable_valid_conv, winograd.convolve, x, kernel)
