"""Made-up tables and scores, whose right answers are known."""

import numpy as np
import pytest
from scipy.stats import norm

import jaxtag
from jaxtag.metrics import Roc
from jaxtag.mixtures import (
    IndistinguishableError,
    MixtureRoc,
    Topics,
    excesses,
    fit_folds_on_mixtures,
    fit_on_mixtures,
)
from jaxtag.taggers.folds import fold_of


def rows(rng, is_signal):
    table = np.where(
        is_signal, rng.normal(1.2, 0.3, (3, len(is_signal))), rng.normal(size=(3, len(is_signal)))
    )
    return jaxtag.Jets.from_table(dict(zip("abc", table, strict=True)))


def mixtures(rng, share, count=16_000):
    labels = np.arange(count) % 2
    return jaxtag.Labelled(
        rows(rng, rng.random(count) < share * labels), labels, events=np.arange(count) // 4
    )


@pytest.mark.slow
def test_a_search_finds_a_rare_signal_and_none_where_there_is_none(rng):
    truth = np.arange(4000) % 2
    for share in (0.03, 0):
        data = mixtures(rng, share)
        start = jaxtag.default_tagger("search_bdt", data.jets)
        tagger, scores = fit_folds_on_mixtures(start, data, 3)
        largest = max(x["significance"] for x in tagger.provenance["mixtures"]["excesses"])
        if share:
            assert largest > 5
            assert Roc(truth, tagger.score(rows(rng, truth))).rejection(0.5).value > 100
    assert largest < 3
    # The ensemble knows its training rows, and the out-of-fold scores do not.
    assert not data.auc(scores).exceeds(0.5, 3)
    assert data.auc(tagger.score(data.jets)).exceeds(0.5, 3)
    with pytest.raises(IndistinguishableError, match="--folds"):
        fit_on_mixtures(start, data, mixtures(rng, 0, 4000))


def test_an_events_jets_share_a_fold(rng):
    fold = fold_of(mixtures(rng, 0, 400), 5, seed=1).reshape(-1, 4)
    assert (fold == fold[:, :1]).all()
    assert np.bincount(fold.ravel()).tolist() == [80] * 5


def test_an_excess_without_signal_is_a_unit_gaussian(rng):
    labels = 1 * (np.arange(6000) < 2000)
    found = [excesses(labels, rng.random(6000), rng.uniform(0.5, 1.5, 6000))[0] for _ in range(300)]
    pulls = [x.significance for x in found]
    assert abs(np.mean(pulls)) < 0.2
    assert np.std(pulls) == pytest.approx(1, abs=0.12)


def test_topics_give_the_fractions_the_pure_shapes_and_the_true_roc_curve(rng):
    labels = np.arange(40_000) % 2
    scores = rng.normal(3.0 * (rng.random(len(labels)) < np.where(labels, 0.7, 0.25)))
    topics = Topics.of(labels, scores)
    for estimate, truth in zip(topics[:2], (0.7, 0.25), strict=True):
        assert abs(estimate.value - truth) < 3 * estimate.error < 0.1
    edges = np.linspace(-3, 6, 10)
    shares, errors = topics.distributions(labels, scores, edges)
    assert (
        np.abs(shares - [np.diff(norm.cdf(edges, x)) for x in (3, 0)]) < 4 * errors + 1e-3
    ).all()
    auc = MixtureRoc(Roc(labels, scores), topics.first, topics.second).auc()
    assert auc.value == pytest.approx(norm.cdf(3 / 2**0.5), abs=3 * auc.error)
    with pytest.raises(IndistinguishableError):
        Topics.of(labels, rng.permutation(scores))
