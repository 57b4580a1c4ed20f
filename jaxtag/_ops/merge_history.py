"""The merge history of generalised-kT clustering: the one sequential step in substructure."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxtag._ops.across_jets import largest
from jaxtag._ops.gradients import with_gradient_of
from jaxtag._ops.lowering import lower
from jaxtag._utils.deposit import with_row
from jaxtag.jets.kinematics import Momenta, add_two, combine_by_label, delta_r2, wrap

NONE = -1
UNBOUNDED = 1000.0  # FastJet's largest radius: everything ends in one jet
MAX_RAPIDITY = 43.0  # so that exp(2y) fits float32
MAX_AZIMUTH = 100.0
SCALE_LIMIT = 1e30  # on pT^2p, so that no distance overflows
TURNS_AT_ONCE = 8  # between looks at whether all jets are done, for which a GPU waits for the host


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
    summed = partial(combine_by_label, groups=pt.shape[0])
    return history, with_gradient_of(summed, jets, particles, history.jet)


def _cpu(*operands: Array) -> tuple[History, Momenta]:
    from jaxtag._ops.cpu.merge_history import merge_history

    *fields, pt, y, phi, mass = merge_history(*operands)
    return History(*fields), Momenta(pt, y, phi, mass)


def portable_merge_history(
    pt: Array, y: Array, phi: Array, mass: Array, power: Array, radius: Array
) -> tuple[History, Momenta]:
    """The definition of `history_and_jets`, in a time that grows as the square of the number of particles."""
    order = jnp.lexsort((mass, phi, y, -pt)).astype(jnp.int32)
    records = _records(Momenta(pt[order], y[order], phi[order], mass[order]), power, radius)
    # Each particle's slot is that of the softer cluster in exactly one step, and holds that step's record.
    step, harder, size_harder, size_softer = records[:, :4].T.astype(jnp.int32)
    rank = _ranks(step, harder, size_harder, size_softer)

    slot = jnp.argsort(jnp.where(size_softer > 0, step, pt.shape[0]))
    used = size_softer[slot] > 0
    harder = jnp.where(used & (harder[slot] != NONE), order[harder[slot]], NONE)
    softer, split = jnp.where(used, order[slot], NONE), rank[slot] * used
    size_harder, size_softer, values = size_harder[slot], size_softer[slot], records[slot, 4:].T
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


def _ranks(
    step: Array, harder: Array, size_harder: Array, size_softer: Array
) -> Int[Array, " slots"]:
    """A cluster ranks after the harder one that it joins, and a jet after those that finish later."""
    slots, real = jnp.arange(step.shape[0], dtype=jnp.int32), size_softer > 0
    merges = real & (harder != NONE)
    later = ((step[:, None] > step[None, :]) * (size_softer * ~merges)[:, None]).sum(0, jnp.int32)

    def climb(state: tuple[Array, Array]) -> tuple[Array, Array]:
        """Each turn doubles how far up its chain of harder clusters a slot has summed."""
        parent, offset = state
        return parent[parent], offset + offset[parent]

    start = jnp.where(merges, harder, slots), size_harder
    jet, offset = jax.lax.while_loop(lambda state: largest(merges[state[0]]), climb, start)
    return jnp.where(real, later[jet] + offset, NONE)


class _Clustering(NamedTuple):
    clusters: Float[Array, "slots 5"]
    """The four-momentum and the number of particles. A turn reads only a few of these rows."""
    y: Float[Array, " slots"]
    phi: Float[Array, " slots"]
    scale: Float[Array, " slots"]
    """pT^2p."""
    reach: Float[Array, " slots"]
    """At most the ΔR² to the nearest other cluster, and at most R². It is infinite for an empty slot."""
    records: Float[Array, "slots fields"]
    steps: Float[Array, ""]


def _scale(pt: Array, power: Array) -> Array:
    return jnp.clip(pt ** (2 * power), 1 / SCALE_LIMIT, SCALE_LIMIT)


def _records(particles: Momenta, power: Array, radius: Array) -> Float[Array, "slots fields"]:
    real, zeros = particles.pt > 0, 0 * particles.pt
    others = real[:, None] & ~jnp.eye(real.shape[0], dtype=bool)
    nearest = jnp.where(others, delta_r2(particles, particles), jnp.inf).min(axis=0)
    start = _Clustering(
        jnp.stack([*particles, zeros + 1], axis=1),
        particles.y,
        particles.phi,
        _scale(particles.pt, power),
        jnp.where(real, jnp.minimum(nearest, radius**2), jnp.inf),
        jnp.repeat(zeros[:, None], len(History._fields) - 3, axis=1),
        zeros[0],
    )
    turns = partial(
        jax.lax.fori_loop, 0, TURNS_AT_ONCE, lambda _, state: _turn(state, power, radius)
    )
    return jax.lax.while_loop(lambda state: largest(state.steps < real.sum()), turns, start).records


def _turn(state: _Clustering, power: Array, radius: Array) -> _Clustering:
    """Look at the cluster that seems nearest to another. Either take its step, or correct its reach.

    A reach is too short once the neighbour has gone. It is corrected only when it would decide a step, so a jet needs
    about two turns for each particle, and no turn looks at all the pairs.
    """
    clusters, y, phi, scale, reach, records, steps = state
    slots = jnp.arange(reach.shape[0], dtype=jnp.int32)

    def gaps_from(own_y: Array, own_phi: Array, *left_out: Array) -> Float[Array, " slots"]:
        others = jnp.isfinite(reach) & (slots != left_out[0]) & (slots != left_out[-1])
        return jnp.where(others, (y - own_y) ** 2 + wrap(phi - own_phi) ** 2, jnp.inf)

    # The closest pair in the full measure is always a cluster and its geometric neighbour.
    first = (scale * reach).argmin().astype(jnp.int32)
    gaps = gaps_from(y[first], phi[first], first)
    gap, second = gaps.min(), gaps.argmin().astype(jnp.int32)
    true_reach, is_open = jnp.minimum(gap, radius**2), jnp.isfinite(reach[first])
    acts = is_open & ~(true_reach > reach[first])
    merges = acts & (gap < radius**2)

    low, high = jnp.minimum(first, second), jnp.maximum(first, second)
    harder = jnp.where(merges, jnp.where(clusters[low, 0] >= clusters[high, 0], low, high), NONE)
    softer = jnp.where(merges, low + high - harder, jnp.where(acts, first, NONE))
    *one, size_harder = clusters[harder] * merges
    *other, size_softer = clusters[softer]
    pair = Momenta(*one), Momenta(*other)
    merged = add_two(*pair)
    record = [
        *(steps, harder, size_harder, size_softer),
        scale[first] * true_reach / radius**2,
        jnp.sqrt(jnp.where(merges, gap, 0)),
        *(pair[0].pt, pair[1].pt, pair[0].mass, pair[1].mass, merged.mass),
    ]

    gaps = jnp.where(merges, gaps_from(merged.y, merged.phi, harder, softer), jnp.inf)
    reach = jnp.where(is_open & (slots == first), true_reach, jnp.minimum(reach, gaps))
    reach = jnp.where(slots == harder, jnp.minimum(gaps.min(), radius**2), reach)
    return _Clustering(
        with_row(clusters, harder, jnp.stack([*merged, size_harder + size_softer])),
        jnp.where(slots == harder, merged.y, y),
        jnp.where(slots == harder, merged.phi, phi),
        jnp.where(slots == harder, _scale(merged.pt, power), scale),
        jnp.where(slots == softer, jnp.inf, reach),
        with_row(records, softer, jnp.stack(record, dtype=records.dtype)),
        steps + acts,
    )
