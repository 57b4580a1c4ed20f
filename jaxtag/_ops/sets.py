"""A network that acts on each particle of a jet, lets the particles attend to each other, and sums them.

A particle's first features are `SHARE`, `ETA`, `PHI` and `LOG_PT`. Padding has a share of 0, and may lie anywhere.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from jaxtag._ops.lowering import lower

SHARE, ETA, PHI, LOG_PT = range(4)
HEAD_SIZE, PAIR_FEATURES, PAIR_NODES = 16, 3, 16
LEAST_DISTANCE_SQUARED, NORM_EPSILON = 1e-5, 1e-6
FAR_BELOW = -1e30  # a logit that gets no attention
PAIRS_AT_ONCE = 2**22

Sets = Float[Array, "jets slots features"]
Sums = Float[Array, "jets 2 latent"]


class Dense(NamedTuple):
    kernel: Float[Array, "*blocks inputs outputs"]
    bias: Float[Array, "*blocks outputs"]

    def relu(self, x: Float[Array, "*rows inputs"]) -> Float[Array, "*rows outputs"]:
        return jax.nn.relu(
            x @ self.kernel + jnp.broadcast_to(self.bias, (*x.shape[:-1], len(self.bias)))
        )


class Blocks(NamedTuple):
    """Residual blocks of attention and then two dense layers, each on normalised inputs."""

    pair_logits: Float[Array, "blocks pair_nodes heads"]
    query_key_value: Float[Array, "blocks width 3*heads*head_size"]
    """The queries' weights include the usual 1 / √head_size."""
    mix: Float[Array, "blocks heads*head_size width"]
    up: Dense
    down: Float[Array, "blocks hidden width"]


class SetWeights(NamedTuple):
    """Any blocks come before the last layer. With them, the first layer reads each particle's
    pairs, summed by their shares of pT, and then its features."""

    layers: tuple[Dense, ...]
    pairs: Dense | None = None
    blocks: Blocks | None = None


def pair_features(x: Float[Array, "slots features"]) -> Float[Array, "slots slots 3"]:
    """ln d, ln kT and ln m of each pair of massless particles, where m² = pT₁ pT₂ d², and d ≈ ΔR."""
    eta, phi = ((x[:, None, i] - x[None, :, i]) / 2 for i in (ETA, PHI))
    distance = jnp.log(4 * (jnp.sinh(eta) ** 2 + jnp.sin(phi) ** 2) + LEAST_DISTANCE_SQUARED) / 2
    first, second = x[:, None, LOG_PT], x[None, :, LOG_PT]
    kt, mass = distance + jnp.minimum(first, second), distance + (first + second) / 2
    return jnp.stack([distance, kt, mass], axis=-1)


def _normalised(x: Float[Array, "slots width"]) -> Float[Array, "slots width"]:
    return x * jax.lax.rsqrt(jnp.square(x).mean(axis=-1, keepdims=True) + NORM_EPSILON)


def _block(
    h: Float[Array, "slots width"],
    block: Blocks,
    pairs: Float[Array, "slots slots pair_nodes"],
    real: Bool[Array, " slots"],
) -> Float[Array, "slots width"]:
    projected = (_normalised(h) @ block.query_key_value).reshape(len(h), 3, -1, HEAD_SIZE)
    query, key, value = projected.swapaxes(0, 1)
    logits = jnp.einsum("ihd,jhd->hij", query, key)
    logits += jnp.einsum("ijc,ch->hij", pairs, block.pair_logits)
    attention = jax.nn.softmax(jnp.where(real[None, None], logits, FAR_BELOW))
    h += jnp.einsum("hij,jhd->ihd", attention, value).reshape(len(h), -1) @ block.mix
    return h + block.up.relu(_normalised(h)) @ block.down


def _of_jet(x: Float[Array, "slots features"], weights: SetWeights) -> Float[Array, "2 latent"]:
    real = x[:, SHARE] > 0
    h = x = jnp.where(real[:, None], x, 0)
    if weights.pairs:
        pairs = weights.pairs.relu(pair_features(x))
        h = jnp.hstack([jnp.einsum("ijc,j->ic", pairs, x[:, SHARE]), x])
    for layer in weights.layers[:-1]:
        h = layer.relu(h)
    if weights.blocks:
        h, _ = jax.lax.scan(lambda h, own: (_block(h, own, pairs, real), None), h, weights.blocks)
        h = _normalised(h)
    return jnp.stack([real.astype(x.dtype), x[:, SHARE]]) @ weights.layers[-1].relu(h)


def portable_set_sums(x: Sets, weights: SetWeights) -> Sums:
    """The definition of `set_sums`. Large batches go in parts, which bounds the pairs' memory."""
    at_once = max(PAIRS_AT_ONCE // max(x.shape[1], 1) ** 2, 1)
    if not weights.pairs or len(x) <= at_once:
        return jax.vmap(_of_jet, (0, None))(x, weights)
    return jax.lax.map(jax.checkpoint(lambda jet: _of_jet(jet, weights)), x, batch_size=at_once)


def set_sums(x: Sets, weights: SetWeights) -> Sums:
    """The last layer, summed over each jet's particles: plainly, and weighted by their shares."""
    from jaxtag._ops.cpu import sets

    jax.eval_shape(portable_set_sums, x, weights)  # refuses shapes that do not fit
    if not sets.serves(x, weights):
        return portable_set_sums(x, weights)
    return lower(portable_set_sums, sets.set_sums, x, weights)
