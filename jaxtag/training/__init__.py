"""The training loop that every network shares."""

from jaxtag.training.epoch import Examples
from jaxtag.training.loop import Fit, Stream, fit
from jaxtag.training.recipe import PAPER_RECIPE, Recipe
from jaxtag.training.scoring import predict

__all__ = ["PAPER_RECIPE", "Examples", "Fit", "Recipe", "Stream", "fit", "predict"]
