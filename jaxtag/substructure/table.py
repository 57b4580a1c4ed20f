"""Observables by name, sharing the clusterings between them."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxtag._ops.merge_history import History
from jaxtag._utils.errors import users_code
from jaxtag.clustering.history import CA, KT, cluster
from jaxtag.jets import Jets
from jaxtag.jets.batching import map_jets, require
from jaxtag.jets.kinematics import Momenta, centred, jet_axis, safe_divide, total
from jaxtag.jets.nested import for_each_jet
from jaxtag.substructure.correlators import Correlators, correlators
from jaxtag.substructure.grooming import soft_drop_prongs, splitting
from jaxtag.substructure.heptoptagger.optimal_r import TopCandidate, tag_top
from jaxtag.substructure.nsubjettiness import tau
from jaxtag.substructure.shapes import Shapes, shapes

DEEPTOP_SOFT_DROP = {"z_cut": 0.2, "beta": 1.0}

Observable = str | Callable[[Jets], Array]


class _Jet:
    """One jet's intermediate results, each traced at most once."""

    def __init__(self, jet: Jets, particles: Momenta, radius: float) -> None:
        self.jet, self.particles, self.radius = jet, particles, radius

    @cached_property
    def total(self) -> Momenta:
        return total(self.particles)

    @cached_property
    def ca_tree(self) -> History:
        return cluster(self.particles, CA)

    @cached_property
    def ca_tree_at_radius(self) -> History:
        return cluster(self.particles, CA, self.radius)

    @cached_property
    def kt_tree(self) -> History:
        return cluster(self.particles, KT)

    @cached_property
    def groomed(self) -> "_Jet":
        return self.soft_drop(**DEEPTOP_SOFT_DROP)

    @cached_property
    def splitting(self) -> tuple[Array, Array]:
        return splitting(self.particles, soft_drop_prongs(self.ca_tree, **DEEPTOP_SOFT_DROP))

    @cached_property
    def correlators(self) -> Correlators:
        return correlators(self.particles)

    @cached_property
    def shapes(self) -> Shapes:
        return shapes(self.jet)

    @cached_property
    def htt(self) -> TopCandidate:
        return tag_top(self.particles, self.ca_tree_at_radius, self.radius, "default")

    @cached_property
    def htt_open(self) -> TopCandidate:
        return tag_top(self.particles, self.ca_tree_at_radius, self.radius, "open")

    def soft_drop(self, **settings: float) -> "_Jet":
        kept = soft_drop_prongs(self.ca_tree, **settings).any(axis=0)
        return _Jet(self.jet, self.particles.only(kept), self.radius)

    def tau(self, n: int) -> Array:
        return tau(self.particles, self.kt_tree, n, self.radius)


FEATURES: dict[str, Callable[[_Jet], Array]] = {
    "pt": attrgetter("total.pt"),
    "m": attrgetter("total.mass"),
    "pt_sd": attrgetter("groomed.total.pt"),
    "m_sd": attrgetter("groomed.total.mass"),
    "n_sd": lambda jet: (jet.groomed.particles.pt != 0).sum(),
    "z_g": lambda jet: jet.splitting[0],
    "r_g": lambda jet: jet.splitting[1],
    "m_sd_r0": lambda jet: jet.soft_drop(**DEEPTOP_SOFT_DROP, r0=jet.radius).total.mass,
    "m_mmdt": lambda jet: jet.soft_drop(z_cut=0.1, beta=0.0).total.mass,
    **{name: attrgetter(f"correlators.{name}") for name in Correlators._fields},
    **{name: attrgetter(f"shapes.{name}") for name in Shapes._fields},
    **{
        f"{part}_{name}": attrgetter(f"{part}.{name}")
        for part in ("htt", "htt_open")
        for name in TopCandidate._fields
    },
    "htt_open_r_opt_diff": lambda jet: jet.htt_open.r_opt - jet.htt_open.r_opt_calc,
    "eta": lambda jet: jet_axis(jet.jet)[0],
}
SUBJETTINESS = re.compile(r"tau(_?)([1-9]\d?)(_sd)?")
NEED_PID = ("n_charged", "n_neutral")


def default_features(jets: Jets) -> list[str]:
    """All that the jets allow, up to τ4, except η and the energy correlators, whose cost is cubic."""
    left_out = ("eta", *Correlators._fields) + (NEED_PID if jets.pid is None else ())
    taus = [f"tau{n}{groomed}" for groomed in ("", "_sd") for n in range(1, 5)]
    return [name for name in FEATURES if name not in left_out] + taus


def name_of(observable: Observable) -> str:
    return observable if isinstance(observable, str) else getattr(observable, "__name__", "own")


def features(jets: Any, names: Sequence[Observable], *, radius: float) -> dict[str, Any]:
    """Compute a table of observables, which share their clusterings.

    Args:
        jets: `Jets`, in a batch or alone; or an awkward array of jets × constituents, or of
            events × jets × constituents.
        names: The observables: built-in names such as ``"m_sd"`` and ``"tau32"``, or your own JAX
            functions from one jet to one number, as for `jaxtag.map_jets`.
        radius: The jets' own R.

    Returns:
        An array with one value for each jet, under each name or function's name. Events get an
        awkward array with a list for each.

    Example:
        >>> features(jets, ["m_sd", "tau3"], radius=1.5)["m_sd"]
    """
    if not isinstance(jets, Jets):
        return for_each_jet(partial(features, names=names, radius=radius), jets)
    names = (names,) if isinstance(names, str) else tuple(names)
    labels = [name_of(x) for x in dict.fromkeys(names)]
    require(len(set(labels)) == len(labels), f"the observables need different names, not {labels}")
    require(0 < radius < 10, f"the jet radius must be between 0 and 10, not {radius}")
    table = map_jets(_features, jets, names=names, radius=radius)
    return {name: table[name] for name in labels}


def is_feature(name: str) -> bool:
    return name in FEATURES or bool(SUBJETTINESS.fullmatch(name))


def is_ratio(digits: str) -> bool:
    """Whether these digits after ``tau`` name a ratio, as 21 names τ2/τ1. ``tau_21`` is 21-subjettiness."""
    return len(digits) == 2 and digits[0] > digits[1] > "0"


def _own(observable: Callable[[Jets], Array], jet: _Jet) -> Array:
    with users_code(f"the observable {name_of(observable)}"):
        value = jnp.asarray(observable(jet.jet))
    require(
        value.shape == (),
        f"{name_of(observable)} must give one number for a jet, not an array of shape {value.shape}",
    )
    return value


def _look_up(name: Observable) -> Callable[[_Jet], Array]:
    if not isinstance(name, str):
        return partial(_own, name)
    if match := SUBJETTINESS.fullmatch(name):
        part = attrgetter("groomed") if match[3] else lambda jet: jet
        if not match[1] and is_ratio(match[2]):
            above, below = map(int, match[2])
            return lambda jet: safe_divide(part(jet).tau(above), part(jet).tau(below))
        return lambda jet: part(jet).tau(int(match[2]))
    require(
        name in FEATURES,
        f"unknown feature {name!r}: choose from {', '.join(FEATURES)}, tauN, tauN_sd, and ratios such as tau32",
    )
    return FEATURES[name]


def _features(jet: Jets, *, names: tuple[Observable, ...], radius: float) -> dict[str, Array]:
    observables = {name_of(name): _look_up(name) for name in names}
    for name in names:
        require(
            name not in NEED_PID or jet.pid is not None,
            f"{name} needs particle types, but these jets have no pid",
        )
    shared = _Jet(jet, centred(jet), radius)
    return {name: observable(shared) for name, observable in observables.items()}
