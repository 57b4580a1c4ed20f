"""What a tagger makes of jets before its model sees them."""

from jaxtag.inputs import features
from jaxtag.inputs.base import Inputs
from jaxtag.inputs.features import FeatureInputs
from jaxtag.inputs.images import ImageInputs
from jaxtag.inputs.particles import ParticleImageInputs, SequenceInputs

__all__ = [
    "FeatureInputs",
    "ImageInputs",
    "Inputs",
    "ParticleImageInputs",
    "SequenceInputs",
    "features",
]
