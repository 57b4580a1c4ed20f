"""The DeepTop ConvNet (arXiv:1701.08784, section 2.2)."""

import flax.linen as nn
from jax import Array
from jaxtyping import Float

from jaxtag.errors import JaxtagError
from jaxtag.models.layers import dense_relu, glorot, recorded, require_positive
from jaxtag.models.step import Step
from jaxtag.ops.conv import conv_relu
from jaxtag.ops.pool import max_pool

PADDING = 1


class ConvLayer(nn.Module):
    """Zero padding, convolution and ReLU. The parameters are laid out as in ``nn.Conv``."""

    kernels: int
    size: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch channels height width"]
    ) -> Float[Array, "batch kernels out_height out_width"]:
        kernel = self.param(
            "kernel", glorot, (self.size, self.size, x.shape[1], self.kernels), x.dtype
        )
        bias = self.param("bias", nn.initializers.zeros, (self.kernels,), x.dtype)
        return conv_relu(x, kernel, bias, PADDING)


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
        x = images[:, None]
        for block in range(self.blocks):
            if block and self.pool_size:
                x = max_pool(x, self.pool_size)
            for layer in range(self.layers_per_block):
                name = f"conv_{block}_{layer}"
                x = recorded(self, name, ConvLayer(self.kernels, self.kernel_size, name=name)(x))
        x = x.reshape(len(x), -1)
        for layer in range(self.dense_layers):
            x = dense_relu(self, x, self.dense_nodes, f"dense_{layer}")
        return nn.Dense(2, kernel_init=glorot, name="output")(x)
