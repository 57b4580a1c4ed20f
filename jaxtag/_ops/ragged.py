"""A search over a different number of items in each jet, with no capacity and no padding to pay for."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import custom_vmap
from jaxtyping import Float, Int

JETS_PER_ITEM_IN_A_ROUND = 4


class Bids(NamedTuple):
    """What one item offers: a cost in each of some slots, and the values that it would bring."""

    slot: Int[Array, " bids"]
    cost: Float[Array, " bids"]
    """Infinite for no bid."""
    values: Float[Array, " values"]


def cheapest_items(
    bid: Callable[[Any, Int[Array, ""]], Bids], jet: Any, items: Int[Array, ""], slots: int
) -> Float[Array, "slots values"]:
    """Per slot, the values of the cheapest of ``bid(jet, 0) ... bid(jet, items - 1)``, or zeros.

    A plain loop under ``vmap`` would run every jet as long as the worst. This one strings the
    items of all jets together instead. ``bid`` must not close over traced values.
    """
    search = custom_vmap(partial(_search, bid, slots))

    @search.def_vmap
    def merge_batches(size: int, mapped: Any, *arguments: Any) -> tuple[Array, bool]:
        def flatten(x: Array, is_mapped: bool) -> Array:
            x = x if is_mapped else jnp.broadcast_to(x, (size, *x.shape))
            return x.reshape(size * x.shape[1], *x.shape[2:])

        best = search(*jax.tree.map(flatten, arguments, tuple(mapped)))
        return best.reshape(size, -1, *best.shape[1:]), True

    return search(*jax.tree.map(lambda x: jax.lax.stop_gradient(x)[None], (jet, items)))[0]


def _search(
    bid: Callable[[Any, Array], Bids], slots: int, jets: Any, items: Int[Array, " jets"]
) -> Float[Array, "jets slots values"]:
    per_round = max(len(items) // JETS_PER_ITEM_IN_A_ROUND, 1)
    ends = jnp.cumsum(items)
    bid_all = jax.jit(jax.vmap(bid))

    def bids_from(first: Array) -> tuple[Array, Bids]:
        # The last round repeats the last item, which changes nothing.
        item = jnp.minimum(first + jnp.arange(per_round), ends[-1] - 1)
        owner = jnp.searchsorted(ends, item, side="right")
        return owner, bid_all(jax.tree.map(lambda x: x[owner], jets), item - (ends - items)[owner])

    def one_round(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        first, costs, best = state
        owner, bids = bids_from(first)
        slot = owner[:, None] * slots + bids.slot
        costs = costs.at[slot].min(bids.cost)
        won = jnp.isfinite(bids.cost) & (bids.cost == costs[slot])
        best = best.at[jnp.where(won, slot, len(best))].set(bids.values[:, None], mode="drop")
        return first + per_round, costs, best

    zero = 0 * ends[-1]  # derived from the jets, so that it varies over devices as they do
    values = jax.eval_shape(bids_from, zero)[1].values
    best = jnp.zeros((len(items) * slots, values.shape[1]), values.dtype) + zero
    start = zero, best[:, 0] + jnp.inf, best
    best = jax.lax.while_loop(lambda state: state[0] < ends[-1], one_round, start)[2]
    return best.reshape(len(items), slots, -1)
