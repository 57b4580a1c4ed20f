import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtag._ops.sets import pair_features, portable_set_sums, set_sums
from jaxtag.models import PFN, Transformer
from jaxtag.models.sets import set_weights_of


def particles(rng, jets, slots, features):
    """With padding anywhere, an empty jet, a jet of one, and a full one."""
    x = rng.normal(size=(jets, slots, features)).astype(np.float32)
    real = rng.random((jets, slots)) < rng.random((jets, 1))
    real[0], real[1], real[2] = False, np.arange(slots) == 2, True
    x[:, :, 0] = np.abs(x[:, :, 0]) / slots * real
    return x


def random_weights(model, x, rng):
    shapes = jax.eval_shape(model.init, jax.random.key(0), x)["params"]
    params = jax.tree.map(
        lambda x: rng.normal(0, (x.shape[-2] if x.ndim > 1 else 30) ** -0.5, x.shape).astype("f4"),
        shapes,
    )
    return set_weights_of(model, params, x.shape[2])


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (PFN((48,)), (3, 5, 8)),
        (PFN((16, 80, 32)), (37, 70, 14)),
        (Transformer(16, 1, 1), (5, 16, 8)),
        (Transformer(48, 3, 3), (19, 37, 9)),
    ],
)
def test_the_cpu_kernel_matches_xla_with_its_gradients(model, shape, rng):
    x = particles(rng, *shape)
    weights = random_weights(model, x, rng)

    def with_gradients(sums):
        def loss(weights):
            return jnp.sin(sums(x, weights) / 20).sum(), sums(x, weights)

        return jax.tree.leaves(jax.jit(jax.grad(loss, has_aux=True))(weights))

    assert "jaxtag_sets_forward" in jax.jit(set_sums).lower(x, weights).as_text()
    for found, expected in zip(
        with_gradients(set_sums), with_gradients(portable_set_sums), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def test_particles_have_gradients_and_padding_is_never_read(rng):
    x = particles(rng, 4, 6, 8)
    weights = random_weights(Transformer(16, 1, 1), x, rng)
    x[:, :, 1:] = np.where(x[:, :, :1] > 0, x[:, :, 1:], np.nan)
    slope = jax.jit(jax.grad(lambda x: set_sums(x, weights).sum()))(x)
    step = np.zeros_like(x)
    step[2, 3, 1] = 1e-3
    above, below = (jax.jit(set_sums)(x + sign * step, weights)[2].sum() for sign in (1, -1))
    assert np.isfinite(slope).all()
    assert float(slope[2, 3, 1]) == pytest.approx(float(above - below) / 2e-3, rel=0.05, abs=0.02)


def test_a_pairs_mass_is_that_of_its_four_vectors(rng):
    pt, eta, phi = rng.uniform(1, 300, 6), rng.normal(size=6), rng.uniform(-3, 3, 6)
    energy, *momentum = pt * np.array([np.cosh(eta), np.sinh(eta), np.cos(phi), np.sin(phi)])
    mass2 = np.add.outer(energy, energy) ** 2 - sum(np.add.outer(p, p) ** 2 for p in momentum)
    found = pair_features(jnp.stack([pt, eta, phi, np.log(pt)], axis=1))[:, :, 2]
    apart = ~np.eye(6, dtype=bool)
    np.testing.assert_allclose(np.exp(2 * found[apart]), mass2[apart], rtol=1e-3)
