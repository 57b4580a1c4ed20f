"""SoftDrop (arXiv:1402.2657)."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool

from jaxtag.clustering import History


def soft_drop(
    tree: History, *, z_cut: float, beta: float, r0: float = 1.0
) -> Bool[Array, " particles"]:
    """The particles that survive, from the jet's C/A tree of unbounded radius."""
    # The harder half ranks first, so the steps along the harder branch are those that start at 0.
    on_branch = (tree.start == 0) & (tree.split > 0)
    threshold = z_cut * (tree.delta_r / r0) ** beta * (tree.pt_harder + tree.pt_softer)
    kept = jnp.where(on_branch & (tree.pt_softer > threshold), tree.stop, 1).max()
    return (tree.rank >= 0) & (tree.rank < kept)
