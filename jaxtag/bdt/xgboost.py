"""The quark/gluon paper's BDT (its section IV.1)."""

import json
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.progress import Report
from jaxtag.bdt.forest import Booster, Forest, Rows, Tree, build_forest

FEWEST_TREES, LOWEST_RATE = 10, 0.001


@dataclass(frozen=True)
class XGBoost(Booster):
    """XGBoost, with settings from a cross-validated random search. The defaults are the quark/gluon paper's.

    Attributes:
        trees: The most boosting rounds.
        depth: The greatest depth of a tree.
        learning_rate: The highest learning rate.
        candidates: How many settings are tried. With 0 there is no search, and those three are used as they are.
        folds: The folds of the cross-validation.
        bins: The most bins into which each feature is cut.
        subsample: The share of the jets that each tree sees.
        feature_share: The share of the features that each cut chooses from.
        l1: XGBoost's ``alpha``: a leaf stays at 0 unless one class has an excess of about twice as many jets in it.
        l2: XGBoost's ``lambda``: a leaf's value shrinks as if it had four times as many more jets, without any excess.
    """

    trees: int = 100
    depth: int = 5
    learning_rate: float = 0.5
    candidates: int = 20
    folds: int = 5
    bins: int = 256
    subsample: float = 1.0
    feature_share: float = 1.0
    l1: float = 0.0
    l2: float = 1.0

    def __post_init__(self) -> None:
        if (
            min(self.trees, self.depth, self.folds - 1) < 1
            or self.candidates < 0
            or not self.learning_rate > 0
            or not (0 < self.subsample <= 1 and 0 < self.feature_share <= 1)
            or min(self.bins - 2, self.l1, self.l2) < 0
        ):
            raise JaxtagError(f"{self} needs positive settings, and at least 2 folds")

    def require_library(self) -> None:
        try:
            import xgboost  # noqa: F401
        except (ImportError, ValueError) as error:  # XGBoost's own error is a ValueError
            cure = "brew install libomp" if sys.platform == "darwin" else "pip install xgboost-cpu"
            cause = " ".join(str(error).split()[:12])
            raise JaxtagError(f"XGBoost cannot be loaded ({cause}): run {cure}") from error

    def grow(self, rows: Rows, seed: int, report: Report) -> tuple[Forest, dict[str, Any]]:
        import xgboost  # slow, and not needed to score

        margin, baseline, metric = rows.logits, np.zeros(rows.classes), "mlogloss"
        fixed = {
            "objective": "multi:softprob",
            "num_class": rows.classes,
            "base_score": 0.5,
            "seed": seed,
        }
        if rows.classes == 2:
            margin, baseline, metric = (
                None if margin is None else margin[:, 1],
                np.zeros(()),
                "logloss",
            )
            fixed = {"objective": "binary:logistic", "base_score": 0.5, "seed": seed}
        fixed |= {"max_bin": self.bins, "alpha": self.l1, "lambda": self.l2}
        fixed |= {"subsample": self.subsample, "colsample_bynode": self.feature_share}
        data = xgboost.DMatrix(rows.table, rows.labels, weight=rows.weights, base_margin=margin)

        def cross_validated_loss(trees: int, **settings: Any) -> float:
            losses: Any = xgboost.cv(
                fixed | settings, data, trees, folds=folds, metrics=metric, as_pandas=False
            )
            return float(losses[f"test-{metric}-mean"][-1])

        chosen: dict[str, Any] = {
            "trees": self.trees,
            "max_depth": self.depth,
            "learning_rate": self.learning_rate,
        }
        if self.candidates:
            folds, rng, tried = self._folds(rows), np.random.default_rng(seed), []
            for done in range(self.candidates):
                report(done, self.candidates, "candidates")
                candidate: dict[str, Any] = {
                    "trees": int(rng.integers(min(FEWEST_TREES, self.trees), self.trees + 1)),
                    "max_depth": int(rng.integers(1, self.depth + 1)),
                    "learning_rate": rng.uniform(LOWEST_RATE, self.learning_rate),
                }
                tried.append((cross_validated_loss(**candidate), candidate))
            chosen = min(tried, key=lambda pair: pair[0])[1]
            report(self.candidates, self.candidates, "candidates")
        settings = {name: value for name, value in chosen.items() if name != "trees"}
        booster = xgboost.train(fixed | settings, data, chosen["trees"])
        return build_forest(trees_of(booster), baseline), {"chosen": chosen}

    def _folds(self, rows: Rows) -> list[tuple[np.ndarray, np.ndarray]]:
        """Training and held-out rows. An event's jets stay together."""
        events = (
            np.arange(len(rows.labels))
            if rows.events is None
            else np.unique(rows.events, return_inverse=True)[1]
        )
        if events.max() + 1 < self.folds:
            raise JaxtagError(
                f"{self.folds}-fold cross-validation needs at least {self.folds} events"
            )
        held_out = [events % self.folds == fold for fold in range(self.folds)]
        return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held_out]


def trees_of(booster: Any) -> list[Tree]:
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    return list(map(_tree, model["trees"]))


def _tree(nodes: dict[str, Any]) -> Tree:
    """XGBoost goes left below a threshold, not at it, and keeps a leaf's value in the threshold's place."""
    number = np.array(nodes["split_conditions"], np.float32)
    feature, left, right = (
        np.array(nodes[name]) for name in ("split_indices", "left_children", "right_children")
    )
    return Tree(feature, np.nextafter(number, np.float32(-np.inf)), left, right, number)
