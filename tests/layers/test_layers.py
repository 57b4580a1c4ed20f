"""Each layer against an independent answer, for each jet without its padding."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtag import JaxtagError, layers, lowerings
from jaxtag.layers.step import Step, during

KEY = jax.random.key(0)


@pytest.fixture
def padded(rng):
    mask = rng.random((3, 9)) < 0.6
    mask[:, 0] = True
    return np.where(mask[:, :, None], rng.normal(size=(3, 9, 8)), np.nan).astype("f4"), mask


def test_attention_matches_jaxs_own(padded, rng):
    (x, mask), bias = padded, rng.normal(size=(3, 9, 9, 2)).astype("f4")
    found, weights = layers.SelfAttention(2, 5).init_with_output(KEY, x, mask, bias)
    for jet, real in enumerate(mask):
        parts = (x[jet, real] @ weights["params"]["query_key_value"]).reshape(3, 1, -1, 2, 5)
        own_bias = bias[jet][real][:, real].transpose(2, 0, 1)[None]
        mixed = jax.nn.dot_product_attention(*parts, own_bias).reshape(-1, 10)
        np.testing.assert_allclose(
            found[jet, real], mixed @ weights["params"]["mix"]["kernel"], atol=1e-5
        )
    assert not found[~mask].any()


@pytest.mark.parametrize("name", ["LayerNorm", "RMSNorm"])
def test_norms_match_flax(name, padded):
    x, mask = padded
    found, _ = getattr(layers, name)().init_with_output(KEY, x, mask)
    np.testing.assert_allclose(
        found[mask], getattr(nn, name)().init_with_output(KEY, x[mask])[0], atol=1e-5
    )


def test_pools_and_neighbours_match_numpy(padded):
    x, mask = padded
    for pool, expected in (
        (layers.sum_pool, np.nansum),
        (layers.mean_pool, np.nanmean),
        (layers.max_pool, np.nanmax),
    ):
        np.testing.assert_allclose(pool(x, mask), expected(x, axis=1), atol=1e-5)
    for kernels in (True, False):
        with lowerings(kernels):
            slots = layers.nearest_neighbours(x[:, :, :2], mask, 12)
        differences = layers.gather_neighbours(x, slots, mask, -x)
        for jet, own in np.argwhere(mask):
            order = np.argsort(np.linalg.norm(x[jet, :, :2] - x[jet, own, :2][None], axis=1))
            nearest = [*order[1 : mask[jet].sum()], *[own] * 12][:12]
            np.testing.assert_array_equal(
                differences[jet, own], x[jet, nearest] - x[jet, own][None]
            )


def test_pair_features_hold_the_invariant_mass(rng):
    pt, (eta, phi) = rng.uniform(1, 50, 6), rng.normal(size=(2, 6))
    momenta = pt[:, None] * np.array([np.cosh(eta), np.cos(phi), np.sin(phi), np.sinh(eta)]).T
    squares = (momenta[:, None] + momenta[None]) ** 2 @ np.array([1, -1, -1, -1])
    found = layers.pair_features(*jnp.array([eta, phi, np.log(pt)])[:, None], np.ones((1, 6), bool))
    others = ~np.eye(6, dtype=bool)
    np.testing.assert_allclose(np.exp(2 * found[0, :, :, 2])[others], squares[others], rtol=1e-3)


def test_a_wrong_mask_is_refused(padded):
    x, mask = padded
    for wrong in (True, mask[:, :4]):
        with pytest.raises(JaxtagError, match="mask must be boolean, with the shape"):
            layers.Dense(3).init(KEY, x, wrong)


@pytest.mark.parametrize("masked", [False, True])
def test_batch_normalisation_matches_flax_and_ignores_filler(masked, rng):
    x = rng.normal(2, 3, (7, 5, 20)).astype(np.float32)
    mask = rng.random((7, 5)) < (0.7 if masked else 1)
    step = Step(jnp.arange(7), jnp.arange(7) < 5, KEY)
    ours, flax = (
        layers.BatchNorm(relu=True),
        nn.BatchNorm(use_running_average=False, momentum=0.0, epsilon=1e-3),
    )
    params = dict(zip(("scale", "bias"), rng.normal(size=(2, 20)).astype("f4"), strict=True))
    start, flax_start = ours.init(KEY, x, training=False), flax.init(KEY, x)

    def our_loss(params, x):
        with during(step):
            y, seen = ours.apply(
                start | {"params": params}, x, mask if masked else None, True, mutable=True
            )
        return jnp.sin(y[:5]).sum(), [seen["batch_stats"][name] for name in ("mean", "variance")]

    def flax_loss(params, x):
        y, seen = flax.apply(flax_start | {"params": params}, x[:5][mask[:5]], mutable=True)
        return jnp.sin(nn.relu(y)).sum(), [seen["batch_stats"][name] for name in ("mean", "var")]

    found, expected = (
        jax.jit(jax.value_and_grad(f, (0, 1), has_aux=True))(params, x)
        for f in (our_loss, flax_loss)
    )
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4), found, expected
    )
