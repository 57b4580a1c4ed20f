import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.signal import correlate
from scipy.special import expit

from jaxtag import deposit
from jaxtag.ops import batch_norm, conv, gru, pool

# batch, channels, height, width, features, kernel size, padding
LAYERS = [
    (3, 1, 40, 40, 8, 4, 1),
    (17, 8, 19, 21, 10, 4, 1),
    (39, 5, 18, 12, 4, 4, 0),
    (3, 8, 39, 39, 8, 4, 2),
    (2, 6, 9, 5, 6, 2, 1),
    (2, 3, 12, 18, 5, 8, 1),
    (2, 3, 7, 7, 4, 1, 2),
]


def value_and_gradients(function, *operands):
    @jax.jit
    def run(*operands):
        value, pull_back = jax.vjp(function, *operands)
        return value, *pull_back(
            jnp.cos(jnp.arange(value.size, dtype=value.dtype)).reshape(value.shape)
        )

    return run(*operands)


def assert_same(ours, expected, tolerance=2e-5):
    for a, b in zip(ours, expected, strict=True):
        np.testing.assert_allclose(a, b, atol=tolerance * np.abs(b).max())


def operands(rng, batch, channels, height, width, features, size):
    shapes = (batch, channels, height, width), (size, size, channels, features), (features,)
    return [rng.normal(size=shape).astype(np.float32) for shape in shapes]


@pytest.fixture(autouse=True)
def full_precision():
    with jax.default_matmul_precision("highest"):
        yield


@pytest.mark.parametrize("layer", LAYERS)
def test_convolution_matches_xla_with_its_gradients(layer, rng):
    arrays = operands(rng, *layer[:-1])
    ours, xla = (partial(f, padding=layer[-1]) for f in (conv.conv_relu, conv.portable_conv_relu))
    assert_same(value_and_gradients(ours, *arrays), value_and_gradients(xla, *arrays))
    assert_same([ours(*arrays)], [xla(*arrays)])  # without a gradient it takes another path


def test_convolution_matches_scipy(rng):
    x, kernel, bias = operands(rng, 1, 3, 9, 20, 2, 4)
    padded = np.pad(x[0], ((0, 0), (1, 1), (1, 1)))
    maps = [
        correlate(padded, kernel[..., f].transpose(2, 0, 1), "valid")[0] + bias[f] for f in range(2)
    ]
    assert_same(conv.conv_relu(x, kernel, bias, 1), [np.maximum(maps, 0)])


def test_convolution_passes_nan_on_and_maps_over_weights(rng):
    x, kernel, bias = operands(rng, 2, 2, 20, 20, 3, 4)
    both = jax.vmap(lambda k: conv.conv_relu(x, k, bias, 1))(jnp.stack([kernel, kernel * np.nan]))
    assert_same([both[0]], [conv.portable_conv_relu(x, kernel, bias, 1)])
    assert np.isnan(both[1]).all()


@pytest.mark.parametrize(
    ("shape", "size"), [((9, 8, 38, 38), 2), ((2, 3, 9, 7), 2), ((2, 3, 13, 10), 4)]
)
def test_pooling_matches_xla_even_with_ties(shape, size, rng):
    x = rng.integers(-2, 3, shape).astype(np.float32)
    ours, xla = (partial(f, size=size) for f in (pool.max_pool, pool.portable_max_pool))
    assert_same(value_and_gradients(ours, x), value_and_gradients(xla, x))


def test_the_gradients_that_accelerators_use_are_right(monkeypatch, rng):
    for module in (conv, pool):
        monkeypatch.setattr(module, "lower", lambda portable, cpu, *arrays: portable(*arrays))
    arrays = operands(rng, 2, 3, 11, 9, 4, 4)
    ours = value_and_gradients(lambda *a: pool.max_pool(conv.conv_relu(*a, 1), 2), *arrays)
    xla = value_and_gradients(
        lambda *a: pool.portable_max_pool(conv.portable_conv_relu(*a, 1), 2), *arrays
    )
    assert_same(ours, xla)


@pytest.mark.parametrize("shape", [(35, 13, 18, 10, 40), (2, 8, 8, 16, 16), (1, 33, 9, 3, 1)])
def test_winograd_matches_xla_with_its_gradients(shape, rng):
    x, kernel = (
        rng.normal(size=size).astype(np.float32) for size in (shape[:4], (5, 5, *shape[3:]))
    )
    assert_same(
        *(value_and_gradients(f, x, kernel) for f in (conv.valid_conv, conv.portable_valid_conv)),
        1e-4,
    )


@pytest.mark.parametrize(("jets", "units"), [(300, 40), (1, 3)])
def test_the_gru_matches_xla_with_its_gradients(jets, units, rng):
    lengths = (np.arange(jets, dtype=np.float32) * 5 + 7) % 13
    arrays = [
        0.3 * rng.normal(size=x).astype(np.float32)
        for x in ((jets, 12, 10), (10, 4 * units), (units, 3 * units))
    ]
    assert_same(
        *(
            value_and_gradients(partial(f, lengths), *arrays)
            for f in (gru.final_state, gru.portable_final_state)
        )
    )


def test_the_gru_follows_its_equations_even_when_saturated(rng):
    x, input_weights, weights = (rng.normal(size=shape) for shape in ((1, 6, 2), (2, 12), (3, 9)))
    x[0, 1] *= 300
    state = np.zeros(3)
    for step in x[0, :4]:
        (a, b, c, d), (e, f, g) = np.split(step @ input_weights, 4), np.split(state @ weights, 3)
        update = expit(b + f)
        state = (1 - update) * np.tanh(d + expit(a + e) * (c + g)) + update * state
    operands = (np.float32(array) for array in ([4], x, input_weights, weights))
    np.testing.assert_allclose(gru.final_state(*operands)[0], state, atol=1e-4)


def test_normalisation_matches_xla_with_its_gradients(monkeypatch, rng):
    arrays = [rng.normal(size=shape).astype(np.float32) for shape in ((6, 7, 21), 21, 21)]

    def run():
        return value_and_gradients(
            lambda *a: batch_norm.batch_norm(*a, jnp.ones(6), True, None)[0], *arrays
        )

    ours = run()
    monkeypatch.setattr(batch_norm, "lower", lambda portable, cpu, *arrays: portable(*arrays))
    assert_same(ours, run())


@pytest.mark.parametrize("add", [deposit.by_scatter, deposit.by_product])
@pytest.mark.parametrize("cells", [1, 1600, 5445])
def test_deposits_add_up_with_and_without_scatter(add, cells, rng):
    cell, values = (
        np.r_[0, cells - 1, rng.integers(cells, size=298)],
        rng.random((300, 2), np.float32),
    )
    expected = np.stack([np.bincount(cell, x, cells) for x in values.T], axis=1)
    np.testing.assert_allclose(
        add(np.r_[cell, -1, cells], np.r_[values, values[:2]], cells), expected, rtol=1e-5
    )


@pytest.mark.slow
def test_cpu_kernels_are_right_without_wide_vectors(tmp_path):
    generic = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--numprocesses=0",
        Path(__file__).parent,
        "-k",
        "matches_xla_with or matches_portable",
    ]
    done = subprocess.run(
        command, env=os.environ | generic, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout
