"""Inclusive and exclusive jets, and which particles belong to them, read off a merge history."""

from numbers import Integral
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxtag._ops.merge_history import NONE, UNBOUNDED, History, history_and_jets
from jaxtag.clustering.history import Algorithm, cluster, jet_definition
from jaxtag.jets import Jets
from jaxtag.jets.batching import map_jets, per_slot, require
from jaxtag.jets.kinematics import Momenta, centred, combine, to_laboratory

MOST_SUBJETS = 100


class Subjets(NamedTuple):
    """The jets found in each input, in order of falling pT and padded with zeros.

    Attributes:
        pt: Their transverse momenta, in GeV.
        y: Their rapidities.
        phi: Their azimuths, from −π to π.
        mass: Their masses, in GeV.
        number: How many were found.
        label: For each constituent, the index of the subjet that holds it, or −1 if none does.
    """

    pt: Float[Array, "*jets subjets"]
    y: Float[Array, "*jets subjets"]
    phi: Float[Array, "*jets subjets"]
    mass: Float[Array, "*jets subjets"]
    number: Int[Array, " *jets"]
    label: Int[Array, "*jets constituents"]


def inclusive_jets(
    jets: Jets,
    algorithm: Algorithm,
    radius: float,
    *,
    min_pt: float = 0.0,
    leading: int | None = None,
) -> Subjets:
    """Cluster each jet's constituents, and keep the inclusive jets that reach a given pT.

    Args:
        jets: A batch of jets, or one. A "jet" can be a whole event.
        algorithm: "kt", "ca" or "antikt", or the power p of the generalised-kT measure, from −4 to 4.
        radius: The radius R of the jets to find.
        min_pt: The lowest pT of a jet that is kept, in GeV.
        leading: If given, the momenta of only this many of the hardest jets are returned, which saves memory.
            It is at most 100. The result's ``number`` and ``label`` still cover every jet.

    Returns:
        The jets that were found, in order of falling pT. Without ``leading`` there is a column for each
        constituent slot, so all of them fit.

    Example:
        >>> subjets = inclusive_jets(jets, "antikt", 0.4, min_pt=20.0)
    """
    if leading is not None:
        require_count(leading, "leading")
    require(min_pt >= 0, f"min_pt must be at least 0, not {min_pt}")
    return map_jets(
        _inclusive, jets, jet_definition(algorithm, radius) | {"min_pt": min_pt}, leading=leading
    )


def exclusive_jets(
    jets: Jets, n: int, algorithm: Algorithm = "kt", radius: float = UNBOUNDED
) -> Subjets:
    """Cluster each jet's constituents until a given number of jets remains.

    If there are fewer constituents than that, each one is a jet, as in FastJet's ``exclusive_jets_up_to``.

    Args:
        jets: A batch of jets, or one.
        n: How many jets to find, from 1 to 100.
        algorithm: "kt", "ca" or "antikt", or the power p of the generalised-kT measure, from −4 to 4.
        radius: The radius R. The default is so large that no constituent is lost to the beam.

    Returns:
        The jets that were found, in ``n`` columns and in order of falling pT.

    Example:
        >>> prongs = exclusive_jets(jets, 3)
    """
    require_count(n, "n")
    return map_jets(_exclusive, jets, jet_definition(algorithm, radius), n=n)


def require_count(count: int, name: str) -> None:
    require(
        isinstance(count, Integral) and 1 <= count <= MOST_SUBJETS,
        f"{name} must be a whole number from 1 to {MOST_SUBJETS}, not {count}",
    )


def _inclusive(
    jet: Jets, *, power: float, radius: float, min_pt: float, leading: int | None
) -> Subjets:
    history, found = history_and_jets(centred(jet), power, radius)
    number = count_jets(history, min_pt)
    label = jnp.where(history.jet < number, history.jet, NONE)
    found = to_laboratory(found.only(jnp.arange(label.shape[0]) < number), jet)
    pt, y, phi, mass = found.first(leading) if leading else map(per_slot, found)
    return Subjets(pt, y, phi, mass, number, per_slot(label, NONE))


def _exclusive(jet: Jets, *, n: int, power: float, radius: float) -> Subjets:
    particles = centred(jet)
    found, members = exclusive_subjets(particles, cluster(particles, power, radius), n)
    label = jnp.where(members.any(axis=0), members.argmax(axis=0), NONE)
    return Subjets(*to_laboratory(found, jet), members.any(axis=1).sum(), per_slot(label, NONE))


def count_jets(history: History, min_pt: float | Array) -> Int[Array, ""]:
    """Count the inclusive jets that reach ``min_pt``. Their particles have a ``history.jet`` below that count."""
    return (
        (history.harder == NONE) & (history.softer != NONE) & (history.pt_softer >= min_pt)
    ).sum()


def exclusive_subjets(
    particles: Momenta, history: History, count: int
) -> tuple[Momenta, Bool[Array, "count particles"]]:
    """The exclusive jets and their members, by falling pT."""
    members = exclusive_members(history, count)
    found = combine(particles, members)
    order = jnp.argsort(-found.pt)
    return Momenta(*(x[order] for x in found)), members[order]


def exclusive_members(history: History, count: int) -> Bool[Array, "count particles"]:
    """Return the particles of each cluster that exists before the last ``count`` steps.

    With fewer than ``count`` particles, some of the clusters are empty.
    """
    steps = jnp.arange(history.softer.shape[0])
    undone = steps[None, :] == ((history.softer != NONE).sum() - 1 - jnp.arange(count))[:, None]
    first, stop = ((undone * ranks[None, :]).sum(axis=1) for ranks in (history.split, history.stop))
    # Undoing a step frees its softer cluster, which is a range of ranks. Where another undone step
    # splits that cluster further, the range ends at that split.
    stop = (
        jnp.where(first[None, :] > first[:, None], first[None, :], stop[:, None])
        .min(axis=1)
        .clip(max=stop)
    )
    return (first[:, None] <= history.rank[None, :]) & (history.rank[None, :] < stop[:, None])
