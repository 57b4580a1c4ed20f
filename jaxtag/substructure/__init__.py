"""Substructure observables: a function for each, and `features` for a table of many by name."""

from jaxtag.substructure.correlators import Correlators, energy_correlators
from jaxtag.substructure.grooming import Groomed, SoftDropped, filter_subjets, mmdt, soft_drop, trim
from jaxtag.substructure.heptoptagger import TopCandidate, heptoptagger
from jaxtag.substructure.lund import Declusterings, lund_declusterings
from jaxtag.substructure.nsubjettiness import nsubjettiness
from jaxtag.substructure.shapes import Shapes, jet_shapes
from jaxtag.substructure.table import features

__all__ = [
    "Correlators",
    "Declusterings",
    "Groomed",
    "Shapes",
    "SoftDropped",
    "TopCandidate",
    "energy_correlators",
    "features",
    "filter_subjets",
    "heptoptagger",
    "jet_shapes",
    "lund_declusterings",
    "mmdt",
    "nsubjettiness",
    "soft_drop",
    "trim",
]
