"""What a tagger makes of jets before its model sees them."""

from jaxtag.inputs import features
from jaxtag.inputs.base import Inputs
from jaxtag.inputs.columns import ColumnInputs
from jaxtag.inputs.features import FeatureInputs
from jaxtag.inputs.images import ImageInputs
from jaxtag.inputs.momenta import MomentumInputs
from jaxtag.inputs.particle_images import AlignedImageInputs, ParticleImageInputs
from jaxtag.inputs.particles import FromParticles
from jaxtag.inputs.sequences import SequenceInputs
from jaxtag.inputs.sets import SetInputs

__all__ = [
    "AlignedImageInputs",
    "ColumnInputs",
    "FeatureInputs",
    "FromParticles",
    "ImageInputs",
    "Inputs",
    "MomentumInputs",
    "ParticleImageInputs",
    "SequenceInputs",
    "SetInputs",
    "features",
]
