"""Recipes, callbacks, and the training loop that every network shares."""

from jaxtag.training.checkpoint import discard_finished
from jaxtag.training.history import CsvLog, Epoch, TensorBoardLog
from jaxtag.training.loop import DivergedError
from jaxtag.training.quantile_map import QuantileMap
from jaxtag.training.recipe import PAPER_RECIPE, Recipe

__all__ = [
    "PAPER_RECIPE",
    "CsvLog",
    "DivergedError",
    "Epoch",
    "QuantileMap",
    "Recipe",
    "TensorBoardLog",
    "discard_finished",
]
