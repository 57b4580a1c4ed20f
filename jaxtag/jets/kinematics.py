"""Angles, masses and sums of constituents, arranged to stay accurate in float32."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxtag._utils.deposit import deposit
from jaxtag.jets.container import Column, Jets

SLOTS_PER_PASS = 2**15
POINTLIKE = 1e-15  # a jet whose second moments in η and φ are below this has no major axis
MINKOWSKI = (1, -1, -1, -1)


class Momenta(NamedTuple):
    """Four-momenta in the coordinates of a hadron collider. An entry with ``pt == 0`` is padding.

    Attributes:
        pt: The transverse momenta, in GeV.
        y: The rapidities.
        phi: The azimuths, in radians.
        mass: The masses, in GeV.
    """

    pt: Float[Array, " *shape"]
    y: Float[Array, " *shape"]
    phi: Float[Array, " *shape"]
    mass: Float[Array, " *shape"]

    def only(self, keep: Bool[Array, " *shape"]) -> "Momenta":
        """Return the same momenta, with those for which ``keep`` is false turned into padding."""
        return self._replace(pt=self.pt * keep, mass=self.mass * keep)

    def first(self, count: int) -> "Momenta":
        """Return the first ``count`` momenta, followed by padding if there are too few."""
        return Momenta(*(jnp.pad(x, (0, count))[:count] for x in self))


def safe_sqrt(x: Float[Array, " *shape"]) -> Float[Array, " *shape"]:
    """Return the square root of ``x``, with a value and gradient of 0 where ``x`` is 0 or negative."""
    return jnp.where(x <= 0, 0, jnp.sqrt(jnp.where(x <= 0, 1, x)))


def safe_power(x: Float[Array, " *shape"], power: float) -> Float[Array, " *shape"]:
    """Return ``x`` raised to the ``power``, with a value and gradient of 0 where ``x`` is 0 or negative."""
    return jnp.where(x <= 0, 0, jnp.where(x <= 0, 1, x) ** power)


def safe_divide(x: Float[Array, "..."], y: Float[Array, "..."]) -> Float[Array, "..."]:
    """Return ``x`` divided by ``y``, with a value and gradient of 0 where ``y`` is 0."""
    return jnp.where(y == 0, 0, x / jnp.where(y == 0, 1, y))


def wrap(phi: Float[Array, " *shape"]) -> Float[Array, " *shape"]:
    """Return the angle ``phi``, in radians, moved into [−π, π]. An angle that is already there is unchanged."""
    return phi - 2 * jnp.pi * jnp.round(phi / (2 * jnp.pi))


def minkowski(a: Float[Array, "... 4"], b: Float[Array, "... 4"]) -> Float[Array, "..."]:
    """Return the Lorentz-invariant product of the four-vectors ``a`` and ``b``, which are (E, px, py, pz)."""
    terms = a * b
    return terms[..., 0] - terms[..., 1] - terms[..., 2] - terms[..., 3]


def delta_r2(a: Momenta, b: Momenta) -> Float[Array, "a b"]:
    """Return ΔR² in rapidity and azimuth between each of the momenta ``a`` (rows) and each of ``b`` (columns)."""
    return (a.y[:, None] - b.y[None, :]) ** 2 + wrap(a.phi[:, None] - b.phi[None, :]) ** 2


def constituents(jet: Jets) -> Momenta:
    """Return the four-momenta of one ``jet``'s constituents in the laboratory frame, with rapidity in place of η."""
    jet = jet.zero_padded()
    pt, eta, phi, mass = (jnp.asarray(x) for x in (jet.pt, jet.eta, jet.phi, jet.mass))
    y = jnp.arcsinh(safe_divide(pt, safe_sqrt(pt**2 + mass**2)) * jnp.sinh(eta))
    return Momenta(pt, jnp.where(mass == 0, eta, y), phi, mass)


def centred(jet: Jets) -> Momenta:
    """Boost one jet along the beam, and turn it about the beam, so that its hardest constituent is at y = φ = 0.

    Small angles are then small numbers, which float32 holds most accurately. `to_laboratory` is the inverse.

    Args:
        jet: One jet.

    Returns:
        The four-momenta of its constituents in that frame, with zeros for padding.
    """
    particles = constituents(jet)
    (pt, y, phi, mass), (y0, phi0) = particles, _origin(particles)
    return Momenta(pt, jnp.where(pt == 0, 0, y - y0), jnp.where(pt == 0, 0, wrap(phi - phi0)), mass)


def to_laboratory(momenta: Momenta, jet: Jets) -> Momenta:
    """Move momenta from a jet's `centred` frame back to the laboratory frame.

    Args:
        momenta: Any momenta in that frame, such as those of subjets.
        jet: The jet that defines the frame.

    Returns:
        The momenta in the laboratory, with φ in [−π, π].
    """
    (pt, y, phi, mass), (y0, phi0) = momenta, _origin(constituents(jet))
    return Momenta(pt, jnp.where(pt == 0, 0, y + y0), jnp.where(pt == 0, 0, wrap(phi + phi0)), mass)


def _origin(particles: Momenta) -> list[Float[Array, ""]]:
    pt, y, phi, _ = jax.lax.stop_gradient(particles)
    return [jnp.where(pt == pt.max(), x, -jnp.inf).max() for x in (y, phi)]


def jet_axis(jet: Jets) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """Return the η and φ of the sum of one ``jet``'s three-momenta, or zeros for an empty jet."""
    jet = jet.zero_padded()
    px, py, pz = (
        (jet.pt * part).sum() for part in (jnp.cos(jet.phi), jnp.sin(jet.phi), jnp.sinh(jet.eta))
    )
    pt = safe_sqrt(px**2 + py**2)
    return jnp.arcsinh(safe_divide(pz, pt)), jnp.arctan2(py, jnp.where(pt == 0, 1, px))


def offsets_from_axis(
    jet: Jets,
) -> tuple[Float[Array, " constituents"], Float[Array, " constituents"]]:
    """Return the Δη and Δφ of one ``jet``'s constituents from its `jet_axis`, with zeros for padding."""
    jet, (eta, phi) = jet.zero_padded(), jet_axis(jet)
    return jnp.where(jet.pt == 0, 0, jet.eta - eta), jnp.where(
        jet.pt == 0, 0, wrap(jnp.subtract(jet.phi, phi))
    )


def host_pt(jets: Jets) -> Float[np.ndarray, " jets"]:
    """Return the pT in GeV of the summed momentum of each of the ``jets``. It uses NumPy, so nothing is compiled."""
    return np.hypot(*_host_sums(jets, jets.phi, np.cos, np.sin))


def host_axes(jets: Jets) -> Float[np.ndarray, "3 jets"]:
    """Compute the pT and direction of each jet's summed momentum in NumPy, so that nothing is compiled.

    Args:
        jets: A batch of jets.

    Returns:
        An array of shape (3, jets), whose rows are the pT in GeV, η and φ. Empty jets get zeros.
    """
    px, py, pz = *_host_sums(jets, jets.phi, np.cos, np.sin), *_host_sums(jets, jets.eta, np.sinh)
    pt = np.hypot(px, py)
    return np.array([pt, np.arcsinh(pz / np.where(pt == 0, np.inf, pt)), np.arctan2(py, px)])


def _host_sums(jets: Jets, angle: Column, *parts: np.ufunc) -> Float[np.ndarray, "parts jets"]:
    """Sum pT × part(angle) over each jet's constituents, for each function in ``parts``.

    It takes a few jets at a time, so that the temporary arrays stay in the processor's cache.
    """
    pt, angle = np.asarray(jets.pt), np.asarray(angle)
    sums, step = np.zeros((len(parts), len(pt))), max(SLOTS_PER_PASS // max(pt.shape[1], 1), 1)
    for rows in (slice(start, start + step) for start in range(0, len(pt), step)):
        known = np.where(pt[rows] != 0, angle[rows], 0)
        sums[:, rows] = [np.einsum("jc,jc->j", pt[rows], part(known)) for part in parts]
    return sums


def host_distances(
    jets: Jets, eta: Float[np.ndarray, " jets"], phi: Float[np.ndarray, " jets"]
) -> Float[np.ndarray, "jets constituents"]:
    """Compute each constituent's ΔR, in η and φ, from a direction that is given for its jet. It uses NumPy.

    Args:
        jets: A batch of jets.
        eta: The pseudorapidity of each jet's direction.
        phi: Its azimuth, in radians.

    Returns:
        The distances, of shape (jets, constituents), with NaN for padding.
    """
    own_eta, own_phi = (np.where(np.asarray(jets.pt) != 0, x, np.nan) for x in (jets.eta, jets.phi))
    turn = own_phi - phi[:, None]
    return np.hypot(own_eta - eta[:, None], turn - 2 * np.pi * np.rint(turn / (2 * np.pi)))


def principal_offsets(
    pt: Float[Array, " constituents"],
    eta: Float[Array, " constituents"],
    phi: Float[Array, " constituents"],
) -> tuple[Float[Array, " constituents"], Float[Array, " constituents"]]:
    """Compute the positions of one jet's constituents along and across the major axis of its pT distribution.

    The positions are measured from the pT-weighted centroid. Each direction is flipped to make its third moment
    positive, so turning or mirroring the jet in the (η, φ) plane changes nothing.

    Args:
        pt: The constituents' transverse momenta, with 0 for padding.
        eta: Their η, relative to any point.
        phi: Their φ, which must not wrap around within the jet. `offsets_from_axis` gives suitable values.

    Returns:
        The offsets along the major axis, and those across it. They are not set to 0 for padding.
    """
    share = safe_divide(pt, pt.sum())
    eta, phi = (x - (share * x).sum() for x in (eta, phi))
    sine, cosine = (share * 2 * eta * phi).sum(), (share * (eta**2 - phi**2)).sum()
    is_point = jnp.abs(sine) + jnp.abs(cosine) < POINTLIKE  # it has no axis, and no gradient of one
    angle = jnp.arctan2(jnp.where(is_point, 0, sine), jnp.where(is_point, 1, cosine)) / 2
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    along, across = (
        jnp.where((share * x**3).sum() < 0, -x, x)
        for x in (cos * eta + sin * phi, cos * phi - sin * eta)
    )
    return along, across


def combine(particles: Momenta, members: Bool[Array, "groups particles"]) -> Momenta:
    """Add up the four-vectors in each of a few groups of particles.

    Args:
        particles: The momenta of one jet's particles.
        members: Whether each particle belongs to each group, of shape (groups, particles). Groups may overlap.

    Returns:
        The summed momentum of each group, or zeros for an empty group.
    """
    return _combine(particles, lambda terms: (members * terms).sum(axis=1), lambda x: x[:, None])


def combine_by_label(particles: Momenta, label: Int[Array, " particles"], groups: int) -> Momenta:
    """Add up the four-vectors of particles that have the same label. For many groups it is cheaper than `combine`.

    Args:
        particles: The momenta of one jet's particles.
        label: The number of each particle's group, from 0 to ``groups - 1``. With any other label it is in no group.
        groups: How many groups there are.

    Returns:
        The summed momentum of each group, or zeros for an empty group.
    """
    return _combine(
        particles,
        lambda terms: deposit(label, terms.T, groups)[:, 0],
        lambda x: x.take(label, mode="clip")[None],
    )


def total(particles: Momenta) -> Momenta:
    """Return the four-vector sum of all the ``particles``."""
    return Momenta(*(x[0] for x in combine(particles, jnp.ones((1, particles.pt.shape[0]), bool))))


def add_two(one: Momenta, other: Momenta) -> Momenta:
    """Return the four-vector sum of ``one`` momentum and the ``other``."""
    pair = Momenta(*map(jnp.stack, zip(one, other, strict=True)))
    added = _combine(pair, lambda terms: terms[:, 0] + terms[:, 1], lambda x: x[:, None])
    return Momenta(*(x[0] for x in added))


def _combine(
    particles: Momenta, add: Callable[[Array], Array], share: Callable[[Array], Array]
) -> Momenta:
    """Add up four-vectors by group, with a mass that stays accurate in float32.

    ``add`` sums a term of each particle over each group, and ``share`` hands a value of each group back to its
    particles.

    The mass does not come from E² − p², in which two large numbers would cancel. Instead, mT − pT of the sum is
    built from small positive terms: each particle's own mT − pT, and its spread about the sum's axis in
    rapidity and in azimuth.
    """
    pt, y, phi, mass = (x[None] for x in particles)
    mt = safe_sqrt(pt**2 + mass**2)
    cos, sin, boost = jnp.cos(phi), jnp.sin(phi), jnp.exp(y)

    px, py, plus, minus = map(add, (pt * cos, pt * sin, mt * boost, mt / boost))
    sum_pt = safe_sqrt(px**2 + py**2)
    sum_cos, sum_sin = jnp.where(sum_pt == 0, 1, safe_divide(px, sum_pt)), safe_divide(py, sum_pt)
    sum_boost = jnp.sqrt(jnp.where(minus == 0, 1, safe_divide(plus, minus)))

    excess = add(
        safe_divide(mass**2, mt + pt)
        + mt / boost * (boost - share(sum_boost)) ** 2 / (2 * share(sum_boost))
        + pt * ((cos - share(sum_cos)) ** 2 + (sin - share(sum_sin)) ** 2) / 2
    )
    sum_mass = safe_sqrt(excess * (2 * sum_pt + excess))
    return Momenta(sum_pt, jnp.log(sum_boost), jnp.arctan2(sum_sin, sum_cos), sum_mass)
