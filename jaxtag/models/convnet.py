"""The DeepTop ConvNet (arXiv:1701.08784, section 2.2)."""

from itertools import chain
from typing import Any

import flax.linen as nn
from jax import Array
from jaxtyping import Float

from jaxtag._ops.conv_stack import PADDING, Conv, conv_stack, layer_outputs
from jaxtag._utils.errors import JaxtagError
from jaxtag.models.layers import dense_relu, glorot, recorded, require_positive
from jaxtag.models.step import Step


class ConvWeights(nn.Module):
    """One layer's parameters, laid out as in ``nn.Conv``."""

    @nn.compact
    def __call__(self, size: int, channels: int, kernels: int, dtype: Any) -> Conv:
        kernel = self.param("kernel", glorot, (size, size, channels, kernels), dtype)
        return Conv(kernel, self.param("bias", nn.initializers.zeros, (kernels,), dtype))


class ConvNet(nn.Module):
    """Blocks of convolutions with pooling between them, then dense layers.

    The defaults are the paper's, with 159,714 parameters on 40 × 40 images.
    """

    blocks: int = 2
    layers_per_block: int = 2
    kernel_size: int = 4
    kernels: int = 8
    dense_layers: int = 3
    dense_nodes: int = 64
    pool_size: int | None = 2

    def check(self, image_size: int) -> None:
        """Refuse settings that make no network for images of this size."""
        require_positive(
            self,
            (
                "blocks",
                "layers_per_block",
                "kernel_size",
                "kernels",
                "dense_layers",
                "dense_nodes",
                "pool_size",
            ),
        )
        size = image_size
        for block in range(self.blocks):
            size //= (self.pool_size or 1) if block else 1
            shrunk = size - self.layers_per_block * (self.kernel_size - 1 - 2 * PADDING)
            if min(size, shrunk) < 1:
                raise JaxtagError(
                    f"ConvNet(blocks={self.blocks}, layers_per_block={self.layers_per_block}, "
                    f"kernel_size={self.kernel_size}, pool_size={self.pool_size}) shrinks "
                    f"{image_size} × {image_size} images to nothing in block {block + 1}"
                )
            size = shrunk

    @nn.compact
    def __call__(
        self, images: Float[Array, "batch height width"], step: Step | None = None
    ) -> Float[Array, "batch 2"]:
        """The logits of background and signal."""
        self.check(min(images.shape[1:]))
        names = [
            [f"conv_{i}_{j}" for j in range(self.layers_per_block)] for i in range(self.blocks)
        ]

        def weights(name: str) -> Conv:
            channels = 1 if name == names[0][0] else self.kernels
            return ConvWeights(name=name)(self.kernel_size, channels, self.kernels, images.dtype)

        stack = (images, tuple(tuple(map(weights, block)) for block in names), self.pool_size or 1)
        if self.is_mutable_collection("intermediates"):
            for name, maps in zip(chain(*names), layer_outputs(*stack), strict=True):
                recorded(self, name, maps)
        x = conv_stack(*stack).reshape(len(images), -1)
        for layer in range(self.dense_layers):
            x = dense_relu(self, x, self.dense_nodes, f"dense_{layer}")
        return nn.Dense(2, kernel_init=glorot, name="output")(x)
