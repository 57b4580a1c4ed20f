"""The fused CPU kernel gives what the layers' portable definitions give, whatever a network does between them."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxtag
from jaxtag import layers
from jaxtag.models import PFN, SubjetNet, Transformer, transformer

KERNEL = "@jaxtag_fused_layers"


def particles(rng, jets, slots, features):
    """With padding anywhere, an empty jet, a jet of one, and a full one."""
    x = rng.normal(size=(jets, slots, features)).astype(np.float32)
    real = rng.random((jets, slots)) < rng.random((jets, 1))
    real[0], real[1], real[2] = False, np.arange(slots) == 2, True
    x[:, :, 0] = np.abs(x[:, :, 0]) / slots * real
    return x


def random_weights(model, x, rng):
    return jax.tree.map(
        lambda x: rng.normal(0, (x.shape[-2] if x.ndim > 1 else 4) ** -0.5, x.shape).astype("f4"),
        jax.eval_shape(model.init, jax.random.key(0), x),
    )


def assert_fusing_changes_nothing(model, x, rng, *, wrt=0):
    weights = random_weights(model, x, rng)

    def apply(weights, x):
        return model.apply(weights, x, mutable="batch_stats")[0]

    def with_gradients(apply):
        def loss(weights, x):
            output = apply(weights, x)
            return jnp.sin(output / 20 + 1).sum(), output

        return jax.tree.leaves(jax.jit(jax.grad(loss, wrt, has_aux=True))(weights, x))

    for found, expected in zip(*map(with_gradients, (layers.fused(apply), apply)), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-4 * np.abs(expected).max() + 1e-7)
    return jax.jit(layers.fused(apply)).lower(weights, x).as_text().count(KERNEL)


class Unlike(nn.Module):
    """Odd widths, small heads, learned norms, smooth activations, messages and three kinds of pooling."""

    @nn.compact
    def __call__(self, x):
        mask = layers.real_particles(x)
        h = nn.gelu(layers.Dense(21)(x, mask))
        h += layers.SelfAttention(3, head_size=5)(layers.LayerNorm()(h, mask), mask)
        pairs = layers.outer_sum(*(layers.Dense(7)(h, mask) for _ in range(2)), mask)
        pairs = jnp.concatenate([nn.silu(pairs), layers.PairDense(2)(pairs, mask)], axis=3)
        h -= layers.SelfAttention(2, 24)(h, mask, jnp.tanh(layers.PairDense(2)(pairs, mask)))
        h = jnp.concatenate([layers.RMSNorm()(h, mask), layers.sum_pairs(pairs, mask) / 9], axis=2)
        h = jnp.concatenate(
            [h, layers.weighted_sums(pairs, layers.Dense(19)(h, mask), mask) / 99], 2
        )
        gate = nn.sigmoid(layers.Dense(1)(h, mask))
        pools = layers.max_pool(nn.relu(h), mask), layers.mean_pool(h * gate + 1, mask)
        return jnp.hstack([*pools, layers.sum_pool(h**2, mask)])


class Interrupted(nn.Module):
    """Flax's own layers and plain JAX, between jaxtag's."""

    @nn.compact
    def __call__(self, x):
        mask = layers.real_particles(x)
        h = layers.Dense(16)(x, mask)
        pairs = layers.outer_sum(h, -h, mask)
        whole_jet = layers.mean_pool(h, mask)[:, None] + self.param("shift", nn.zeros, (1, 1, 16))
        h = nn.softplus(h + 1) * layers.Dense(16)(h + whole_jet, mask) + nn.Dense(16)(h)
        h += layers.SelfAttention(1)(h, mask, jnp.cos(pairs[..., :1]))
        hard = mask & (x[:, :, 3] > 0)
        h = layers.Dense(16)(h + layers.sum_pairs(pairs, mask), hard)
        return jnp.hstack([layers.sum_pool(h, mask), (h + 2).mean(axis=1)])


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (PFN((48,), energy_flow=True), (3, 5, 8)),
        (PFN((10, 80, 33)), (37, 70, 14)),
        (Transformer(48, 3, 2), (19, 37, 9)),
        (SubjetNet(24, 2, 3), (7, 21, 14)),
        (Unlike(), (7, 35, 5)),
    ],
)
def test_a_network_of_layers_is_one_kernel_with_the_same_values_and_gradients(model, shape, rng):
    assert assert_fusing_changes_nothing(model, particles(rng, *shape), rng) == 1


def test_other_code_between_layers_runs_as_written(rng):
    x = particles(rng, 5, 19, 6)
    assert assert_fusing_changes_nothing(Interrupted(), x, rng, wrt=(0, 1)) > 1


class Graph(nn.Module):
    """Edges, with batch statistics; and beside pairs of the same shape."""

    @nn.compact
    def __call__(self, x):
        mask = layers.real_particles(x)
        h = layers.EdgeConv((9, 20), 3)(x, x[:, :, 1:3], mask, True)
        edges = layers.gather_neighbours(h, layers.nearest_neighbours(x, mask, x.shape[1]), mask)
        edges = jnp.concatenate([edges - h[:, :, None], nn.silu(edges) * x[:, :, None, :1]], axis=3)
        edges = layers.LayerNorm()(layers.Dense(20)(edges, mask), mask)
        mixed = layers.Dense(4)(edges + layers.outer_sum(h, h, mask), mask) + layers.PairDense(4)(
            edges, mask
        )
        parts = edges.sum(axis=2), jnp.cos(edges).sum(axis=2), mixed.mean(axis=2)
        return layers.mean_pool(jnp.concatenate(parts, axis=2), mask)


def test_edges_and_their_batch_statistics_are_fused(rng):
    assert assert_fusing_changes_nothing(Graph(), particles(rng, 19, 21, 5), rng, wrt=(0, 1)) > 3


@pytest.mark.parametrize("seed", range(4))
def test_random_networks_are_unchanged_by_fusing(seed, rng):
    class Random(nn.Module):
        @nn.compact
        def __call__(self, x):
            choices, mask = np.random.default_rng(seed), layers.real_particles(x)
            width = int(choices.integers(2, 40))
            values = [layers.Dense(width)(x, mask)]
            steps = [
                lambda a, b: layers.Dense(width)(jnp.concatenate([a, b], axis=2), mask),
                lambda a, b: layers.LayerNorm()(a - b + values[0] / 3, mask),
                lambda a, b: layers.SelfAttention(2, width)(a, mask),
                lambda a, b: layers.sum_pairs(nn.relu(layers.outer_sum(a, b, mask)), mask) / 9,
                lambda a, b: jnp.sin(a) + b,
                lambda a, b: a * nn.sigmoid(b),
                lambda a, b: 1 - nn.relu(a),
                lambda a, b: a + layers.mean_pool(b, mask)[:, None],
            ]
            for step in choices.integers(len(steps), size=10):
                values.append(steps[step](values[-1], values[choices.integers(len(values))]))
            return jnp.hstack([layers.mean_pool(values[-1], mask), values[5].sum(axis=1)])

    assert assert_fusing_changes_nothing(Random(), particles(rng, 4, 18, 3), rng, wrt=(0, 1))


def test_an_edit_to_the_transformers_block_takes_effect(rng, monkeypatch):
    class Halved(transformer.Block):
        def __call__(self, h, pairs, mask):
            return super().__call__(h, pairs, mask) / 2 + h**2

    model, x = Transformer(16, 1, 1), particles(rng, 4, 6, 8)
    weights = random_weights(model, x, rng)
    before = layers.fused(model.apply)(weights, x)
    monkeypatch.setattr(transformer, "Block", Halved)
    after = layers.fused(model.apply)(weights, x)
    assert not np.allclose(before, after, atol=1e-3)
    np.testing.assert_allclose(after, model.apply(weights, x), atol=1e-4)


def test_a_users_function_named_relu_is_not_taken_for_jaxs(rng):
    @jax.jit
    def relu(x):
        return jnp.abs(x)

    class Named(nn.Module):
        @nn.compact
        def __call__(self, x):
            mask = layers.real_particles(x)
            return layers.sum_pool(relu(layers.Dense(4)(x, mask)), mask)

    assert assert_fusing_changes_nothing(Named(), particles(rng, 4, 6, 3), rng)


def test_particles_have_gradients_and_padding_is_never_read(rng):
    model, x = Transformer(16, 1, 1), particles(rng, 4, 6, 8)
    weights = random_weights(model, x, rng)
    x[:, :, 1:] = np.where(x[:, :, :1] > 0, x[:, :, 1:], np.nan)
    total = jax.jit(lambda x: layers.fused(model.apply)(weights, x)[2:].sum())
    slope, step = jax.grad(total)(x), np.zeros_like(x)
    step[2, 3, 1] = 1e-3
    assert np.isfinite(slope).all()
    difference = float(total(x + step) - total(x - step)) / 2e-3
    assert float(slope[2, 3, 1]) == pytest.approx(difference, rel=0.05, abs=0.02)


def test_one_switch_turns_the_kernels_off_and_allows_forward_derivatives(rng):
    model, x = PFN(), particles(rng, 4, 6, 8)
    weights, apply = random_weights(model, x, rng), jax.jit(layers.fused(model.apply))
    assert KERNEL in apply.lower(weights, x).as_text()
    with jaxtag.lowerings(False):
        assert KERNEL not in apply.lower(weights, x).as_text()
        forward = jax.jacfwd(apply, 1)(weights, x)
    np.testing.assert_allclose(forward, jax.jacrev(apply, 1)(weights, x), atol=1e-4)


@pytest.mark.parametrize("model", [PFN((16,), (4,)), Graph()])
@pytest.mark.slow
def test_jets_without_a_gradient_change_no_other_jets_gradient(model, rng):
    x = particles(rng, 9, 7, 8)
    weights, counted = random_weights(model, x, rng), (np.arange(9) % 3 == 2)[:, None]

    def gradients(apply):
        def loss(weights, x):
            return (apply(weights, x) * counted).sum()

        return jax.tree.leaves(jax.jit(jax.grad(loss, (0, 1)))(weights, x))

    def apply(weights, x):
        return model.apply(weights, x, mutable="batch_stats")[0]

    for found, expected in zip(gradients(layers.fused(apply)), gradients(apply), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-4 * np.abs(expected).max() + 1e-6)
