import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import norm

from jaxtag import JaxtagError
from jaxtag.evaluation.working_points import measure
from jaxtag.metrics import Target, TooFewJetsError, WorkingPoint, sculpting
from jaxtag.metrics.shapes import even_edges

PERCENT = Target("mistag", 0.01)


def gaussians(rng, jets):
    labels = np.arange(2 * jets) % 2
    return labels, rng.normal(2 * labels)


def test_thresholds_are_the_weighted_quantiles_in_each_bin(rng):
    labels, scores = gaussians(rng, 100_000)
    pt = rng.uniform(200, 400, len(labels))
    # These weights shift a Gaussian by a half, and the harder jets score 1 higher.
    weights, scores = np.exp(scores / 2), scores + (pt >= 300)
    for target, cut in (PERCENT, 0.5 + norm.isf(0.01)), (Target("efficiency", 0.5), 2.5):
        point = WorkingPoint.of(target, labels, scores, weights, pt=pt, pt_edges=[300])
        np.testing.assert_allclose(point.thresholds, [cut, cut + 1], atol=0.06)
        rate = point.rates(labels, scores, weights, pt)[target.kind == "mistag"]
        assert 0.99 * target.rate < rate.value <= target.rate


def test_an_efficiencys_error_is_its_spread_between_samples(rng):
    found = [measure(PERCENT, *gaussians(rng, 4000), np.ones(8000)) for _ in range(200)]
    values, errors = ([x[name] for x in found] for name in ("efficiency", "efficiency_error"))
    assert np.mean(values) == pytest.approx(norm.sf(norm.isf(0.01) - 2), abs=0.01)
    assert np.mean(errors) == pytest.approx(np.std(values), rel=0.15)


def test_nothing_is_extrapolated(rng):
    labels, scores = gaussians(rng, 1000)
    assert WorkingPoint.of(PERCENT, labels, scores).passes(scores)[labels == 0].sum() == 10
    for arguments, cause in (
        ((labels[2:], scores[2:]), "999 background jets are too few for 1% mistag: it needs 1,000"),
        ((labels, scores, np.exp(3 * scores)), "too uneven"),
        ((labels, scores > 0), "scores tie"),
    ):
        with pytest.raises(TooFewJetsError, match=cause):
            WorkingPoint.of(PERCENT, *arguments)
    point = measure(Target("mistag", 0.001), labels, scores, np.ones(2000))
    assert (point["threshold"], point["efficiency"], point["name"]) == (None, None, "mistag_0p1pct")
    with pytest.raises(JaxtagError, match="between 0 and 1"):
        WorkingPoint.of(Target("mistag", 10), labels, scores)


def test_sculpting_is_scipys_divergence_and_a_blind_cut_is_at_chance(rng):
    mass = rng.gamma(4, 20, 20_000)
    passes, edges = rng.random(len(mass)) < np.exp(-(((mass - 80) / 20) ** 2)), even_edges(mass)
    shapes = (np.histogram(mass[x].clip(edges[0], edges[-1]), edges)[0] for x in (passes, ~passes))
    assert sculpting(mass, passes).divergence.value == pytest.approx(jensenshannon(*shapes, 2) ** 2)
    blind = sculpting(mass, rng.random(len(mass)) < 0.05)
    assert blind.divergence.value == pytest.approx(blind.by_chance, abs=3 * blind.divergence.error)
    assert blind.by_chance == pytest.approx(24 / (8 * np.log(2) * 950), rel=0.25)
