"""The primary Lund plane (arXiv:1807.04758)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxtag.clustering.history import CA, cluster
from jaxtag.jets import Jets
from jaxtag.jets.batching import map_jets, per_slot
from jaxtag.jets.kinematics import centred, safe_divide
from jaxtag.substructure.grooming import harder_branch


class Declusterings(NamedTuple):
    """The splittings along each jet's harder branch, from the whole jet inwards, padded with zeros.

    Attributes:
        delta_r: The ΔR between the two sides of each splitting, in rapidity and azimuth.
        kt: The softer side's pT times ΔR, in GeV.
        z: The softer side's share of the scalar sum of the two sides' pT.
        mass: The mass of both sides together, in GeV.
        number: How many splittings the jet has.
    """

    delta_r: Float[Array, "*jets splits"]
    kt: Float[Array, "*jets splits"]
    z: Float[Array, "*jets splits"]
    mass: Float[Array, "*jets splits"]
    number: Int[Array, " *jets"]


def lund_declusterings(jets: Jets) -> Declusterings:
    """Find the splittings that make up each jet's primary Lund plane (arXiv:1807.04758).

    The constituents are reclustered into one Cambridge/Aachen tree, which is undone along the branch of larger
    pT. The values carry no gradient.

    Args:
        jets: A batch of jets, or one.

    Returns:
        The ΔR, kT, z and mass of each splitting. There is a column for each constituent slot, so all of them fit.

    Example:
        >>> lund = lund_declusterings(jets)
        >>> first_jets_kt = lund.kt[0, : lund.number[0]]
    """
    return map_jets(_declusterings, jets)


def _declusterings(jet: Jets) -> Declusterings:
    tree = cluster(centred(jet), CA)
    primary = harder_branch(tree)
    column = jnp.where(primary, primary.sum() - jnp.cumsum(primary), primary.shape[0])
    z = safe_divide(tree.pt_softer, tree.pt_harder + tree.pt_softer)
    delta_r, kt, z, mass = (
        per_slot(jnp.zeros_like(x).at[column].set(x, mode="drop"))
        for x in (tree.delta_r, tree.pt_softer * tree.delta_r, z, tree.mass)
    )
    return Declusterings(delta_r, kt, z, mass, primary.sum())
