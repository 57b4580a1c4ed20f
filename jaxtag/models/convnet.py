"""The DeepTop ConvNet (arXiv:1701.08784, section 2.2)."""

from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag import layers
from jaxtag.models.parts import Logits, PerJet, classify, require_positive

Images = Float[Array, "jets height width"]


class ConvNet(nn.Module):
    """DeepTop's network: blocks of convolutions with pooling between them, and then dense layers.

    It reads `ImageInputs` or `AlignedImageInputs`. Any jet inputs join the first dense layer. The
    defaults are the paper's, with 159,714 parameters on 40 × 40 images.

    Attributes:
        blocks: The number of blocks.
        layers_per_block: The convolutions in each block.
        kernel_size: Their height and width.
        kernels: Their output channels.
        dense_layers: The number of hidden dense layers.
        dense_nodes: Their width.
        pool_size: The size of the max pooling between blocks, or None for no pooling.
        classes: The number of logits.
    """

    blocks: int = 2
    layers_per_block: int = 2
    kernel_size: int = 4
    kernels: int = 8
    dense_layers: int = 3
    dense_nodes: int = 64
    pool_size: int | None = 2
    classes: int = 2
    cpu_training_group: ClassVar[int] = 32  # so that the maps stay in cache for the backward pass

    @nn.compact
    def __call__(self, x: Images | tuple[Images, PerJet], training: bool = False) -> Logits:
        require_positive(self, ("blocks", "layers_per_block", "kernel_size", "kernels"))
        require_positive(self, ("dense_layers", "dense_nodes", "pool_size"))
        images, *jet_inputs = x if isinstance(x, tuple) else (x,)
        channels = ((self.kernels,) * self.layers_per_block,) * self.blocks
        maps = layers.ConvStack(channels, self.kernel_size, self.pool_size or 1, name="stack")(
            images
        )
        h = jnp.hstack([maps.reshape(images.shape[0], -1), *jet_inputs])
        return classify(self, h, [self.dense_nodes] * self.dense_layers)
