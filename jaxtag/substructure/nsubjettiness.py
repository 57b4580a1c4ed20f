"""N-subjettiness (arXiv:1011.2268), with exclusive-kT or minimised axes (arXiv:1108.2701)."""

from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag._ops.gradients import with_gradient_of
from jaxtag._ops.merge_history import History
from jaxtag.clustering.history import KT, cluster
from jaxtag.clustering.subjets import exclusive_members, require_count
from jaxtag.jets import Jets
from jaxtag.jets.batching import map_jets, require
from jaxtag.jets.kinematics import (
    Momenta,
    centred,
    combine,
    delta_r2,
    safe_divide,
    safe_power,
    safe_sqrt,
    wrap,
)

Axes = Literal["kt", "one_pass_kt"]
ACCURACY, MOST_PASSES = 1e-4, 1000  # as in FastJet's OnePass_KT_Axes


def nsubjettiness(
    jets: Jets, n: int, *, radius: float, beta: float = 1.0, axes: Axes = "kt"
) -> Float[Array, " *jets"]:
    """Compute the N-subjettiness of each jet (arXiv:1011.2268).

    It is τ_n = Σ pT min ΔR^β / (radius^β Σ pT), where the sums run over the constituents and the minimum over
    the n axes.

    Args:
        jets: A batch of jets, or one.
        n: The number of axes, from 1 to 100.
        radius: The radius in the normalisation, usually the jets' own R.
        beta: The angular exponent β, which must be positive.
        axes: "kt" takes the n exclusive kT subjets as the axes. "one_pass_kt" then moves them to the nearest
            minimum of τ_n (arXiv:1108.2701).

    Returns:
        τ_n for each jet. It is 0 for a jet of at most ``n`` constituents.

    Example:
        >>> tau3 = nsubjettiness(jets, 3, radius=1.5)
    """
    require_count(n, "n")
    require((radius > 0) & (beta > 0), f"radius and beta must be positive, not {radius} and {beta}")
    require(axes in ("kt", "one_pass_kt"), f"unknown axes {axes!r}: choose 'kt' or 'one_pass_kt'")
    return map_jets(_nsubjettiness, jets, {"radius": radius, "beta": beta}, n=n, axes=axes)


def _nsubjettiness(
    jet: Jets, *, n: int, radius: float, beta: float, axes: Axes
) -> Float[Array, ""]:
    particles = centred(jet)
    return tau(particles, cluster(particles, KT), n, radius, beta, axes)


def tau(
    particles: Momenta,
    kt_tree: History,
    n: int,
    radius: float,
    beta: float = 1.0,
    axes: Axes = "kt",
) -> Float[Array, ""]:
    """One jet's τ_n, from its kT tree of unbounded radius."""
    members = exclusive_members(kt_tree, n)
    found = combine(particles, members)
    if axes == "one_pass_kt":
        found = _minimise(particles, found, beta)
        members = _nearest(found, particles)
    # A particle that is an axis by itself lies on it exactly: small β would magnify any rounding.
    alone = members & (members.sum(axis=1, keepdims=True) == 1)
    distance = safe_sqrt(jnp.where(alone, 0, delta_r2(found, particles)).min(axis=0))
    value = safe_divide(
        (particles.pt * safe_power(distance / radius, beta)).sum(), particles.pt.sum()
    )
    return jnp.where((particles.pt != 0).sum() > n, value, 0)


def _nearest(axes: Momenta, particles: Momenta) -> Array:
    axis = delta_r2(axes, particles).argmin(axis=0)
    return (axis[None, :] == jnp.arange(len(axes.pt))[:, None]) & (particles.pt != 0)[None, :]


def _minimise(particles: Momenta, seeds: Momenta, beta: float) -> Momenta:
    """Move each axis to the weighted mean of its nearest particles, until the axes settle."""
    seeds = jax.lax.stop_gradient(seeds)

    def move(place: Float[Array, "2 n"], particles: Momenta, beta: float) -> Float[Array, "2 n"]:
        axes = seeds._replace(y=place[0], phi=place[1])
        weight = (delta_r2(axes, particles) + ACCURACY**2) ** (beta / 2 - 1)
        weight *= _nearest(axes, particles) * particles.pt[None, :]
        offsets = (
            particles.y[None, :] - axes.y[:, None],
            wrap(particles.phi[None, :] - axes.phi[:, None]),
        )
        return jnp.stack(
            [safe_divide((weight * x).sum(axis=1), weight.sum(axis=1)) for x in offsets]
        )

    fixed = jax.lax.stop_gradient((particles, beta))

    def one_pass(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        step = move(state[0], *fixed)
        return state[0] + step, jnp.hypot(*step).mean(), state[2] + 1

    start = jnp.stack([seeds.y, seeds.phi]), 0 * seeds.y[0] + jnp.inf, jnp.int32(0)
    place, _, _ = jax.lax.while_loop(
        lambda state: (state[1] > ACCURACY) & (state[2] < MOST_PASSES), one_pass, start
    )

    # The gradient comes from implicit differentiation. Once the axes have settled, a further move is
    # zero, and that condition determines how they follow a change of the particles.
    stiffness = -jax.jacfwd(move)(place, *fixed).reshape(place.size, place.size)
    stiffness += ACCURACY * jnp.eye(place.size, dtype=place.dtype)  # for an axis free to slide
    response = jnp.linalg.solve(stiffness, move(place, particles, beta).ravel())
    y, phi = with_gradient_of(lambda x: x.reshape(2, -1), place, response)
    return seeds._replace(y=y, phi=phi)
