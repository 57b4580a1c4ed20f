"""Charges and the five types of particle flow, from PDG ids."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Int

TYPES = ("charged hadron", "neutral hadron", "electron", "muon", "photon")
CHARGED_HADRON, NEUTRAL_HADRON, ELECTRON, MUON, PHOTON = range(len(TYPES))
UNKNOWN_CHARGED = (
    99  # an id that the PDG leaves free, signed as the charge. An unknown neutral is 0
)


def charge_sign(pid: Int[Array, " *shape"]) -> Int[Array, " *shape"]:
    """−1, 0 or 1, from an id's digits: a hadron's are its quarks, of which the even ones are up-type."""

    def thirds(quark: Array) -> Array:
        return jnp.where(quark == 0, 0, jnp.where(quark % 2 == 0, 2, -1))

    code = jnp.abs(pid)
    first, second, third = (thirds(code // place % 10) for place in (1000, 100, 10))
    # A meson's heavier quark is the antiquark if it is down-type.
    hadron = jnp.where(first != 0, first + second + third, (second - third) * jnp.sign(second))
    lepton = (code == 11) | (code == 13) | (code == 15)
    elementary = jnp.where(
        code <= 6, thirds(code), 1 * ((code == 24) | (code == UNKNOWN_CHARGED)) - lepton
    )
    protons = code // 10_000 % 1000
    return jnp.sign(pid) * jnp.sign(
        jnp.where(code < 100, elementary, jnp.where(code >= 10**9, protons, hadron))
    )


def particle_type(pid: Int[Array, " *shape"]) -> Int[Array, " *shape"]:
    """An index into `TYPES`. Anything but an electron, muon or photon counts as a hadron."""
    code, hadron = jnp.abs(pid), jnp.where(charge_sign(pid) == 0, NEUTRAL_HADRON, CHARGED_HADRON)
    return jnp.select([code == 11, code == 13, code == 22], [ELECTRON, MUON, PHOTON], hadron)
