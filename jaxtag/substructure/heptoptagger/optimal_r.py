"""The best candidate at each radius, and the smallest radius that keeps its mass."""

from functools import partial
from typing import Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxtag._ops.gradients import with_gradient_of
from jaxtag._ops.merge_history import History
from jaxtag._ops.ragged import Bids, cheapest_items
from jaxtag.clustering.history import CA, cluster
from jaxtag.jets import Jets
from jaxtag.jets.batching import map_jets, require
from jaxtag.jets.kinematics import Momenta, centred, safe_divide, total
from jaxtag.substructure.heptoptagger.candidate import TOP_MASS, Candidate, filter_triplet
from jaxtag.substructure.heptoptagger.triplets import Subjets, find_subjets, pieces, triplet

Configuration = Literal["default", "open"]
MASS_WINDOWS = {"default": (150.0, 200.0), "open": (0.0, 10_000.0)}
MIN_TAG_PT = 200.0
SMALLEST_RADIUS, RADIUS_STEP, MASS_KEPT = 0.5, 0.1, 0.8
CALC_SCALE, CALC_RADIUS, CALC_PIECES = 327.0, 0.2, 10


class TopCandidate(NamedTuple):
    """HEPTopTagger2's result for each jet, at the optimal radius R_opt.

    The three ``_rec`` values are 0 for a jet without a candidate.

    Attributes:
        candidate: Whether a top candidate was found.
        tagged: Whether the candidate passes the cuts in the mass plane, and has a pT above 200 GeV.
        m_rec: The candidate's mass, in GeV.
        pt_rec: Its transverse momentum, in GeV.
        f_rec: The smallest |(m_ij / m_123) / (m_W / m_t) − 1| among the pairs of its three subjets.
        r_opt: The last radius, going down, before the candidate's mass falls below 80% of its value at the full
            radius. It is the full radius if there is no candidate there.
        r_opt_calc: The R_opt that is expected of a top quark. It is 327 GeV divided by the pT of the jet's ten
            hardest Cambridge/Aachen subjets of R = 0.2 together.
    """

    candidate: Bool[Array, " *jets"]
    tagged: Bool[Array, " *jets"]
    m_rec: Float[Array, " *jets"]
    pt_rec: Float[Array, " *jets"]
    f_rec: Float[Array, " *jets"]
    r_opt: Float[Array, " *jets"]
    r_opt_calc: Float[Array, " *jets"]


class _Search(NamedTuple):
    particles: Momenta
    tree: History
    subjets: Subjets

    def candidate(self, chosen: Int[Array, " 3"]) -> Candidate:
        start, stop, rank = (
            self.subjets.start[chosen, None],
            self.subjets.stop[chosen, None],
            self.tree.rank[None, :],
        )
        return filter_triplet(self.particles, (start <= rank) & (rank < stop))


def heptoptagger(
    jets: Jets, *, radius: float = 1.5, configuration: Configuration = "default"
) -> TopCandidate:
    """Look for a hadronic top decay in each jet with HEPTopTagger2 and its OptimalR mode (arXiv:1503.05921).

    The tagger takes m_t = 172.3 GeV and m_W = 80.4 GeV.

    Args:
        jets: A batch of jets, or one.
        radius: The tagger runs on the hardest Cambridge/Aachen jet of this radius. It is also the largest
            radius that OptimalR tries, going down to 0.5 in steps of 0.1.
        configuration: "default" tries every triplet of hard substructures. Of those with a mass of 150 to 200
            GeV that pass the cuts in the mass plane, it keeps the nearest to m_t. "open" takes the three
            hardest substructures, and keeps their candidate whatever its masses.

    Returns:
        Whether each jet is tagged, and its candidate's properties at the optimal radius.

    Example:
        >>> top = heptoptagger(jets, radius=1.5)
        >>> masses = top.m_rec[top.tagged]
    """
    require(
        configuration in MASS_WINDOWS,
        f"unknown configuration {configuration!r}: choose 'default' or 'open'",
    )
    require(0 < radius < 10, f"the jet radius must be between 0 and 10, not {radius}")
    return map_jets(_heptoptagger, jets, radius=radius, configuration=configuration)


def _heptoptagger(jet: Jets, *, radius: float, configuration: Configuration) -> TopCandidate:
    particles = centred(jet)
    return tag_top(particles, cluster(particles, CA, radius), radius, configuration)


def _found_again(search: _Search, chosen: Int[Array, " 3"], found: Array) -> tuple[Array, ...]:
    candidate = search.candidate(chosen)
    return candidate.pt * found, candidate.mass * found, candidate.f_rec * found


def tag_top(
    particles: Momenta, tree: History, radius: float, configuration: Configuration
) -> TopCandidate:
    """One jet's result, from its C/A tree of that radius."""
    radii = radius - RADIUS_STEP * np.arange(
        max(int((radius - SMALLEST_RADIUS) / RADIUS_STEP + 1e-6), 0) + 1
    )
    search = _Search(particles, tree, find_subjets(tree, MASS_WINDOWS[configuration][0]))
    # Each piece of the jet, at each radius, gets its best triplet. Of those, the hardest counts.
    bid, per_radius = partial(_bid, radii, configuration), _most_pieces(tree)
    best = cheapest_items(bid, search, search.subjets.triplets[-1], len(radii) * per_radius)
    best = best.reshape(len(radii), per_radius, -1)
    best = best[jnp.arange(len(radii)), best[:, :, 0].argmax(axis=1)]

    mass = best[:, 1]
    drops = jnp.append(mass[1:] < MASS_KEPT * mass[0], True)
    optimal = jnp.where(mass[0] > 0, drops.argmax(), 0)
    pt, mass, f_rec, in_mass_plane = best[optimal, :4]
    chosen, found = best[optimal, 4:].astype(jnp.int32), pt > 0
    pt, mass, f_rec = with_gradient_of(_found_again, (pt, mass, f_rec), search, chosen, found)

    piece = cluster(particles.only(tree.jet == 0), CA, CALC_RADIUS).jet
    r_opt_calc = safe_divide(
        jnp.asarray(CALC_SCALE), total(particles.only((piece >= 0) & (piece < CALC_PIECES))).pt
    )
    tagged = (in_mass_plane > 0) & (pt > MIN_TAG_PT)
    return TopCandidate(
        found, tagged, mass, pt, f_rec, jnp.asarray(radii, pt.dtype)[optimal], r_opt_calc
    )


def _most_pieces(tree: History) -> int:
    """Return how many slots are enough for the pieces of a jet at one radius.

    A piece that holds a triplet has at least three particles. Its first particle's rank, divided by three,
    therefore gives it a slot of its own.
    """
    return len(tree.rank) // 3 + 1


def _bid(
    radii: np.ndarray, configuration: Configuration, search: _Search, number: Int[Array, ""]
) -> Bids:
    chosen = triplet(search.subjets, number)
    pt, mass, f_rec, has_three_pieces, in_mass_plane = search.candidate(chosen)
    (lightest, heaviest), is_open = MASS_WINDOWS[configuration], configuration == "open"
    valid = has_three_pieces & (lightest <= mass) & (mass <= heaviest) & (in_mass_plane | is_open)
    start, counts = pieces(
        search.tree, search.subjets, chosen, jnp.asarray(radii, pt.dtype), is_open
    )
    return Bids(
        slot=jnp.arange(len(radii)) * _most_pieces(search.tree) + start // 3,
        cost=jnp.where(valid & counts, jnp.abs(mass - TOP_MASS), jnp.inf),
        values=jnp.stack([pt, mass, f_rec, in_mass_plane, *chosen], dtype=pt.dtype),
    )
