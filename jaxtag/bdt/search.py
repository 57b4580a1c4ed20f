"""A BDT for mixtures that are nearly alike, where almost any cut finds only noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxtag._utils.progress import Report
from jaxtag.bdt.forest import Forest, Rows, build_forest, mean_forest
from jaxtag.bdt.xgboost import XGBoost, trees_of

STARTING_SIGNAL_SHARE, TAIL = 0.005, 0.999
STUMP_SETTINGS = {
    "max_depth": 1,
    "eta": 0.1,
    "subsample": 0.5,
    "max_delta_step": 1,
    "min_child_weight": 0,
}


@dataclass(frozen=True)
class SearchBoosting(XGBoost):
    """The mean of two forests: deep trees that are strongly regularised, and single cuts that look for a rare excess.

    The single cuts add up to a function g, and take the ratio of the two mixtures to be proportional to 1 + exp(g).
    So exp(g) is the signal over the background, and is a product of one factor for each feature. Where it is small,
    the mixtures' noise has no effect on it. The deep trees find what no such product can.

    Attributes:
        stumps: The number of single cuts.
    """

    trees: int = 150
    depth: int = 8
    learning_rate: float = 0.05
    candidates: int = 0
    bins: int = 32
    subsample: float = 0.3
    feature_share: float = 0.5
    l1: float = 5.0
    l2: float = 1000.0
    stumps: int = 150

    def grow(self, rows: Rows, seed: int, report: Report) -> tuple[Forest, dict[str, Any]]:
        deep, record = super().grow(rows, seed, report)
        if rows.classes > 2 or rows.logits is not None or not self.stumps:
            return deep, record
        return mean_forest([deep, self._rare_excess(rows, seed)]), record

    def _rare_excess(self, rows: Rows, seed: int) -> Forest:
        import xgboost

        is_first = rows.labels == 1
        weights = np.ones(len(is_first), np.float32) if rows.weights is None else rows.weights

        def ratios(margins: Float[np.ndarray, " jets"]) -> tuple[np.ndarray, np.ndarray]:
            """The signal over the background, and the first mixture over the second."""
            odds = STARTING_SIGNAL_SHARE * np.exp(margins.clip(max=30))
            return odds, (1 + odds) / (1 + np.average(odds[~is_first], weights=weights[~is_first]))

        def slopes(margins: Float[np.ndarray, " jets"], _: Any) -> tuple[np.ndarray, np.ndarray]:
            """The cross entropy's gradient, and its expected curvature."""
            odds, ratio = ratios(margins)
            purity, chance = odds / (1 + odds), ratio / (1 + ratio)
            return weights * (chance - is_first) * purity, weights * chance * (
                1 - chance
            ) * purity**2

        settings = STUMP_SETTINGS | {"base_score": 0, "max_bin": self.bins, "seed": seed}
        booster = xgboost.train(
            settings, data := xgboost.DMatrix(rows.table), self.stumps, obj=slopes
        )
        # Like the deep trees, it is to give the mixtures' logit: g is scaled to that at its median and in its tail.
        margins = booster.predict(data, output_margin=True)
        (middle, tail), (low, high) = (
            np.quantile(x, [0.5, TAIL]) for x in (margins, np.log(ratios(margins)[1]))
        )
        scale = (high - low) / (tail - middle) if tail > middle else 0
        trees = (x._replace(value=scale * x.value) for x in trees_of(booster))
        return build_forest(trees, low - scale * middle)
