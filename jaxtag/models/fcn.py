"""The quark/gluon paper's fully convolutional network (its section IV.2)."""

from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float
from loky import cpu_count

from jaxtag import layers
from jaxtag._utils.errors import JaxtagError
from jaxtag.models.parts import Logits, PerJet, classify, recorded, require_positive

Images = Float[Array, "jets height width channels"]


class FCN(nn.Module):
    """Blocks of unpadded convolution, batch normalisation and ReLU, then a 1 × 1 convolution and the mean.

    It reads `ParticleImageInputs`. Any jet inputs join the mean, and then one hidden layer follows.

    Attributes:
        channels: The output channels of each block.
        kernel_size: The convolutions' height and width.
        momentum: That of batch normalisation's running averages.
        classes: The number of logits.
    """

    channels: tuple[int, ...] = (32, 64, 64, 32)
    kernel_size: int = 5
    momentum: float = 0.99
    classes: int = 2
    cpu_scoring_batch: ClassVar[int] = max(
        16, min(8 * cpu_count(), 256)
    )  # so that the maps stay in cache

    def __post_init__(self) -> None:
        self.channels = tuple(self.channels)
        require_positive(self, ("channels", "kernel_size"))
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Images | tuple[Images, PerJet], training: bool = False) -> Logits:
        h, *jet_inputs = x if isinstance(x, tuple) else (x,)
        if min(h.shape[1:3]) <= len(self.channels) * (self.kernel_size - 1):
            raise JaxtagError(
                f"FCN(channels={self.channels}, kernel_size={self.kernel_size}) "
                f"shrinks images of {h.shape[1:3]} to nothing"
            )
        for block, features in enumerate(self.channels):
            h = layers.Conv(features, self.kernel_size, name=f"conv_{block}")(h)
            h = layers.BatchNorm(self.momentum, relu=True, name=f"norm_{block}")(
                h, training=training
            )
            recorded(self, f"conv_{block}", h.transpose(0, 3, 1, 2))
        # The 1 × 1 convolution is linear, so it can follow the mean.
        h = jnp.hstack([h.mean(axis=(1, 2)), *jet_inputs])
        return classify(self, h, self.channels[-1:] if jet_inputs else ())
