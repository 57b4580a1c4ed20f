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

from jaxtag.ops import conv, pool

# batch, channels, height, width, features, kernel size, padding
LAYERS = [
    (3, 1, 40, 40, 8, 4, 1),
    (17, 8, 19, 21, 10, 4, 1),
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


def assert_same(ours, expected):
    for a, b in zip(ours, expected, strict=True):
        np.testing.assert_allclose(a, b, atol=2e-5 * np.abs(b).max())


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
        Path(__file__).parent,
        "-k",
        "matches_xla_with or matches_portable",
    ]
    done = subprocess.run(
        command, env=os.environ | generic, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout
