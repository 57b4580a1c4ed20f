"""Leaving most of the easy jets out of the backward pass, without biasing the gradient.

A trained tagger is sure of most jets, whose gradients are tiny. The backward pass is three quarters of a step's
work, and the CPU kernel skips any jet that has no gradient.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxtag.layers.step import Step
from jaxtag.training.network import LAYERS, Logits

THINNING = LAYERS - 1  # its random numbers' purpose


def thinned(
    logits: Logits, slope_of_loss: Callable[[Array], Array], threshold: float, step: Step
) -> Logits:
    """The same logits. Each jet passes its gradient on with a chance p, and then divided by p.

    The chance is the size of the loss's slope over the ``threshold``, up to 1. For the cross entropy, that
    size is the probability that the network gives to the wrong classes, times the jet's weight.
    """
    fixed = jax.lax.stop_gradient(logits)
    size = jnp.abs(slope_of_loss(fixed)).sum(axis=1, keepdims=True) / 2
    chance = jnp.minimum(size / threshold, 1)
    factor = jnp.where(step.uniform(THINNING, 1) < chance, 1 / chance, 0)
    return fixed + factor * (logits - fixed)
