import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numba.core.codegen import get_host_cpu_features
from scipy.signal import correlate
from scipy.special import expit

from jaxtag._ops import batch_norm, conv, gru
from jaxtag._ops.conv_stack import Conv, conv_stack, portable_conv_stack
from jaxtag._utils import deposit
from jaxtag.images import preprocess

# batch, height, width, features, kernel size, pool size
STACKS = [
    (3, 40, 40, 8, 4, 2),
    (37, 17, 23, 10, 4, 3),
    (530, 6, 9, 3, 4, 1),
    (17, 9, 5, 6, 2, 2),
    (2, 42, 48, 5, 8, 2),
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
    for a, b in zip(*map(jax.tree.leaves, (list(ours), list(expected))), strict=True):
        np.testing.assert_allclose(a, b, atol=tolerance * np.abs(b).max())


def operands(rng, batch, height, width, features, size):
    def layer(channels):
        kernel = rng.normal(size=(size, size, channels, features)) / size
        return Conv(np.float32(kernel), np.float32(rng.normal(0.2, 0.1, features)))

    blocks = (layer(1), layer(features)), (layer(features),)
    return np.float32(rng.normal(size=(batch, height, width))), blocks


@pytest.fixture(autouse=True)
def full_precision():
    with jax.default_matmul_precision("highest"):
        yield


@pytest.mark.parametrize("stack", STACKS)
def test_convolution_matches_xla_with_its_gradients(stack, rng):
    arrays = operands(rng, *stack[:-1])
    ours, xla = (partial(f, pool=stack[-1]) for f in (conv_stack, portable_conv_stack))
    assert_same(value_and_gradients(ours, *arrays), value_and_gradients(xla, *arrays), 1e-4)
    assert_same([jax.jit(ours)(*arrays)], [xla(*arrays)])  # without a gradient it keeps no tape


def test_weights_get_xlas_gradients_from_real_sparse_images(fat, rng):
    x, blocks = np.log1p(preprocess(fat.jets[:20], "minimal")), operands(rng, 1, 1, 1, 8, 4)[1]
    ours, xla = (partial(f, x, pool=2) for f in (conv_stack, portable_conv_stack))
    assert_same(value_and_gradients(ours, blocks), value_and_gradients(xla, blocks), 2e-3)


def test_convolution_matches_scipy(rng):
    x, (block, _) = operands(rng, 1, 9, 20, 2, 4)
    maps = x
    for kernel, bias in block:
        padded, kernels = np.pad(maps, ((0, 0), (1, 1), (1, 1))), kernel.transpose(3, 2, 0, 1)
        maps = np.array([correlate(padded, k, "valid")[0] for k in kernels]) + bias[:, None, None]
        maps = maps.clip(0)
    assert_same(conv_stack(x, (block,), 1), [maps])


def test_convolution_keeps_nan_to_its_own_image_and_weights(rng):
    x, blocks = operands(rng, 2, 20, 20, 3, 4)
    x[1] = np.nan
    stacked = jax.tree.map(lambda w: np.stack([w, w * np.nan]), blocks)
    good, bad = jax.vmap(lambda blocks: conv_stack(x, blocks, 2))(stacked)
    assert_same(good[:1], portable_conv_stack(x[:1], blocks, 2))
    assert np.isnan(bad).all()
    assert np.isnan(good[1]).all()


@pytest.mark.parametrize("pool", [2, 4])
def test_pooling_matches_xla_even_with_ties(pool, rng):
    x = rng.integers(-2, 3, (9, 13, 10)).astype(np.float32)
    copy = (Conv(np.ones((1, 1, 1, 1), np.float32), np.ones(1, np.float32)),)
    ours, xla = (partial(f, pool=pool) for f in (conv_stack, portable_conv_stack))
    assert_same(*(value_and_gradients(f, x, (copy, copy)) for f in (ours, xla)))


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
@pytest.mark.parametrize("features", ["", "+avx"])
def test_cpu_kernels_are_right_without_wide_vectors(features, tmp_path):
    if features and features not in get_host_cpu_features().split(","):
        pytest.skip("this processor has no AVX")
    generic = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": features,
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
