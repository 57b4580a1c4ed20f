"""The training loop that every network shares."""

from jaxtag.training.loop import Examples, Fit, fit, predict
from jaxtag.training.recipe import PAPER_RECIPE, Recipe

__all__ = ["PAPER_RECIPE", "Examples", "Fit", "Recipe", "fit", "predict"]
