"""DeepTop's BDT."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxtag._utils.progress import Report
from jaxtag.bdt.forest import Booster, Forest, Rows, Tree, build_forest


@dataclass
class _EarlierTrees:
    """What scikit-learn boosts from: an estimator, here one that knows only the training jets."""

    logits: Float[np.ndarray, "jets classes"]

    def fit(self, *_: Any, **__: Any) -> "_EarlierTrees":
        return self

    def predict_proba(self, _: Any) -> Float[np.ndarray, "jets classes"]:
        return np.exp(
            self.logits - np.logaddexp.reduce(self.logits, axis=1, keepdims=True, dtype=float)
        )


@dataclass(frozen=True)
class GradientBoosting(Booster):
    """scikit-learn's ``GradientBoostingClassifier``, by default with DeepTop's settings.

    Attributes:
        trees: The number of boosting rounds.
        depth: The depth of each tree.
        learning_rate: The factor on each tree.
        subsample: The share of the jets that each tree sees.
    """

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
            init=None if rows.logits is None else _EarlierTrees(rows.logits),
        )
        classifier.fit(
            rows.table,
            rows.labels,
            rows.weights,
            monitor=lambda tree, *_: report(tree + 1, self.trees, "trees"),
        )
        grown = (estimator.tree_ for estimator in classifier.estimators_.ravel())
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
        start = (
            np.log(classifier.init_.class_prior_) if rows.logits is None else np.zeros(rows.classes)
        )
        return build_forest(trees, start[1] - start[0] if rows.classes == 2 else start), {}
