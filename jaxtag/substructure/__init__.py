"""Substructure observables: kernels for one jet, and `features` for a table of many."""

from jaxtag.substructure.grooming import soft_drop
from jaxtag.substructure.nsubjettiness import nsubjettiness
from jaxtag.substructure.table import features

__all__ = ["features", "nsubjettiness", "soft_drop"]
