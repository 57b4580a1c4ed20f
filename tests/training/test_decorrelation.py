import jax
import numpy as np
import pytest
from scipy.stats import norm

from jaxtag import JaxtagError
from jaxtag.training import QuantileMap
from jaxtag.training.distance_correlation import ranks_among, squared_distance_correlation


def u_centred(values):
    """As Székely and Rizzo define it."""
    n, distances = len(values), np.abs(values[:, None] - values[None])
    rows = distances.sum(axis=1) / (n - 2)
    centred = distances - rows[:, None] - rows[None] + distances.sum() / ((n - 1) * (n - 2))
    return centred * (1 - np.eye(n))


def test_the_distance_correlation_is_the_unbiased_one_among_the_jets_with_weight(rng):
    a, noise = rng.normal(size=(2, 60))
    b, weights = a**2 + noise / 3, 1.0 * (np.arange(60) < 40)
    x, y = u_centred(a[:40]), u_centred(b[:40])
    expected = (x * y).sum() / np.sqrt((x * x).sum() * (y * y).sum())
    correlation = jax.jit(jax.vmap(squared_distance_correlation, (0, 0, None)))
    assert correlation(a[None], b[None], 3 * weights) == pytest.approx(expected, rel=1e-3)
    independent = correlation(*rng.random((2, 2000, 16)), np.ones(16))
    assert abs(independent.mean()) < 0.02
    for few in (0, 3):
        slopes = jax.grad(squared_distance_correlation)(0 * a, b, 1.0 * (np.arange(60) < few))
        assert not slopes.any()


def test_ranks_count_weights_and_ties():
    ranks = ranks_among(np.array([5.0, 1, 5, 9, 7]), np.array([1.0, 2, 1, 0, 4]))
    np.testing.assert_allclose(ranks, [0.375, 0.125, 0.375, -1, 0.75])


@pytest.mark.slow
def test_the_quantile_map_finds_a_known_conditional_distribution(rng):
    def sample(jets):
        mass, pt, pull = rng.gamma(4, 20, jets), rng.uniform(400, 500, jets), rng.normal(size=jets)
        scores = 3 * np.exp(-(((mass - 80) / 15) ** 2)) + pt / 100 + pull * (0.5 + mass / 100)
        return scores, np.c_[mass, pt], pull

    scores, conditions, pull = sample(20_000)
    found = QuantileMap.fit(
        scores, conditions, np.exp(pull / 2)
    )  # which shifts the pulls by a half
    scores, conditions, pull = sample(3000)
    assert np.abs(found(scores, conditions) - norm.cdf(pull - 0.5)).mean() < 0.02
    np.testing.assert_allclose(
        jax.jit(found)(scores, conditions), found(scores, conditions), atol=1e-5
    )
    assert (found.logits(scores + 0.1, conditions) > found.logits(scores, conditions)).all()
    with pytest.raises(JaxtagError, match="needs 500 background jets, not 99"):
        QuantileMap.fit(scores[:99], conditions[:99])
