"""The merge history of generalised-kT clustering: the one sequential step in substructure."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxtag._ops.gradients import with_gradient_of
from jaxtag._ops.lowering import lower
from jaxtag.jets.kinematics import Momenta, combine, combine_by_label, delta_r2

NONE = -1
UNBOUNDED = 1000.0  # FastJet's largest radius: everything ends in one jet
MAX_RAPIDITY = 43.0  # so that exp(2y) fits float32
MAX_AZIMUTH = 100.0
SCALE_LIMIT = 1e30  # on pT^2p, so that no distance overflows


class History(NamedTuple):
    """The steps that cluster one jet: as many as it has particles, then unused ones.

    In a step, the softer of two clusters joins the harder, or a cluster, counted as the softer,
    joins the beam and is a finished jet. Unused steps, and the beam's side of a step, hold 0, or
    −1 for an index. The values record decisions: they carry no gradient.

    ``rank`` orders the particles so that every cluster is one range, with its harder half first
    and the last finished jet first. Step k joins the ranks [start, split) and [split, stop).

    Attributes:
        harder: The harder cluster of each step, named by the particle at the end of its chain of harder halves.
        softer: The softer cluster.
        start: The first rank of the harder cluster.
        split: The first rank of the softer cluster.
        stop: The rank after the softer cluster's last.
        rank: Each particle's place in that order; −1 for padding.
        jet: The finished jet that holds each particle, counted by falling pT; −1 for padding.
        distance: min(pT_i^2p, pT_j^2p) ΔR² / R², or pT^2p to the beam.
        delta_r: The ΔR between the two clusters.
        pt_harder: The harder cluster's pT, in GeV.
        pt_softer: The softer cluster's.
        mass_harder: The harder cluster's mass, in GeV.
        mass_softer: The softer cluster's.
        mass: The mass of the two together.
    """

    harder: Int[Array, " steps"]
    softer: Int[Array, " steps"]
    start: Int[Array, " steps"]
    split: Int[Array, " steps"]
    stop: Int[Array, " steps"]
    rank: Int[Array, " particles"]
    jet: Int[Array, " particles"]
    distance: Float[Array, " steps"]
    delta_r: Float[Array, " steps"]
    pt_harder: Float[Array, " steps"]
    pt_softer: Float[Array, " steps"]
    mass_harder: Float[Array, " steps"]
    mass_softer: Float[Array, " steps"]
    mass: Float[Array, " steps"]


@jax.jit
def history_and_jets(
    particles: Momenta, power: float | Array, radius: float | Array
) -> tuple[History, Momenta]:
    """Cluster with the measure min(pT_i^2p, pT_j^2p) ΔR² / R², where p is ``power``.

    Returns the history, and the finished jets by falling pT, padded to the particles' shape.
    Ties go to the particle of larger pT, then of smaller rapidity, azimuth and mass.
    Input that is not physical gives an empty history, and jets of NaN.
    """
    pt, y, phi, mass = particles
    power, radius = jnp.asarray(power, pt.dtype), jnp.asarray(radius, pt.dtype)
    # The CPU kernel's indices follow from comparisons, so it must never see a NaN.
    sound = (pt == 0) | (
        (pt > 0)
        & jnp.isfinite(pt + mass)
        & (jnp.abs(phi) < MAX_AZIMUTH)
        & (jnp.abs(y) < MAX_RAPIDITY)
    )
    valid = sound.all() & jnp.isfinite(power) & (radius > 0)
    operands = (jnp.where(valid, pt, 0), y, phi, mass, power, radius.clip(max=UNBOUNDED))
    history, jets = lower(portable_merge_history, _cpu, *jax.lax.stop_gradient(operands))
    jets = Momenta(*(jnp.where(valid, x, jnp.nan) for x in jets))
    return history, with_gradient_of(jets, combine_by_label(particles, history.jet, pt.shape[0]))


def _cpu(*operands: Array) -> tuple[History, Momenta]:
    from jaxtag._ops.cpu.merge_history import merge_history

    *fields, pt, y, phi, mass = merge_history(*operands)
    return History(*fields), Momenta(pt, y, phi, mass)


def portable_merge_history(
    pt: Array, y: Array, phi: Array, mass: Array, power: Array, radius: Array
) -> tuple[History, Momenta]:
    """The definition of `history_and_jets`: every step looks at every pair."""
    order = jnp.lexsort((mass, phi, y, -pt)).astype(jnp.int32)
    clusters = Momenta(pt[order], y[order], phi[order], mass[order])
    slots = jnp.arange(pt.shape[0], dtype=jnp.int32)
    owner = jnp.where(clusters.pt > 0, slots, NONE)
    step = partial(_step, power=power, radius=radius)
    (_, _, rank), steps = jax.lax.scan(step, (clusters, owner, jnp.minimum(owner, 0)), slots)

    harder, softer, size_harder, size_softer, *values = steps
    split = jnp.where(softer == NONE, 0, rank[softer])
    harder, softer = (jnp.where(slot == NONE, NONE, order[slot]) for slot in (harder, softer))
    rank = rank[jnp.argsort(order)]
    history = History(
        harder, softer, split - size_harder, split, split + size_softer, rank, rank, *values
    )
    jet = _number_jets(history)
    return history._replace(jet=jet), combine_by_label(Momenta(pt, y, phi, mass), jet, pt.shape[0])


def _number_jets(history: History) -> Int[Array, " particles"]:
    finishes = (history.harder == NONE) & (history.softer != NONE)
    order = jnp.argsort(jnp.where(finishes, -history.pt_softer, jnp.inf), stable=True)
    start, stop = history.start[order, None], (history.stop * finishes)[order, None]
    holds = (start <= history.rank[None, :]) & (history.rank[None, :] < stop)
    return jnp.where(history.rank == NONE, NONE, holds.argmax(axis=0)).astype(jnp.int32)


def _step(state: tuple[Momenta, Array, Array], _: Array, *, power: Array, radius: Array) -> Any:
    """``owner`` is each particle's cluster, and ``rank`` its place there, or among finished jets."""
    clusters, owner, rank = state
    slots = jnp.arange(owner.shape[0], dtype=jnp.int32)
    alive = owner == slots
    gaps = jnp.where(
        alive[None, :] & (slots[:, None] != slots[None, :]), delta_r2(clusters, clusters), jnp.inf
    )

    # The closest pair in the full measure is always a cluster and its geometric neighbour.
    scale = jnp.clip(clusters.pt ** (2 * power), 1 / SCALE_LIMIT, SCALE_LIMIT)
    distances = jnp.where(alive, scale * jnp.minimum(gaps.min(axis=1), radius**2), jnp.inf)
    first = distances.argmin().astype(jnp.int32)
    second, gap = gaps[first].argmin().astype(jnp.int32), gaps[first].min()
    used = alive.any()
    merging = used & (gap < radius**2)

    low, high = jnp.minimum(first, second), jnp.maximum(first, second)
    harder = jnp.where(merging, jnp.where(clusters.pt[low] >= clusters.pt[high], low, high), NONE)
    softer = jnp.where(merging, low + high - harder, jnp.where(used, first, NONE))
    in_harder, in_softer = merging & (owner == harder), used & (owner == softer)
    size_harder, size_softer = in_harder.sum(dtype=jnp.int32), in_softer.sum(dtype=jnp.int32)

    is_harder, is_softer = slots == harder, slots == softer
    merged = combine(clusters, (is_harder | is_softer)[None])
    values = (
        jnp.where(used, distances.min() / radius**2, 0),
        jnp.sqrt(jnp.where(merging, gap, 0)),
        *(
            (x * side).sum()
            for x in (clusters.pt, clusters.mass)
            for side in (is_harder, is_softer)
        ),
        merged.mass[0],
    )
    finished = (owner == NONE) & (rank != NONE)
    rank += jnp.where(merging, in_softer * size_harder, finished * size_softer)
    clusters = Momenta(
        *(jnp.where(is_harder, new, old) for new, old in zip(merged, clusters, strict=True))
    )
    state = clusters, jnp.where(in_softer, harder, owner), rank
    return state, (harder, softer, size_harder, size_softer, *values)
