"""SoftDrop (arXiv:1402.2657), mMDT (1307.0007), filtering (0802.2470) and trimming (0912.1342)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from jaxtag._ops.merge_history import History
from jaxtag.clustering.history import CA, Algorithm, cluster, jet_definition
from jaxtag.clustering.subjets import count_jets, require_count
from jaxtag.jets import Jets
from jaxtag.jets.batching import map_jets, per_slot, require
from jaxtag.jets.kinematics import (
    Momenta,
    centred,
    combine,
    delta_r2,
    safe_divide,
    safe_sqrt,
    to_laboratory,
    total,
)


class Groomed(NamedTuple):
    """Each jet after grooming, and which of its constituents it kept.

    Attributes:
        pt: The groomed jet's transverse momentum, in GeV.
        y: Its rapidity.
        phi: Its azimuth, from −π to π.
        mass: Its mass, in GeV.
        kept: Whether each constituent survived, in the shape of ``jets.pt``.
    """

    pt: Float[Array, " *jets"]
    y: Float[Array, " *jets"]
    phi: Float[Array, " *jets"]
    mass: Float[Array, " *jets"]
    kept: Bool[Array, "*jets constituents"]


class SoftDropped(NamedTuple):
    """Each jet after SoftDrop, with the splitting at which the grooming stopped.

    Attributes:
        pt: The groomed jet's transverse momentum, in GeV.
        y: Its rapidity.
        phi: Its azimuth, from −π to π.
        mass: Its mass, in GeV.
        kept: Whether each constituent survived, in the shape of ``jets.pt``.
        z_g: The softer branch's share of the pT in the splitting that passed, or 0 if none did.
        r_g: The ΔR between that splitting's two branches, or 0 if none passed.
    """

    pt: Float[Array, " *jets"]
    y: Float[Array, " *jets"]
    phi: Float[Array, " *jets"]
    mass: Float[Array, " *jets"]
    kept: Bool[Array, "*jets constituents"]
    z_g: Float[Array, " *jets"]
    r_g: Float[Array, " *jets"]


def soft_drop(jets: Jets, *, z_cut: float, beta: float, r0: float = 1.0) -> SoftDropped:
    """Groom jets with SoftDrop (arXiv:1402.2657).

    The constituents are reclustered into one Cambridge/Aachen tree. The branch of larger pT is followed, and
    the other dropped, until a splitting has z > z_cut (ΔR / r0)^β, where z = min(pT1, pT2) / (pT1 + pT2). If no
    splitting passes, one constituent is left.

    Args:
        jets: A batch of jets, or one.
        z_cut: The threshold on the softer branch's share z of the pT.
        beta: The angular exponent β. A larger value grooms less at angles below ``r0``.
        r0: The angle R0 by which ΔR is divided. It is 1 by default, whatever the jets' radius.

    Returns:
        The groomed jets, the constituents that they kept, and z_g and R_g.

    Example:
        >>> mass = soft_drop(jets, z_cut=0.1, beta=1.0).mass
    """
    require(
        (z_cut >= 0) & (r0 > 0) & (beta == beta),
        f"need z_cut >= 0, r0 > 0 and a number for beta, not {z_cut}, {r0}, {beta}",
    )
    return map_jets(_soft_drop, jets, {"z_cut": z_cut, "beta": beta, "r0": r0})


def mmdt(jets: Jets, *, z_cut: float = 0.1) -> SoftDropped:
    """Groom jets with the modified mass-drop tagger (arXiv:1307.0007), which is `soft_drop` with β = 0.

    Args:
        jets: A batch of jets, or one.
        z_cut: The share of a splitting's pT that its softer branch must exceed.

    Returns:
        The groomed jets, the constituents that they kept, and z_g and R_g.

    Example:
        >>> mass = mmdt(jets, z_cut=0.1).mass
    """
    return soft_drop(jets, z_cut=z_cut, beta=0.0)


def filter_subjets(jets: Jets, *, radius: float, n: int, algorithm: Algorithm = "ca") -> Groomed:
    """Filter jets (arXiv:0802.2470): recluster each at a smaller radius, and keep its hardest subjets.

    Args:
        jets: A batch of jets, or one.
        radius: The radius of the subjets.
        n: How many subjets of largest pT to keep, from 1 to 100.
        algorithm: How to recluster: "kt", "ca" or "antikt", or the power p of the generalised-kT measure.

    Returns:
        The filtered jets, and the constituents that they kept.

    Example:
        >>> mass = filter_subjets(jets, radius=0.3, n=3).mass
    """
    require_count(n, "n")
    return map_jets(_filter, jets, jet_definition(algorithm, radius), n=n)


def trim(jets: Jets, *, radius: float, pt_fraction: float, algorithm: Algorithm = "kt") -> Groomed:
    """Trim jets (arXiv:0912.1342): recluster each at a smaller radius, and drop its soft subjets.

    Args:
        jets: A batch of jets, or one.
        radius: The radius of the subjets.
        pt_fraction: A subjet is kept if it has at least this share of the ungroomed jet's pT, from 0 to 1.
        algorithm: How to recluster: "kt", "ca" or "antikt", or the power p of the generalised-kT measure.

    Returns:
        The trimmed jets, and the constituents that they kept.

    Example:
        >>> mass = trim(jets, radius=0.2, pt_fraction=0.05).mass
    """
    require(
        (pt_fraction >= 0) & (pt_fraction <= 1),
        f"pt_fraction must be from 0 to 1, not {pt_fraction}",
    )
    return map_jets(_trim, jets, jet_definition(algorithm, radius) | {"pt_fraction": pt_fraction})


def harder_branch(tree: History) -> Bool[Array, " steps"]:
    """Return which steps are met when declustering the whole jet and always following the harder half."""
    return (tree.start == 0) & (tree.split > 0)  # the harder half ranks first


def soft_drop_prongs(
    tree: History, *, z_cut: float, beta: float, r0: float = 1.0
) -> Bool[Array, "2 particles"]:
    """The two sides of the split that passes, from a C/A tree of unbounded radius."""
    threshold = z_cut * (tree.delta_r / r0) ** beta * (tree.pt_harder + tree.pt_softer)
    passes = harder_branch(tree) & (tree.pt_softer > threshold)
    split, stop = (jnp.where(passes, rank, 1).max() for rank in (tree.split, tree.stop))
    return jnp.stack(
        [(tree.rank >= 0) & (tree.rank < split), (tree.rank >= split) & (tree.rank < stop)]
    )


def splitting(
    particles: Momenta, prongs: Bool[Array, "2 particles"]
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """z_g and R_g of two prongs."""
    sides = combine(particles, prongs)
    angle = safe_sqrt(delta_r2(sides, sides)[0, 1])
    return safe_divide(sides.pt.min(), sides.pt.sum()), jnp.where(prongs[1].any(), angle, 0)


def _groomed(jet: Jets, kept: Bool[Array, " particles"]) -> Groomed:
    return Groomed(*to_laboratory(total(centred(jet).only(kept)), jet), per_slot(kept))


def _soft_drop(jet: Jets, **settings: float) -> SoftDropped:
    particles = centred(jet)
    prongs = soft_drop_prongs(cluster(particles, CA), **settings)
    return SoftDropped(*_groomed(jet, prongs.any(axis=0)), *splitting(particles, prongs))


def _filter(jet: Jets, *, radius: float, n: int, power: float) -> Groomed:
    subjet = cluster(centred(jet), power, radius).jet
    return _groomed(jet, (subjet >= 0) & (subjet < n))


def _trim(jet: Jets, *, radius: float, pt_fraction: float, power: float) -> Groomed:
    particles = centred(jet)
    history = cluster(particles, power, radius)
    hard_enough = count_jets(history, pt_fraction * total(particles).pt)
    return _groomed(jet, (history.jet >= 0) & (history.jet < hard_enough))
