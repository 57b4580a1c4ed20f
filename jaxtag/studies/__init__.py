"""Analyses of any taggers and jets. Each has a function for its numbers, and one for a report's section."""

from jaxtag.studies import cutoff
from jaxtag.studies.activations import (
    activations_section,
    layer_outputs,
    mean_activation_difference,
)
from jaxtag.studies.cutoff import cutoff_section
from jaxtag.studies.energy_scale import energy_scale_section, scale_energy
from jaxtag.studies.image_mass import image_mass_section
from jaxtag.studies.learned import extremes, learned_section
from jaxtag.studies.pearson import pearson_section, pixel_correlation
from jaxtag.studies.response import performance_under
from jaxtag.studies.scan import architectures, scan_section
from jaxtag.studies.signals import efficiencies, signals_section
from jaxtag.studies.training_size import training_size_section

__all__ = [
    "activations_section",
    "architectures",
    "cutoff",
    "cutoff_section",
    "efficiencies",
    "energy_scale_section",
    "extremes",
    "image_mass_section",
    "layer_outputs",
    "learned_section",
    "mean_activation_difference",
    "pearson_section",
    "performance_under",
    "pixel_correlation",
    "scale_energy",
    "scan_section",
    "signals_section",
    "training_size_section",
]
