"""Figures for taggers of any number of classes."""

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from jaxtag._utils.errors import JaxtagError
from jaxtag.metrics.estimate import Estimate, mean_of
from jaxtag.metrics.roc import Roc


def _checked(
    labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None
) -> tuple[Int[np.ndarray, " jets"], Float[np.ndarray, "jets classes"], Float[np.ndarray, " jets"]]:
    """The arrays, with a column of scores for each class, also where there are two."""
    labels, scores = np.asarray(labels), np.asarray(scores, float)
    scores = np.stack([1 - scores, scores], axis=1) if scores.ndim == 1 else scores
    weights = np.ones(len(labels)) if weights is None else np.asarray(weights, float)
    if scores.ndim != 2 or not labels.shape == weights.shape == scores.shape[:1]:
        raise JaxtagError(
            f"need a label, a row of scores and a weight for each jet, not shapes "
            f"{labels.shape}, {scores.shape} and {weights.shape}"
        )
    if not np.isin(labels, range(scores.shape[1])).all():
        raise JaxtagError(f"labels must be whole numbers from 0 to {scores.shape[1] - 1}")
    if (bad := np.isnan(scores).any(axis=1)).any():
        raise JaxtagError(f"jet {bad.argmax()} has a score that is not a number")
    return labels.astype(int), scores, weights


def accuracy(
    labels: ArrayLike,
    scores: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    balanced: bool = False,
) -> Estimate:
    """Find the share of jets whose own class has the highest score.

    Args:
        labels: Each jet's class, from 0.
        scores: What `Tagger.score` gives.
        weights: Each jet's weight, if they differ.
        balanced: Whether every class counts the same, however many jets it has.

    Returns:
        The share and its standard error.
    """
    labels, scores, weights = _checked(labels, scores, weights)
    if balanced:
        weights = weights / np.bincount(labels, weights)[labels]
    return mean_of(scores.argmax(axis=1) == labels, weights)


def confusion_matrix(
    labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None
) -> Float[np.ndarray, "classes classes"]:
    """Find how often each class is taken for each other one.

    Args:
        labels: Each jet's class, from 0.
        scores: What `Tagger.score` gives.
        weights: Each jet's weight, if they differ.

    Returns:
        In row i and column j, the share of class i whose highest score is that of j. A class without jets has NaN.
    """
    labels, scores, weights = _checked(labels, scores, weights)
    classes = scores.shape[1]
    sums = np.bincount(labels * classes + scores.argmax(axis=1), weights, classes**2).reshape(
        classes, -1
    )
    with np.errstate(invalid="ignore"):
        return sums / sums.sum(axis=1, keepdims=True)


def class_roc(
    labels: ArrayLike,
    scores: ArrayLike,
    signal: int,
    background: int,
    weights: ArrayLike | None = None,
) -> Roc:
    """Build the ROC curve of one class against another, from the ratio of their two scores.

    Args:
        labels: Each jet's class, from 0. Jets of other classes are left out.
        scores: What `Tagger.score` gives.
        signal: The class to keep.
        background: The class to reject.
        weights: Each jet's weight, if they differ.

    Returns:
        The curve of p(signal) / (p(signal) + p(background)), as in JetClass (arXiv:2202.03772).
    """
    labels, scores, weights = _checked(labels, scores, weights)
    rows = np.isin(labels, (signal, background))
    own, other = np.log(scores[rows][:, [signal, background]].clip(np.finfo(float).tiny)).T
    return Roc(labels[rows] == signal, own - other, weights[rows])


def mean_auc(labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> Estimate:
    """Average the AUC of each class against all the others. For two classes, this is the usual AUC.

    Args:
        labels: Each jet's class, from 0. Classes without jets do not count.
        scores: What `Tagger.score` gives.
        weights: Each jet's weight, if they differ.

    Returns:
        The mean, with an error that allows for the classes sharing their jets.
    """
    labels, scores, weights = _checked(labels, scores, weights)
    if scores.shape[1] == 2:
        return Roc(labels, scores[:, 1], weights).auc()
    present, mean, influence = np.unique(labels[weights != 0]), 0.0, np.zeros(len(labels))
    for label in present:
        area, own = Roc(labels == label, scores[:, label], weights).area_and_influence()
        mean, influence = mean + area / len(present), influence + own / len(present)
    return Estimate(mean, max(float(np.linalg.norm(influence)), 0.5 / len(labels)))
