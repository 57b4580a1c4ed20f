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
    """The splits along the harder branch, from the whole jet inwards, padded with zeros."""

    delta_r: Float[Array, "*jets splits"]
    kt: Float[Array, "*jets splits"]
    """The softer side's pT times ΔR."""
    z: Float[Array, "*jets splits"]
    """The softer side's share of the scalar sum of both pT."""
    mass: Float[Array, "*jets splits"]
    """Of both sides together."""
    number: Int[Array, " *jets"]


def lund_declusterings(jets: Jets) -> Declusterings:
    """The primary declusterings of the C/A tree. There is a column per constituent slot, so all fit."""
    return map_jets(_declusterings, jets)


def _declusterings(jet: Jets) -> Declusterings:
    tree = cluster(centred(jet), CA)
    primary = harder_branch(tree)
    column = jnp.where(primary, primary.sum() - jnp.cumsum(primary), len(primary))
    z = safe_divide(tree.pt_softer, tree.pt_harder + tree.pt_softer)
    delta_r, kt, z, mass = (
        per_slot(jnp.zeros_like(x).at[column].set(x, mode="drop"))
        for x in (tree.delta_r, tree.pt_softer * tree.delta_r, z, tree.mass)
    )
    return Declusterings(delta_r, kt, z, mass, primary.sum())
