"""Weights that give two classes, or two mixtures, the same distribution in pT and η."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.labelled import Labelled
from jaxtag.taggers.balancing.difference import FEWEST_JETS, Kinematics, enough_jets, jet_kinematics

QUANTILES = np.linspace(0, 1, 201)
PT_BUMPS, ETA_BUMPS = 6, 9
# Tall bumps need small coefficients, which weakens the regression's penalty a hundredfold. At full
# strength it leaves part of a steep difference for a tagger to learn.
BUMP_HEIGHT = 10.0
JETS_PER_PASS = 2**16
MOST_FOR_NEWTON = 12  # the most classes for Newton's solver, whose cost grows as their square
# If more than this share and this number of jets lie beyond another mixture's range, the ranges
# really differ, and those jets get the weight 0.
STRAY_SHARE, STRAY_JETS = 0.005, 10


class NoOverlapError(JaxtagError):
    """No weights can give the two samples the same pT and η."""


@dataclass(frozen=True, eq=False)
class Balance:
    """Weights that give two mixtures, or several classes, the same distribution in pT and η. Build it with `fit`.

    A jet's weight is the probability that a jet with its pT and η comes from the *other* mixture. Such overlap
    weights are at most 1, and are 0 only in a range that one mixture does not reach. The probability comes from
    a logistic regression on a grid of triangular bumps in pT and η, and the weights make each bump's mean equal
    in both mixtures. For more classes, the weight is 1 / p of the jet's own class, divided by the sum of 1 / p
    over all the classes, where p is a class's probability.

    Attributes:
        quantiles: The quantiles of pT in GeV and of η, in two columns. The bumps are evenly spaced in them.
        regression: The fitted scikit-learn ``LogisticRegression``.
        limits: The lowest pT and η that both mixtures reach in the first row, and the highest in the second. A
            limit is infinite if only a few stray jets lie beyond it.
    """

    quantiles: Float[np.ndarray, "quantiles 2"]
    regression: Any
    limits: Float[np.ndarray, "2 2"]

    @classmethod
    def fit(cls, mixtures: Labelled, kinematics: Kinematics | None = None) -> "Balance":
        """Fit the weights to a sample. Mixtures that share no range of pT and η are refused.

        Args:
            mixtures: The jets, labelled by their mixture or class, with at least 10 of each. At most 200,000
                are used.
            kinematics: Their `jet_kinematics`, if those are at hand.

        Returns:
            The balance, which `apply` puts to use.
        """
        from sklearn.linear_model import LogisticRegression

        points, labels, weights = enough_jets(mixtures, kinematics)
        limits = _common_range(points, labels)
        inside = _within(points, limits)
        if min(np.bincount(labels[inside], minlength=labels.max() + 1)) < FEWEST_JETS:
            medians = (f"{np.median(points[labels == x, 0]):.4g}" for x in np.unique(labels)[::-1])
            raise NoOverlapError(
                "the samples share no range of pT and η, so they cannot be balanced: "
                f"their median pT are {' and '.join(medians)} GeV"
            )
        points, labels, weights = points[inside], labels[inside], weights[inside]
        weights = weights * len(labels) / (labels.max() + 1) / np.bincount(labels, weights)[labels]
        quantiles = np.quantile(points, QUANTILES, axis=0)
        solver = "newton-cholesky" if labels.max() < MOST_FOR_NEWTON else "lbfgs"
        regression = LogisticRegression(solver=solver, max_iter=1000).fit(
            _bumps(points, quantiles), labels, sample_weight=weights
        )
        return cls(quantiles, regression, limits)

    def factors(self, labels: Any, kinematics: Kinematics) -> Float[np.ndarray, " jets"]:
        """Return each jet's weight, from its mixture in ``labels`` and its ``kinematics``."""
        labels, factors = np.asarray(labels, int), np.zeros(len(kinematics))
        for rows in np.array_split(np.arange(len(labels)), len(labels) // JETS_PER_PASS + 1):
            inverse = 1 / self.regression.predict_proba(
                _bumps(kinematics[rows], self.quantiles)
            ).clip(1e-300)
            factors[rows] = inverse[np.arange(len(rows)), labels[rows]] / inverse.sum(axis=1)
        return factors * _within(kinematics, self.limits)

    def apply(self, mixtures: Labelled, kinematics: Kinematics | None = None) -> Labelled:
        """Reweight jets so that their mixtures are alike in pT and η.

        Args:
            mixtures: The jets that were fitted, or other jets of the same mixtures.
            kinematics: Their `jet_kinematics`, if those are at hand.

        Returns:
            The same jets, with their weights multiplied by the `factors`.
        """
        points = jet_kinematics(mixtures.jets) if kinematics is None else kinematics
        return mixtures.reweighted(self.factors(mixtures.labels, points))


def _common_range(points: Kinematics, labels: Int[np.ndarray, " jets"]) -> Float[np.ndarray, "2 2"]:
    def upper(values: Kinematics) -> Float[np.ndarray, " 2"]:
        edge = np.min([values[labels == label].max(axis=0) for label in np.unique(labels)], axis=0)
        return np.where(
            (values > edge).sum(axis=0) > max(STRAY_SHARE * len(values), STRAY_JETS), edge, np.inf
        )

    return np.array([-upper(-points), upper(points)])


def _within(points: Kinematics, limits: Float[np.ndarray, "2 2"]) -> Bool[np.ndarray, " jets"]:
    return ((limits[0] <= points) & (points <= limits[1])).all(axis=1)


def _bumps(
    points: Kinematics, quantiles: Float[np.ndarray, "quantiles 2"]
) -> Float[np.ndarray, "jets bumps"]:
    """Return the regression's inputs for each jet: products of a triangular function of pT and one of η.

    The triangles are evenly spaced in each variable's quantiles.
    """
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
    return BUMP_HEIGHT * (pt[:, :, None] * eta[:, None]).reshape(len(points), -1)
