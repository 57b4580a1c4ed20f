"""Weights that give two mixtures the same distribution in pT and η, and throw no jet away."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxtag.labelled import Labelled
from jaxtag.mixtures.difference import Kinematics, enough_rows, jet_kinematics

QUANTILES = np.linspace(0, 1, 201)
PT_BUMPS, ETA_BUMPS = 6, 9
JETS_PER_PASS = 2**16


@dataclass(frozen=True, eq=False)
class Balance:
    """A jet's weight is the chance that one of its pT and η is from the *other* mixture.

    Such overlap weights are at most 1, and vanish where only one mixture has jets. The chance comes
    from a logistic regression on a grid of bumps, whose weighted means it makes equal.
    """

    quantiles: Float[np.ndarray, "quantiles 2"]
    regression: Any

    @classmethod
    def fit(cls, mixtures: Labelled, kinematics: Kinematics | None = None) -> "Balance":
        from sklearn.linear_model import LogisticRegression

        rows, all_weights = enough_rows(mixtures), mixtures.loss_weights()
        points = (jet_kinematics(mixtures.jets) if kinematics is None else kinematics)[rows]
        labels = np.asarray(mixtures.labels, np.int8)[rows]
        weights = np.ones(len(rows)) if all_weights is None else all_weights[rows]
        weights = weights * len(rows) / 2 / np.bincount(labels, weights)[labels]
        quantiles = np.quantile(points, QUANTILES, axis=0)
        regression = LogisticRegression(solver="newton-cholesky").fit(
            _bumps(points, quantiles), labels, sample_weight=weights
        )
        return cls(quantiles, regression)

    def factors(self, labels: Any, kinematics: Kinematics) -> Float[np.ndarray, " jets"]:
        parts = np.array_split(kinematics, len(kinematics) // JETS_PER_PASS + 1)
        first = np.concatenate(
            [self.regression.predict_proba(_bumps(part, self.quantiles))[:, 1] for part in parts]
        )
        return np.where(np.asarray(labels) == 1, 1 - first, first)

    def apply(self, mixtures: Labelled, kinematics: Kinematics | None = None) -> Labelled:
        """These or other jets of the same two mixtures, reweighted."""
        points = jet_kinematics(mixtures.jets) if kinematics is None else kinematics
        return mixtures.reweighted(self.factors(mixtures.labels, points))


def _bumps(
    points: Kinematics, quantiles: Float[np.ndarray, "quantiles 2"]
) -> Float[np.ndarray, "jets bumps"]:
    """Products of triangles that are evenly spaced in each variable's rank."""
    pt, eta = (
        (
            1
            - np.abs(
                np.interp(points[:, i], quantiles[:, i], QUANTILES)[:, None] * (count - 1)
                - np.arange(count)
            )
        ).clip(0)
        for i, count in enumerate((PT_BUMPS, ETA_BUMPS))
    )
    return (pt[:, :, None] * eta[:, None]).reshape(len(points), -1)
