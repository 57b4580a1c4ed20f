import numpy as np
import pytest
from sklearn import metrics as sklearn

from jaxtag.metrics import accuracy, class_roc, confusion_matrix, mean_auc


def test_weighted_figures_match_scikit_learn(rng):
    labels, weights = rng.integers(4, size=500), rng.uniform(0.1, 2, 500)
    scores = rng.dirichlet(np.ones(4), 500) + 0.3 * np.eye(4)[labels]
    scores /= scores.sum(axis=1, keepdims=True)
    guesses, given = scores.argmax(axis=1), {"sample_weight": weights}
    np.testing.assert_allclose(
        confusion_matrix(labels, scores, weights),
        sklearn.confusion_matrix(labels, guesses, normalize="true", **given),
    )
    pair = labels % 2 == 1
    ratio = scores[pair, 3] / scores[pair, 1]
    for ours, expected in (
        (accuracy(labels, scores, weights), sklearn.accuracy_score(labels, guesses, **given)),
        (
            accuracy(labels, scores, weights, balanced=True),
            sklearn.balanced_accuracy_score(labels, guesses, **given),
        ),
        (
            mean_auc(labels, scores, weights),
            sklearn.roc_auc_score(labels, scores, multi_class="ovr", **given),
        ),
        (
            class_roc(labels, scores, 3, 1, weights).auc(),
            sklearn.roc_auc_score(labels[pair] == 3, ratio, sample_weight=weights[pair]),
        ),
    ):
        assert ours.value == pytest.approx(expected)
        assert 0 < ours.error < 0.05
