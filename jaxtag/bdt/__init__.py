"""Boosted decision trees: grown by scikit-learn or XGBoost, then kept and scored as plain arrays."""

from jaxtag.bdt.forest import Booster
from jaxtag.bdt.gradient_boosting import GradientBoosting
from jaxtag.bdt.search import SearchBoosting
from jaxtag.bdt.xgboost import XGBoost

__all__ = ["Booster", "GradientBoosting", "SearchBoosting", "XGBoost"]
