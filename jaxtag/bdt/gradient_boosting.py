"""DeepTop's BDT."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxtag._utils.progress import Report
from jaxtag.bdt.forest import Booster, Forest, Rows, Tree, plant


@dataclass
class _EarlierTrees:
    """What scikit-learn boosts from: an estimator, here one that knows only the training jets."""

    log_odds: Float[np.ndarray, " jets"]

    def fit(self, *_: Any, **__: Any) -> "_EarlierTrees":
        return self

    def predict_proba(self, _: Any) -> Float[np.ndarray, "jets 2"]:
        return np.exp(-np.logaddexp(0, np.outer(self.log_odds, [1.0, -1.0])))


@dataclass(frozen=True)
class GradientBoosting(Booster):
    """scikit-learn's ``GradientBoostingClassifier``, by default with DeepTop's settings."""

    trees: int = 200
    depth: int = 2
    learning_rate: float = 0.1
    subsample: float = 0.9

    def grow(self, rows: Rows, seed: int, report: Report) -> tuple[Forest, dict[str, Any]]:
        from sklearn.ensemble import GradientBoostingClassifier  # slow, and not needed to score

        classifier = GradientBoostingClassifier(
            n_estimators=self.trees,
            max_depth=self.depth,
            learning_rate=self.learning_rate,
            subsample=self.subsample,
            random_state=seed,
            init=None if rows.log_odds is None else _EarlierTrees(rows.log_odds),
        )
        classifier.fit(
            rows.table,
            rows.labels,
            rows.weights,
            monitor=lambda tree, *_: report(tree + 1, self.trees, "trees"),
        )
        grown = (estimator.tree_ for estimator in classifier.estimators_[:, 0])
        trees = (
            Tree(
                x.feature,
                x.threshold,
                x.children_left,
                x.children_right,
                self.learning_rate * x.value.ravel(),
            )
            for x in grown
        )
        if rows.log_odds is not None:
            return plant(trees, baseline=0.0), {}
        background, signal = classifier.init_.class_prior_
        return plant(trees, np.log(signal / background)), {}
