"""The FCN's convolution."""

import jax
from jax import Array
from jaxtyping import Float

from jaxtag._ops.lowering import lower, uses_cpu_kernels

Weights = Float[Array, "size size channels features"]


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
    if not uses_cpu_kernels():
        return portable_valid_conv(x, kernel)
    from jaxtag._ops.cpu import winograd

    if not winograd.serves(x, kernel):
        return portable_valid_conv(x, kernel)
    return lower(portable_valid_conv, winograd.convolve, x, kernel)
