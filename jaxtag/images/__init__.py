"""Jet images as in DeepTop: `preprocess` for many jets, and its steps for one."""

from jaxtag.images.align import find_maxima, flip, rotate, shift
from jaxtag.images.pipeline import IMAGE_SIZE, preprocess
from jaxtag.images.pixels import ETA_STEP, PHI_STEP, Pixels, crop, pixelate

__all__ = [
    "ETA_STEP",
    "IMAGE_SIZE",
    "PHI_STEP",
    "Pixels",
    "crop",
    "find_maxima",
    "flip",
    "pixelate",
    "preprocess",
    "rotate",
    "shift",
]
