import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from jaxtag import JaxtagError
from jaxtag.metrics import Roc, mean_of


def gaussians(rng, jets):
    labels = np.arange(jets) % 2
    return labels, rng.normal(1.5 * labels)


def test_auc_matches_scikit_learn_with_ties_and_weights(rng):
    labels, scores = gaussians(rng, 2000)
    scores, weights = scores.round(1), rng.exponential(size=2000)
    assert Roc(labels, scores, weights).auc().value == pytest.approx(
        roc_auc_score(labels, scores, sample_weight=weights)
    )


def test_rejection_matches_the_exact_answer(rng):
    roc = Roc(*gaussians(rng, 200_000))
    for efficiency in (0.3, 0.5, 0.9):
        value, error = roc.rejection(efficiency)
        assert abs(value - 1 / norm.sf(1.5 + norm.isf(efficiency))) < 3 * error


def test_rejection_by_hand():
    roc = Roc([0, 1, 1, 0, 1, 1, 0, 0], [8, 7, 6, 5, 4, 3, 2, 1])
    assert [roc.rejection(e).value for e in (0.25, 0.5, 0.75, 1)] == [4, 4, 2, 2]
    assert Roc([0, 1] * 5, [0.5] * 10).rejection(0.25).value == pytest.approx(4)
    assert Roc([0, 1], [0, 1]).rejection(0.5).value == np.inf


def test_errors_match_the_spread_of_repeated_samples(rng):
    trials = [Roc(*gaussians(rng, 6000), rng.uniform(0.2, 2, 6000)).summary() for _ in range(300)]
    for name in ("auc", "rejection_50"):
        values, errors = np.transpose([trial[name] for trial in trials])
        assert errors.mean() == pytest.approx(values.std(), rel=0.12)


def test_a_negative_weight_cancels_a_jet(rng):
    labels, scores = gaussians(rng, 100)
    cancelled = Roc([*labels, labels[0]], [*scores, scores[0]], [1] * 100 + [-1])
    assert cancelled.auc().value == pytest.approx(Roc(labels[1:], scores[1:]).auc().value)


@pytest.mark.parametrize(
    ("labels", "scores", "cause"),
    [
        ([1, 1], [0, 1], "one class"),
        ([0, 2], [0, 1], "labels must"),
        ([0, 1], [0, np.nan], "jet 1"),
        ([0, 1], [1], "one label"),
    ],
)
def test_bad_input_is_refused(labels, scores, cause):
    with pytest.raises(JaxtagError, match=cause):
        Roc(labels, scores)


def test_a_paired_difference_has_the_spread_of_repeated_samples(rng):
    labels, differences = np.arange(400) % 2, []
    for _ in range(300):
        scores = rng.normal(labels)
        differences.append(Roc(labels, scores).auc_minus(Roc(labels, rng.normal(scores, 0.4))))
    values, errors = np.transpose(differences)
    assert errors.mean() == pytest.approx(values.std(), rel=0.15)
    assert errors.mean() < Roc(labels, scores).auc().error / 2


def test_jets_of_one_event_do_not_shrink_a_means_error(rng):
    values = rng.normal(size=100)
    assert mean_of(np.repeat(values, 2), events=np.arange(200) // 2) == pytest.approx(
        mean_of(values)
    )


def test_few_jets_never_give_an_error_of_zero():
    labels = np.arange(12) % 2
    assert str(Roc(labels, 1 - labels).auc()) == "0.000 ± 0.083"
    assert Roc(labels, 1 - labels).rejection(0.5) == pytest.approx((1, 1 / 7))
    assert mean_of(np.zeros(9, bool)) == pytest.approx((0, 0.1))


def test_a_weight_that_outweighs_its_class_shows_in_the_error(rng):
    weights = np.where(np.arange(2000) == 0, 1e9, 1)
    assert Roc(*gaussians(rng, 2000), weights).auc().error > 0.4
