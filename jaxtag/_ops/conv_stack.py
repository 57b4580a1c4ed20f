"""DeepTop's convolutions and pooling, from an image to the last feature maps."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag._ops.lowering import lower, uses_cpu_kernels

PADDING = 1
Images = Float[Array, "batch height width"]
Maps = Float[Array, "batch features out_height out_width"]


class Conv(NamedTuple):
    """Zero padding, correlation, bias and ReLU."""

    kernel: Float[Array, "size size channels features"]
    bias: Float[Array, " features"]


ConvBlocks = tuple[tuple[Conv, ...], ...]


def layer_outputs(images: Images, blocks: ConvBlocks, pool: int) -> Iterator[Maps]:
    """Between blocks stands the maximum of each whole patch of ``pool`` × ``pool``."""
    x, patch = images[:, None], (1, 1, pool, pool)
    for index, block in enumerate(blocks):
        if index and pool > 1:
            x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, patch, patch, "VALID")
        for kernel, bias in block:
            x = jax.lax.conv_general_dilated(
                x,
                kernel,
                (1, 1),
                [(PADDING, PADDING)] * 2,
                dimension_numbers=("NCHW", "HWIO", "NCHW"),
            )
            yield (x := jax.nn.relu(x + bias[None, :, None, None]))


def portable_conv_stack(images: Images, blocks: ConvBlocks, pool: int) -> Maps:
    """The definition of `conv_stack`."""
    return list(layer_outputs(images, blocks, pool))[-1]


def conv_stack(images: Images, blocks: ConvBlocks, pool: int) -> Maps:
    """The last of `layer_outputs`."""
    if not uses_cpu_kernels():
        return portable_conv_stack(images, blocks, pool)
    from jaxtag._ops.cpu import conv_stack as cpu

    portable = partial(portable_conv_stack, pool=pool)
    shapes = jax.eval_shape(lambda x, own: list(layer_outputs(x, own, pool)), images, blocks)
    square = all(x.kernel.shape[0] == x.kernel.shape[1] for block in blocks for x in block)
    if not square or not all(x.size for x in shapes):
        return portable(images, blocks)
    return lower(portable, partial(cpu.conv_stack, pool=pool), images, blocks)
