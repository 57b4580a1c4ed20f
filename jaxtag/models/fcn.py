"""The quark/gluon paper's fully convolutional network (its section IV.2)."""

import flax.linen as nn
from jax import Array
from jaxtyping import Float

from jaxtag._ops.conv import valid_conv
from jaxtag._utils.errors import JaxtagError
from jaxtag.models.layers import BatchNorm, glorot, recorded, require_positive
from jaxtag.models.step import Step


class FCN(nn.Module):
    """Blocks of unpadded convolution, batch normalisation and ReLU, then a 1 × 1 convolution and the mean."""

    channels: tuple[int, ...] = (32, 64, 64, 32)
    kernel_size: int = 5
    momentum: float = 0.99
    """Of batch normalisation's running averages."""

    def __post_init__(self) -> None:
        self.channels = tuple(self.channels)
        require_positive(self, ("channels", "kernel_size"))
        super().__post_init__()

    @nn.compact
    def __call__(
        self, images: Float[Array, "batch height width channels"], step: Step | None = None
    ) -> Float[Array, "batch 2"]:
        """The logits of background and signal."""
        size, x = self.kernel_size, images
        if min(x.shape[1:3]) <= len(self.channels) * (size - 1):
            raise JaxtagError(
                f"FCN(channels={self.channels}, kernel_size={size}) shrinks images of {x.shape[1:3]} to nothing"
            )
        for block, features in enumerate(self.channels):
            # A bias would be removed by the normalisation, which has its own.
            kernel = self.param(f"conv_{block}", glorot, (size, size, x.shape[-1], features))
            x = BatchNorm(self.momentum, relu=True, name=f"norm_{block}")(
                valid_conv(x, kernel), step
            )
            recorded(self, f"conv_{block}", x.transpose(0, 3, 1, 2))
        # The 1 × 1 convolution is linear, so it can follow the mean.
        return nn.Dense(2, kernel_init=glorot, name="output")(x.mean(axis=(1, 2)))
