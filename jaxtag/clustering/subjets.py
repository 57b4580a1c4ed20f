"""Which particles belong to which jet, read off a merge history."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool

from jaxtag.ops.merge_history import NONE, History


def exclusive_members(history: History, count: int) -> Bool[Array, "count particles"]:
    """The clusters that stand before the last ``count`` steps. With too few particles, some are empty."""
    steps = jnp.arange(len(history.softer))
    undone = steps[None, :] == ((history.softer != NONE).sum() - 1 - jnp.arange(count))[:, None]
    first, stop = ((undone * ranks[None, :]).sum(axis=1) for ranks in (history.split, history.stop))
    # Each undone step frees its softer cluster, less what other undone steps free from its end.
    stop = (
        jnp.where(first[None, :] > first[:, None], first[None, :], stop[:, None])
        .min(axis=1)
        .clip(max=stop)
    )
    return (first[:, None] <= history.rank[None, :]) & (history.rank[None, :] < stop[:, None])
