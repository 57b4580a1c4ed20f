"""Observables by name, sharing the clusterings between them."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from jax import Array

from jaxtag.batching import map_jets
from jaxtag.clustering import History, cluster
from jaxtag.errors import JaxtagError
from jaxtag.jets import Jets
from jaxtag.kinematics import Momenta, centred, constituents, total
from jaxtag.substructure.grooming import soft_drop
from jaxtag.substructure.nsubjettiness import nsubjettiness


class _Jet:
    """One jet's intermediate results, each traced at most once."""

    def __init__(self, particles: Momenta, radius: float) -> None:
        self.particles, self.radius = particles, radius

    @cached_property
    def total(self) -> Momenta:
        return total(self.particles)

    @cached_property
    def ca_tree(self) -> History:
        return cluster(self.particles, "ca")

    @cached_property
    def kt_tree(self) -> History:
        return cluster(self.particles, "kt")

    @cached_property
    def groomed(self) -> "_Jet":
        return self.soft_drop(z_cut=0.2, beta=1.0)

    def soft_drop(self, **settings: float) -> "_Jet":
        return _Jet(self.particles.only(soft_drop(self.ca_tree, **settings)), self.radius)

    def tau(self, n: int) -> Array:
        return nsubjettiness(self.particles, self.kt_tree, n, r0=self.radius)


FEATURES: dict[str, Callable[[_Jet], Array]] = {
    "pt": lambda jet: jet.total.pt,
    "m": lambda jet: jet.total.mass,
    "pt_sd": lambda jet: jet.groomed.total.pt,
    "m_sd": lambda jet: jet.groomed.total.mass,
    "n_sd": lambda jet: (jet.groomed.particles.pt != 0).sum(),
    "m_sd_r0": lambda jet: jet.soft_drop(z_cut=0.2, beta=1.0, r0=jet.radius).total.mass,
    "m_mmdt": lambda jet: jet.soft_drop(z_cut=0.1, beta=0.0).total.mass,
}


def features(jets: Jets, names: Sequence[str], *, radius: float) -> dict[str, Any]:
    """One array per name, with one value per jet. ``radius`` is the jets' own R.

    >>> features(jets, ["m_sd", "tau3"], radius=1.5)["m_sd"]
    """
    names = (names,) if isinstance(names, str) else tuple(names)
    for name in names:
        _look_up(name)
    if not 0 < radius < 10:
        raise JaxtagError(f"the jet radius must be between 0 and 10, not {radius}")
    table = map_jets(_features, jets, names=names, radius=float(radius))
    return {name: table[name] for name in names}


def _look_up(name: str) -> Callable[[_Jet], Array]:
    if tau := re.fullmatch(r"tau([1-9]\d?)(_sd)?", name):
        return lambda jet: (jet.groomed if tau[2] else jet).tau(int(tau[1]))
    if name not in FEATURES:
        raise JaxtagError(
            f"unknown feature {name!r}: choose from {', '.join(FEATURES)}, tauN, tauN_sd"
        )
    return FEATURES[name]


def _features(jet: Jets, *, names: tuple[str, ...], radius: float) -> dict[str, Array]:
    shared = _Jet(centred(constituents(jet)), radius)
    return {name: _look_up(name)(shared) for name in names}
