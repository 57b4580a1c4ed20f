from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from jaxtag import JaxtagError, Jets, Labelled, Tagger, mixtures
from jaxtag.bdt import XGBoost
from jaxtag.inputs import FeatureInputs
from jaxtag.metrics import Estimate, Roc

TAGGER = Tagger(FeatureInputs(("ptd", "eta"), 0.4), XGBoost(40, 2, 0.2, candidates=0))


def mixed(rng, fractions, shift=0.0, jets=4000):
    """Two-particle toy jets. Signal shares its pT less evenly, and the first mixture's η is shifted."""
    first = np.arange(jets) % 2
    signal = rng.random(jets) < np.where(first, *fractions)
    share = 0.5 + 0.5 * norm.cdf(rng.normal(2 * signal - 1))
    pt = rng.uniform(180, 220, (jets, 1)) * np.stack([share, 1 - share], axis=1)
    eta = np.repeat(rng.normal(shift * first, 0.8)[:, None], 2, axis=1)
    return Labelled(Jets.from_pt_eta_phi(pt, eta, 0 * eta), first), signal


def test_the_check_sees_a_shift_and_balancing_removes_it_from_new_jets(rng):
    (train, _), (other, _), (alike, _) = (mixed(rng, (0.8, 0.3), shift) for shift in (0.6, 0.6, 0))
    before = mixtures.kinematic_difference(other)
    assert before.auc.value == pytest.approx(norm.cdf(0.6 / 0.8 / 2**0.5), abs=0.03)
    assert before.eta > 0.08 > before.pt
    balanced = mixtures.Balance.fit(train).apply(other)
    assert (balanced.weights > 0).all()
    for data in (balanced, alike):
        found = mixtures.kinematic_difference(data)
        assert not found.auc.exceeds(0.5, sigmas=3)
        assert found.eta < 0.05


def test_balancing_stops_a_tagger_from_learning_eta(rng):
    (train, _), (validation, _) = (mixed(rng, (0.7, 0.4), 0.8, 8000) for _ in range(2))
    test, signal = mixed(rng, (0.5, 0.5))
    plain, balanced = (
        Roc(signal, mixtures.fit_on_mixtures(TAGGER, train, validation, **choice).score(test.jets))
        .auc()
        .value
        for choice in ({"balance": False}, {})
    )
    assert plain < 0.8 < 0.86 < balanced < 0.93


@pytest.mark.parametrize(
    ("fractions", "shift"), [((0.5, 0.5), 0), ((0.51, 0.49), 0), ((0.5, 0.5), 0.8)]
)
@pytest.mark.parametrize("balance", [True, False])
def test_mixtures_that_teach_nothing_give_no_tagger(fractions, shift, balance, rng):
    (train, _), (validation, _) = (mixed(rng, fractions, shift) for _ in range(2))
    with pytest.raises(mixtures.IndistinguishableError, match="identical, or too alike"):
        mixtures.fit_on_mixtures(TAGGER, train, validation, balance=balance)


def test_the_true_curve_follows_from_known_fractions(rng):
    first = np.arange(200_000) % 2
    scores = rng.normal(1.5 * (rng.random(len(first)) < np.where(first, 0.85, 0.3)))
    estimate = mixtures.MixtureRoc(Roc(first, scores), 0.85, 0.3)
    assert abs(estimate.auc().value - norm.cdf(1.5 / 2**0.5)) < 3 * estimate.auc().error < 0.01
    signal, background = estimate.curve()
    np.testing.assert_allclose(np.interp(0.5, signal, background), norm.sf(1.5), atol=0.006)


def test_fractions_too_close_or_reversed_are_named():
    with pytest.raises(mixtures.IndistinguishableError, match="too close"):
        mixtures.require_distinct_fractions(Estimate(0.6, 0.05), Estimate(0.5, 0.05))
    with pytest.raises(JaxtagError, match="comes first"):
        mixtures.require_distinct_fractions(Estimate(0.3, 0), Estimate(0.8, 0))


def test_the_very_same_jets_give_no_tagger(rng):
    data, _ = mixed(rng, (0.5, 0.5), jets=1111)
    twice = Labelled(data.jets[np.tile(np.arange(1111), 2)], np.repeat([1, 0], 1111))
    with pytest.raises(mixtures.IndistinguishableError):
        mixtures.fit_on_mixtures(TAGGER, twice, twice)


def test_windows_with_other_edges_are_balanced_where_they_overlap(rng):
    data, _ = mixed(rng, (0.5, 0.5))

    def shifted(factor):
        return Labelled(
            replace(
                data.jets, pt=data.jets.pt * np.float32(np.where(data.labels, factor, 1))[:, None]
            ),
            data.labels,
        )

    balanced = mixtures.Balance.fit(shifted(1.1)).apply(shifted(1.1))
    assert not mixtures.kinematic_difference(balanced).auc.exceeds(0.5, sigmas=3)
    with pytest.raises(JaxtagError, match="share no range"):
        mixtures.Balance.fit(shifted(1.3))
