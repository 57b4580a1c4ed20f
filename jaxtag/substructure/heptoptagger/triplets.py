"""The hard substructures of a jet at every radius at once, and their triplets by number.

Undoing every merge of 30 GeV or more cuts the jet into light subjets, whatever the radius. The
mass-drop rule discards some branches, but a smaller radius can make such a branch a jet of its own.
So subjets fall into families: one for the jet, and one for each discarded branch. Three of a family
are a triplet for any piece of the jet that holds all three and lies within the family's branch.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxtag._ops.merge_history import NONE, History

MAX_SUBJET_MASS, MASS_DROP = 30.0, 0.8


class Subjets(NamedTuple):
    """Indexed by step: each undone merge frees one subjet, and the jet's last step the first."""

    start: Int[Array, " steps"]
    stop: Int[Array, " steps"]
    pt: Float[Array, " steps"]
    family: Int[Array, " steps"]
    """The lowest step that discards the subjet; the number of steps if none does; −1 for no subjet."""
    place: Int[Array, " steps"]
    """How many of the same family come before it."""
    triplets: Int[Array, " steps"]
    """How many triplets end with it, or with a subjet before it."""


def find_subjets(tree: History, min_mass: float) -> Subjets:
    """The subjets of a C/A tree's hardest jet, in the families heavy enough for a candidate."""
    steps = len(tree.start)
    step = jnp.arange(steps, dtype=jnp.int32)
    in_jet = (tree.softer != NONE) & (tree.jet[tree.softer] == 0)
    root, undone = (
        in_jet & (tree.harder == NONE),
        in_jet & (tree.harder != NONE) & (tree.mass >= MAX_SUBJET_MASS),
    )

    # A freed half is cut down further by the undone merges that start where it does.
    lowest = (
        jnp.full(steps, steps, jnp.int32)
        .at[tree.start]
        .min(jnp.where(undone, step, steps))[tree.split]
    )
    stop = jnp.where(lowest < steps, tree.split[lowest], tree.stop)
    pt = jnp.where(lowest < steps, tree.pt_harder[lowest], tree.pt_softer)

    softer_is_lighter = tree.mass_softer <= tree.mass_harder
    discards = undone & (jnp.maximum(tree.mass_harder, tree.mass_softer) >= MASS_DROP * tree.mass)
    low = jnp.where(softer_is_lighter, tree.split, tree.start)
    high = jnp.where(softer_is_lighter, tree.stop, tree.split) * discards
    inside = (low[:, None] <= tree.split[None, :]) & (tree.split[None, :] < high[:, None])
    family = jnp.where(inside, step[:, None], steps).min(axis=0)

    mass = jnp.append(jnp.minimum(tree.mass_harder, tree.mass_softer), (tree.mass * root).sum())[
        family
    ]
    family = jnp.where((root | undone) & (mass >= min_mass), family, NONE)
    # As a sum over a table of pairs, this count takes XLA's GPU compiler minutes: it unrolls 64³ terms.
    order = jnp.argsort(family, stable=True)
    starts = jnp.where(jnp.diff(family[order], prepend=NONE) != 0, step, 0)
    place = jnp.where(family == NONE, 0, (step - jax.lax.cummax(starts))[jnp.argsort(order)])
    return Subjets(tree.split, stop, pt, family, place, jnp.cumsum(_pairs(place)))


def _pairs(count: Int[Array, " *shape"]) -> Int[Array, " *shape"]:
    return count * (count - 1) // 2


def triplet(subjets: Subjets, number: Int[Array, ""]) -> Int[Array, " 3"]:
    """The three subjets of a triplet."""
    last = (subjets.triplets <= number).sum().clip(max=len(subjets.place) - 1)
    pair = number - subjets.triplets[last] + _pairs(subjets.place[last])
    place = jnp.where(subjets.family == subjets.family[last], subjets.place, NONE)
    middle = jnp.where(_pairs(place) <= pair, place, NONE).argmax()
    return jnp.stack([(place == pair - _pairs(place[middle])).argmax(), middle, last])


def pieces(
    tree: History,
    subjets: Subjets,
    chosen: Int[Array, " 3"],
    radii: Float[Array, " radii"],
    hardest_only: bool,
) -> tuple[Int[Array, " radii"], Bool[Array, " radii"]]:
    """At each radius, where the piece that holds a triplet starts, and whether the triplet counts."""
    step = jnp.arange(len(tree.start), dtype=jnp.int32)
    ranks, family = subjets.start[chosen], subjets.family[chosen[0]]
    holds = (tree.harder != NONE) & (tree.start <= ranks.min()) & (ranks.max() < tree.stop)
    top = jnp.where(
        holds[None, :] & (tree.delta_r[None, :] < radii[:, None]), step[None, :], NONE
    ).max(axis=1)
    start, counts = tree.start[top], (top != NONE) & (top < family)
    if hardest_only:
        harder = (subjets.family == family) & (subjets.pt > subjets.pt[chosen].min())
        within = (start[:, None] <= subjets.start[None, :]) & (
            subjets.start[None, :] < tree.stop[top, None]
        )
        counts &= (harder[None, :] & within).sum(axis=1) < 3
    return start, counts
