"""Jet images as in DeepTop: `preprocess` for many jets, and its steps for one."""

from jaxtag.images.align import find_maxima, flip, rotate, shift
from jaxtag.images.mass import image_mass, mass_by_step
from jaxtag.images.pipeline import IMAGE_SIZE, preprocess, preprocess_and_count
from jaxtag.images.pixels import ETA_STEP, PHI_STEP, Pixels, crop, drop_soft_pixels, pixelate

__all__ = [
    "ETA_STEP",
    "IMAGE_SIZE",
    "PHI_STEP",
    "Pixels",
    "crop",
    "drop_soft_pixels",
    "find_maxima",
    "flip",
    "image_mass",
    "mass_by_step",
    "pixelate",
    "preprocess",
    "preprocess_and_count",
    "rotate",
    "shift",
]
