"""Networks, inputs, a loss and an observable, as a user would write them."""

from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

import jaxtag
from jaxtag import layers


class DeepSets(nn.Module):
    """Flax's own layers, with dropout and batch statistics."""

    classes: int = 2
    width: int = 16

    @nn.compact
    def __call__(self, x, training: bool = False):
        mask = x[:, :, :1] > 0
        h = (nn.relu(nn.Dense(self.width)(x)) * mask).sum(axis=1)
        h = nn.BatchNorm(use_running_average=not training, momentum=0.5)(h)
        h = nn.Dropout(0.1, deterministic=not training)(nn.relu(nn.Dense(self.width)(h)))
        return nn.Dense(self.classes)(h)


class Unmasked(nn.Module):
    """It forgets to mask the padding."""

    @nn.compact
    def __call__(self, x):
        return nn.Dense(2)(nn.relu(nn.Dense(8)(x)).mean(axis=1))


class Mlp(nn.Module):
    classes: int = 2

    @nn.compact
    def __call__(self, x, training: bool = False):
        return nn.Dense(self.classes)(nn.relu(nn.Dense(16)(x)))


class Graph(nn.Module):
    """Like ParticleNet."""

    classes: int = 2

    @nn.compact
    def __call__(self, x, training: bool = False):
        mask = layers.real_particles(x)
        h = layers.EdgeConv((12, 12), 4)(x, x[:, :, 1:3], mask, training)
        return nn.Dense(self.classes)(layers.mean_pool(h, mask))


@dataclass(frozen=True)
class Moments(jaxtag.inputs.Inputs):
    """A few sums over each jet's constituents."""

    power: float = 0.5

    def __call__(self, jets):
        shares = jets.pt / jnp.maximum(jets.pt.sum(axis=1, keepdims=True), 1e-9)
        sums = (
            (shares**2).sum(axis=1),
            (shares**self.power).sum(axis=1) / 5,
            (shares > 0).sum(axis=1) / 30,
        )
        return jnp.stack(sums, axis=1)


def focal(logits, labels):
    loss = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
    return loss * jax.lax.stop_gradient(1 - jnp.exp(-loss))


def leading_share(jet):
    return jet.pt.max() / jnp.maximum(jet.pt.sum(), 1e-9)
