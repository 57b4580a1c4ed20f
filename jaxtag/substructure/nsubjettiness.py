"""N-subjettiness (arXiv:1011.2268)."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag.clustering import History, exclusive_members
from jaxtag.kinematics import Momenta, combine, delta_r2, safe_divide, safe_sqrt


def nsubjettiness(particles: Momenta, kt_tree: History, n: int, *, r0: float) -> Float[Array, ""]:
    """τ_n with β = 1 about the exclusive kT axes; 0 for a jet of at most ``n`` particles."""
    axes = combine(particles, exclusive_members(kt_tree, n))
    nearest = safe_sqrt(delta_r2(axes, particles).min(axis=0))
    tau = safe_divide((particles.pt * nearest).sum(), r0 * particles.pt.sum())
    return jnp.where((particles.pt != 0).sum() > n, tau, 0)
