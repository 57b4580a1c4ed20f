"""Angles, masses and sums of constituents, arranged to stay accurate in float32."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from jaxtag.jets import Jets


class Momenta(NamedTuple):
    """Four-momenta as transverse momentum, rapidity, azimuth and mass. ``pt == 0`` is padding."""

    pt: Float[Array, " *shape"]
    y: Float[Array, " *shape"]
    phi: Float[Array, " *shape"]
    mass: Float[Array, " *shape"]

    def only(self, keep: Bool[Array, " *shape"]) -> "Momenta":
        """The same momenta, with the others turned into padding."""
        return self._replace(pt=self.pt * keep, mass=self.mass * keep)


def safe_sqrt(x: Float[Array, " *shape"]) -> Float[Array, " *shape"]:
    """A square root whose value and gradient are 0 at and below 0."""
    return jnp.where(x <= 0, 0, jnp.sqrt(jnp.where(x <= 0, 1, x)))


def safe_divide(x: Float[Array, "..."], y: Float[Array, "..."]) -> Float[Array, "..."]:
    """``x / y``, with value and gradient 0 where ``y`` is 0."""
    return jnp.where(y == 0, 0, x / jnp.where(y == 0, 1, y))


def wrap(phi: Float[Array, " *shape"]) -> Float[Array, " *shape"]:
    """An angle in [−π, π]. Angles already there are returned exactly."""
    return phi - 2 * jnp.pi * jnp.round(phi / (2 * jnp.pi))


def delta_r2(a: Momenta, b: Momenta) -> Float[Array, "a b"]:
    """The squared distance in rapidity and azimuth between each of ``a`` and each of ``b``."""
    return (a.y[:, None] - b.y[None, :]) ** 2 + wrap(a.phi[:, None] - b.phi[None, :]) ** 2


def constituents(jet: Jets) -> Momenta:
    """One jet's constituents in the laboratory frame."""
    jet = jet.zero_padded()
    pt, eta, phi, mass = (jnp.asarray(x) for x in (jet.pt, jet.eta, jet.phi, jet.mass))
    y = jnp.arcsinh(safe_divide(pt, safe_sqrt(pt**2 + mass**2)) * jnp.sinh(eta))
    return Momenta(pt, jnp.where(mass == 0, eta, y), phi, mass)


def centred(particles: Momenta) -> Momenta:
    """Boost along the beam and rotate about it, to put the hardest particle at the origin."""
    pt, y, phi, mass = particles
    hardest = pt == pt.max(initial=0)
    y0, phi0 = (
        jax.lax.stop_gradient(jnp.where(hardest, x, -jnp.inf).max(initial=-jnp.inf))
        for x in (y, phi)
    )
    return Momenta(pt, jnp.where(pt == 0, 0, y - y0), jnp.where(pt == 0, 0, wrap(phi - phi0)), mass)


def combine(particles: Momenta, members: Bool[Array, "groups particles"]) -> Momenta:
    """The four-vector sum of each group of particles; zeros for an empty group.

    E² − p² would cancel. Instead, mT − pT of the sum is built from small positive terms: each
    particle's own mT − pT, and its spread about the sum's axis in rapidity and in azimuth.
    """
    pt, y, phi, mass = particles
    mt = safe_sqrt(pt**2 + mass**2)
    cos, sin, boost = jnp.cos(phi), jnp.sin(phi), jnp.exp(y)

    def add(terms: Float[Array, "#groups particles"]) -> Float[Array, " groups"]:
        return (members * terms).sum(axis=1)

    px, py, plus, minus = (add(x[None]) for x in (pt * cos, pt * sin, mt * boost, mt / boost))
    sum_pt = safe_sqrt(px**2 + py**2)
    sum_cos, sum_sin = jnp.where(sum_pt == 0, 1, safe_divide(px, sum_pt)), safe_divide(py, sum_pt)
    sum_boost = jnp.sqrt(jnp.where(minus == 0, 1, safe_divide(plus, minus)))

    excess = add(
        safe_divide(mass**2, mt + pt)[None]
        + (mt / boost)[None] * (boost[None] - sum_boost[:, None]) ** 2 / (2 * sum_boost[:, None])
        + pt[None] * ((cos[None] - sum_cos[:, None]) ** 2 + (sin[None] - sum_sin[:, None]) ** 2) / 2
    )
    sum_mass = safe_sqrt(excess * (2 * sum_pt + excess))
    return Momenta(sum_pt, jnp.log(sum_boost), jnp.arctan2(sum_sin, sum_cos), sum_mass)


def total(particles: Momenta) -> Momenta:
    """The four-vector sum of all the particles."""
    return Momenta(*(x[0] for x in combine(particles, jnp.ones((1, len(particles.pt)), bool))))
