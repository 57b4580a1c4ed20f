"""Charges and the five types of particle flow, from PDG ids."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Int

TYPES = ("charged hadron", "neutral hadron", "electron", "muon", "photon")
CHARGED_HADRON, NEUTRAL_HADRON, ELECTRON, MUON, PHOTON = range(len(TYPES))
KNOWN_SPECIES = {
    "electron": 11,
    "muon": 13,
    "photon": 22,
    "charged pion": 211,
    "charged kaon": 321,
    "K0L": 130,
    "K0S": 310,
    "proton": 2212,
    "neutron": 2112,
    "antineutron": -2112,
    "Lambda": 3122,
}
SPECIES = ("other charged", "other neutral", *KNOWN_SPECIES)
# An id that the PDG leaves free, signed as the charge. An unknown neutral is 0.
UNKNOWN_CHARGED = 99
# CMS gives the ids of d and u, which no detector sees, to its forward calorimeter's neutral deposits.
FORWARD_HADRONIC, FORWARD_ELECTROMAGNETIC = 1, 2

Ids = Int[Array | np.ndarray, " *shape"]


def charge_sign(pid: Ids) -> Int[Array, " *shape"]:
    """−1, 0 or 1, from an id's digits: a hadron's are its quarks, of which the even ones are up-type."""
    xp: Any = np if isinstance(pid, np.ndarray) else jnp

    def thirds(quark: Array) -> Array:
        return xp.where(quark == 0, 0, xp.where(quark % 2 == 0, 2, -1))

    code = xp.abs(pid)
    first, second, third = (thirds(code // place % 10) for place in (1000, 100, 10))
    # A meson's heavier quark is the antiquark if it is down-type.
    hadron = xp.where(first != 0, first + second + third, (second - third) * xp.sign(second))
    lepton = (code == 11) | (code == 13) | (code == 15)
    is_forward = (pid == FORWARD_HADRONIC) | (pid == FORWARD_ELECTROMAGNETIC)
    elementary = xp.where(
        code <= 6,
        thirds(code) * ~is_forward,
        1 * ((code == 24) | (code == UNKNOWN_CHARGED)) - lepton,
    )
    protons = code // 10_000 % 1000
    return xp.sign(pid) * xp.sign(
        xp.where(code < 100, elementary, xp.where(code >= 10**9, protons, hadron))
    )


def particle_type(pid: Ids) -> Int[Array, " *shape"]:
    """An index into `TYPES`. Anything but an electron, muon or photon counts as a hadron."""
    code, hadron = jnp.abs(pid), jnp.where(charge_sign(pid) == 0, NEUTRAL_HADRON, CHARGED_HADRON)
    is_photon = (code == 22) | (pid == FORWARD_ELECTROMAGNETIC)
    return jnp.select([code == 11, code == 13, is_photon], [ELECTRON, MUON, PHOTON], hadron)


def particle_species(pid: Ids) -> Int[Array, " *shape"]:
    """An index into `SPECIES`. The charge tells most antiparticles apart."""
    code = jnp.where(pid == FORWARD_ELECTROMAGNETIC, 22, jnp.where(pid == -2112, pid, jnp.abs(pid)))
    other = jnp.where(charge_sign(pid) == 0, NEUTRAL_HADRON, CHARGED_HADRON)
    for index, known in enumerate(KNOWN_SPECIES.values(), start=2):
        other = jnp.where(code == known, index, other)
    return other
