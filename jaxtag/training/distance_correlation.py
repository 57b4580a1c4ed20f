"""The loss that keeps a network's score of the background independent of a quantity such as its mass.

It is the distance correlation of arXiv:2001.05310, with two changes that spare tuning. The estimate has no bias, so
small batches do not pull the score towards a constant. The quantity enters by its rank, so its scale
and tails do not matter.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

JETS_PER_BATCH = 1024
FLOOR = 1e-3  # keeps the ratio finite while the scores are still all alike


def ranks_among(
    values: Float[np.ndarray, " jets"], weights: Float[np.ndarray, " jets"]
) -> Float[np.ndarray, " jets"]:
    """Each value's share of the weight below it, with ties counting half; −1 for a jet without weight."""
    level = np.unique(values, return_inverse=True)[1]
    shares = np.bincount(level, weights) / weights.sum()
    return np.where(weights > 0, (np.cumsum(shares) - shares / 2)[level], -1).astype(np.float32)


def squared_distance_correlation(
    a: Float[Array, " jets"], b: Float[Array, " jets"], weights: Float[Array, " jets"]
) -> Float[Array, ""]:
    """From 0 for independent values to 1, up to noise of either sign. It is 0 for fewer than four jets."""
    # Sums over distinct jets: of pairs, of pairs with one jet in common, and of pairs with none.
    count = (weights > 0).sum()
    weights = weights * count / jnp.maximum(weights.sum(), 1e-30)
    n, pairs = jnp.maximum(count, 4), weights[:, None] * weights[None]

    def covariance(x: Array, y: Array) -> Array:
        rows_x, rows_y = (x * weights[None]).sum(axis=1), (y * weights[None]).sum(axis=1)
        shared, total = (weights * rows_x * rows_y).sum(), (x * pairs).sum() * (y * pairs).sum()
        return ((x * y * pairs).sum() - 2 * shared / (n - 2) + total / ((n - 1) * (n - 2))) / (
            n * (n - 3)
        )

    x, y = (jnp.abs(v[:, None] - v[None]) for v in (a, b))
    scale = jnp.sqrt(jax.nn.relu(covariance(x, x)) + FLOOR**2) * jnp.sqrt(
        jax.nn.relu(covariance(y, y)) + FLOOR**2
    )
    return jnp.where(count >= 4, covariance(x, y) / scale, 0)


def penalty(
    logits: Float[Array, "jets 2"], ranks: Float[Array, " jets"], weights: Float[Array, " jets"]
) -> Float[Array, ""]:
    """Of one batch. Only its background jets count."""
    scores = jax.nn.sigmoid(logits[:, 1] - logits[:, 0])
    return squared_distance_correlation(scores, ranks, weights * (ranks >= 0))


def mean_penalty(
    logits: Float[np.ndarray, "jets 2"],
    ranks: Float[np.ndarray, " jets"],
    weights: Float[np.ndarray, " jets"],
) -> float:
    """Of a whole sample, over random batches of its background."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(ranks >= 0))
    batches = np.array_split(rows, -(-len(rows) // JETS_PER_BATCH))

    def of_batch(rows: np.ndarray) -> float:
        filled = np.resize(rows, JETS_PER_BATCH)
        own = weights[filled] * (np.arange(JETS_PER_BATCH) < len(rows))
        return float(_compiled_penalty(logits[filled], ranks[filled], own))

    return float(np.mean(list(map(of_batch, batches))))


_compiled_penalty = jax.jit(penalty)
