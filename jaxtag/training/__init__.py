"""The training loop that every network shares."""

from jaxtag.training.checkpoint import discard_finished
from jaxtag.training.epoch import Examples
from jaxtag.training.loop import DivergedError, Fit, Stream, fit
from jaxtag.training.recipe import PAPER_RECIPE, Recipe
from jaxtag.training.scoring import predict

__all__ = [
    "PAPER_RECIPE",
    "DivergedError",
    "Examples",
    "Fit",
    "Recipe",
    "Stream",
    "discard_finished",
    "fit",
    "predict",
]
