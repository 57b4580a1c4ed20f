"""What a GPU or a TPU gets is plain JAX, and so is checked on any device."""

import subprocess
import sys
from functools import partial

import jax
import numpy as np
import pytest

from jaxtag._ops import gru, staged_gru
from tests._ops.test_kernels import assert_same, value_and_gradients


@pytest.fixture(autouse=True)
def full_precision():
    with jax.default_matmul_precision("highest"):
        yield


def test_the_gru_in_stages_matches_the_plain_one_also_under_vmap(rng, monkeypatch):
    monkeypatch.setattr(staged_gru, "FEWEST_JETS", 10)
    lengths = np.float32([rng.integers(0, most, 19) for most in (21, 7)])
    shapes = (19, 20, 5), (5, 32), (8, 24)
    arrays = [0.3 * rng.normal(size=(2, *x)).astype(np.float32) for x in shapes]
    forms = staged_gru.final_state, gru.portable_final_state
    assert_same(*(value_and_gradients(partial(jax.vmap(f), lengths), *arrays) for f in forms))


@pytest.mark.slow
def test_tracing_for_a_gpu_does_not_import_numba(data_folder):
    program = f"""
import sys, jax, jaxtag
jaxtag.devices.platform = lambda: "gpu"
jets = jaxtag.Jets(*[jax.ShapeDtypeStruct((8, 32), "float32")] * 4, jax.ShapeDtypeStruct((8, 32), "int32"))
for name in ("convnet", "fcn", "gru", "transformer"):
    jax.eval_shape(jaxtag.Tagger.load({str(data_folder / "v1")!r} + f"/{{name}}.tagger").score, jets)
jax.eval_shape(lambda x: jaxtag.clustering.merge_history(x, "kt"), jets)
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
