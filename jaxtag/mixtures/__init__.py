"""Weak supervision: learning from two mixtures, labelled 1 for the signal-enriched one and 0 for the other."""

from jaxtag.mixtures.excess import Excess, excesses
from jaxtag.mixtures.fitting import (
    IndistinguishableError,
    fit_folds_on_mixtures,
    fit_on_mixtures,
    fit_seeds_on_mixtures,
)
from jaxtag.mixtures.roc import MixtureRoc, require_distinct_fractions
from jaxtag.mixtures.topics import Topics
from jaxtag.taggers.balancing.balance import Balance
from jaxtag.taggers.balancing.difference import Difference, jet_kinematics, kinematic_difference

__all__ = [
    "Balance",
    "Difference",
    "Excess",
    "IndistinguishableError",
    "MixtureRoc",
    "Topics",
    "excesses",
    "fit_folds_on_mixtures",
    "fit_on_mixtures",
    "fit_seeds_on_mixtures",
    "jet_kinematics",
    "kinematic_difference",
    "require_distinct_fractions",
]
