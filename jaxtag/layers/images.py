"""Convolutions on jet images."""

from itertools import chain

import flax.linen as nn
from jax import Array
from jaxtyping import Float

from jaxtag._ops import conv_stack as ops
from jaxtag._ops.conv import valid_conv
from jaxtag._utils.errors import JaxtagError

glorot = nn.initializers.glorot_uniform()


class Conv(nn.Module):
    """A convolution without padding or bias, on (jets, height, width, channels). Call it as ``Conv(32, 5)(x)``.

    Attributes:
        features: The number of output channels.
        kernel_size: The kernel's height and width.
    """

    features: int
    kernel_size: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "jets height width channels"]
    ) -> Float[Array, "jets out_height out_width features"]:
        shape = (self.kernel_size, self.kernel_size, x.shape[-1], self.features)
        return valid_conv(x, self.param("kernel", glorot, shape))


class _ConvWeights(nn.Module):
    @nn.compact
    def __call__(self, size: int, channels: int, kernels: int) -> ops.Conv:
        kernel = self.param("kernel", glorot, (size, size, channels, kernels))
        return ops.Conv(kernel, self.param("bias", nn.initializers.zeros, (kernels,)))


class ConvStack(nn.Module):
    """Blocks of convolutions on one-channel images, with max pooling between them, as in DeepTop.

    Each layer pads its input by one pixel, and has a bias and a ReLU. It takes (jets, height, width),
    and gives (jets, channels, height, width).

    Attributes:
        channels: For each block, the output channels of each of its layers, such as ``((8, 8), (8, 8))``.
        kernel_size: The kernels' height and width. 4 is fastest.
        pool_size: The height and width of the pooled patches. With 1 there is no pooling.
    """

    channels: tuple[tuple[int, ...], ...]
    kernel_size: int = 4
    pool_size: int = 2

    @nn.nowrap
    def check(self, size: int) -> None:
        """Refuse images of a height or width, ``size``, that the layers would shrink to nothing."""
        left = size
        for block, layers in enumerate(self.channels):
            pooled = left // self.pool_size if block else left
            left = pooled - len(layers) * (self.kernel_size - 1 - 2 * ops.PADDING)
            if min(pooled, left) < 1:
                raise JaxtagError(
                    f"a stack of {len(self.channels)} blocks of {len(layers)} layers, with "
                    f"kernel_size={self.kernel_size} and pool_size={self.pool_size}, shrinks "
                    f"{size} × {size} images to nothing in block {block + 1}"
                )

    @nn.compact
    def __call__(
        self, images: Float[Array, "jets height width"]
    ) -> Float[Array, "jets channels out_height out_width"]:
        self.check(min(images.shape[1:]))
        blocks: list[dict[str, ops.Conv]] = []
        inputs = 1
        for block, layers in enumerate(self.channels):
            blocks.append({})
            for layer, outputs in enumerate(layers):
                name = f"conv_{block}_{layer}"
                blocks[-1][name] = _ConvWeights(name=name)(self.kernel_size, inputs, outputs)
                inputs = outputs
        stack = (images, tuple(tuple(block.values()) for block in blocks), self.pool_size)
        if self.is_mutable_collection("intermediates"):
            for name, maps in zip(chain(*blocks), ops.layer_outputs(*stack), strict=True):
                self.sow("intermediates", f"after_{name}", maps)
        return ops.conv_stack(*stack)
