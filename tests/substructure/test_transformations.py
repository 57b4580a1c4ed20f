"""The kernels inside a caller's own jit, vmap, shard_map and grad."""

import os
import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtag import Jets, clustering, images, substructure

MASSES_AND_TAUS = ("m", "m_sd", "tau1", "tau3", "tau2_sd", "htt_open_m_rec", "d2", "axis_minor")


def everything(jets):
    return (
        images.preprocess(jets),
        clustering.inclusive_jets(jets, "antikt", 0.4),
        clustering.exclusive_jets(jets, 3),
        substructure.trim(jets, radius=0.2, pt_fraction=0.05),
        substructure.lund_declusterings(jets),
        substructure.nsubjettiness(jets, 2, radius=1.5, axes="one_pass_kt"),
        substructure.features(jets, ["m_sd", "n2", "ptd", "htt_m_rec"], radius=1.5),
    )


def assert_same(a, b):
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-3, atol=1e-3), a, b)


@pytest.mark.slow
def test_jit_and_nested_vmap_match_the_host(fat):
    jets = fat.of_class(1)[:6]
    nested = jax.jit(jax.vmap(jax.vmap(everything)))(
        jax.tree.map(lambda x: x.reshape(2, 3, -1), jets)
    )
    assert_same(jax.tree.map(lambda x: x.reshape(6, *x.shape[2:]), nested), everything(jets))


def test_settings_can_be_traced(fat):
    jets, cuts = fat.jets[:5], [0.05, 0.3]
    scan = jax.jit(jax.vmap(lambda z_cut: substructure.soft_drop(jets, z_cut=z_cut, beta=0.0).mass))
    assert_same(
        scan(jnp.array(cuts)),
        np.array([substructure.mmdt(jets, z_cut=z_cut).mass for z_cut in cuts]),
    )


def check_shard_map(path):
    stored = np.load(path)
    jets = Jets.from_pt_eta_phi(*(stored[name][:8] for name in ("pt", "eta", "phi")))
    mesh, rows = (
        jax.sharding.Mesh(np.array(jax.devices("cpu")), "jets"),
        jax.sharding.PartitionSpec("jets"),
    )
    assert mesh.size == 4
    sharded = jax.jit(jax.shard_map(everything, mesh=mesh, in_specs=rows, out_specs=rows))
    assert_same(sharded(jets), jax.jit(everything)(jets))


@pytest.mark.slow
def test_shard_map_over_four_devices(data_folder):
    code = f"import runpy, sys; runpy.run_path({__file__!r})['check_shard_map'](sys.argv[1])"
    command = [sys.executable, "-c", code, data_folder / "fat_jets.npz"]
    done = subprocess.run(
        command,
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr


def smooth_observables(jet):
    values = substructure.features(jet, MASSES_AND_TAUS, radius=1.5)
    one_pass = substructure.nsubjettiness(jet, 2, radius=1.5, beta=2.0, axes="one_pass_kt")
    return jnp.stack([*values.values(), one_pass])


@pytest.fixture(scope="module")
def jacobian():
    return jax.jit(jax.vmap(jax.jacrev(smooth_observables)))


@pytest.mark.slow
def test_gradients_match_finite_differences(fat, jacobian, rng):
    jets = fat.of_class(1)[:24]
    jets = Jets(jets.pt, jets.eta, jets.phi, 0.05 * jets.pt)
    noise = rng.normal(size=(4, *jets.pt.shape)) * (jets.pt > 0)
    direction = Jets(noise[0] * jets.pt, noise[1], noise[2], noise[3] * jets.mass)
    gradient = jacobian(jets)
    assert not any(
        np.asarray(x).transpose(0, 2, 1)[jets.pt == 0].any() for x in jax.tree.leaves(gradient)
    )
    slope = sum(
        jax.tree.leaves(jax.tree.map(partial(np.einsum, "jok,jk->jo"), gradient, direction))
    )

    # Differences need float64, which also takes them through the portable clustering.
    with jax.enable_x64() if hasattr(jax, "enable_x64") else jax.experimental.enable_x64():
        values = jax.jit(jax.vmap(smooth_observables))
        ahead, behind = (
            np.asarray(values(jax.tree.map(lambda x, d, h=h: x + h * d, jets, direction)))
            for h in (1e-7, -1e-7)
        )
    np.testing.assert_allclose(slope, (ahead - behind) / 2e-7, rtol=0.01, atol=1e-3)


@pytest.mark.slow
def test_gradients_are_finite_for_the_smallest_jets(fat, jacobian):
    jets = fat.jets[:24]
    pt = jets.pt * (np.arange(jets.pt.shape[1]) < np.arange(24)[:, None] % 6)
    apart = np.arange(24)[:, None] < 12
    gradient = jacobian(
        Jets.from_pt_eta_phi(pt, np.where(pt > 0, jets.eta * apart, np.nan), jets.phi * apart)
    )
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(gradient))
