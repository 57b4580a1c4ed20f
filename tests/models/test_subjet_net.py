"""The subjet network's four-momenta and symmetries, against plain relativistic kinematics in float64."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.linalg import expm

from jaxtag import JaxtagError, Jets, layers
from jaxtag.inputs import MomentumInputs
from jaxtag.layers.step import Step
from jaxtag.models import SubjetNet

METRIC = np.diag([1.0, -1, -1, -1])
INPUTS = MomentumInputs(types=False, jet_eta=True)
UNIT = 80 * INPUTS.scale * INPUTS.angle_scale  # of the momenta, in GeV


def in_the_laboratory(jets):
    pt, eta, phi = (np.asarray(x, float) for x in (jets.pt, jets.eta, jets.phi))
    return pt[..., None] * np.dstack([np.cosh(eta), np.cos(phi), np.sin(phi), np.sinh(eta)])


@pytest.fixture(scope="module")
def jets(fat):
    ordered = np.argsort(-fat.jets.pt[:12], axis=1, kind="stable")
    return fat.jets[:12].map_slots(lambda x: np.take_along_axis(x, ordered, axis=1))


@pytest.fixture(scope="module")
def network(jets):
    model = SubjetNet(16, 2, 4, (8,))
    weights = jax.jit(model.init)(jax.random.key(0), INPUTS(jets))
    return jax.jit(lambda x: layers.fused(model.apply)(weights, x))


def test_the_inputs_have_the_laboratorys_invariants(jets):
    x = INPUTS(jets)
    for features, p, pt in zip(x, in_the_laboratory(jets), jets.pt, strict=True):
        features, p = features[: (pt > 0).sum()], p[pt > 0] / UNIT
        momenta, total = features[:, 8:12].astype(float), p.sum(axis=0)
        np.testing.assert_allclose(momenta @ METRIC @ momenta.T, p @ METRIC @ p.T, atol=1e-6)
        mass = np.sqrt(total @ METRIC @ total + 0.01**2)
        np.testing.assert_allclose(features[:, 13], 3 * (mass - 0.8), atol=1e-4)
        np.testing.assert_allclose(features[:, 16] / 10, p @ METRIC @ total / mass, atol=2e-4)
        jet_eta = np.arcsinh(total[3] / np.hypot(*total[1:3]))
        np.testing.assert_allclose(features[:, 21], jet_eta, atol=1e-5)


def test_a_lorentz_transformation_of_the_momenta_changes_no_logit(jets, network, rng):
    x = INPUTS(jets)
    expected = network(x)

    def after(matrix):
        changed = x.copy()
        changed[:, :, 8:12] = x[:, :, 8:12] @ matrix.T
        return np.abs(network(changed) - expected).max()

    for _ in range(5):
        generator = rng.normal(0, 0.4, (4, 4))
        assert after(expm(METRIC @ (generator - generator.T))) < 1e-4
        assert after(expm(generator - generator.T)) > 1e-2  # a rotation of all four axes is none


def test_turning_about_the_beams_or_boosting_along_them_changes_no_input(jets):
    inputs = MomentumInputs(types=False, centroid=True)
    moved = replace(jets, eta=jets.eta + np.float32(1.3), phi=jets.phi + np.float32(2.1))
    np.testing.assert_allclose(inputs(moved), inputs(jets), atol=2e-3)


def test_the_mirror_in_eta_also_mirrors_the_jets_axis(jets):
    inputs = replace(INPUTS, mirror=True)
    step = Step(np.arange(12), np.ones(12, bool), jax.random.key(0))
    found = inputs.expand(inputs.augment(inputs.encode(jets), step))
    same, mirrored = (
        np.isclose(found, inputs(x), atol=1e-3).all(axis=(1, 2))
        for x in (jets, replace(jets, eta=-jets.eta))
    )
    assert (same ^ mirrored).all()
    assert 0 < mirrored.sum() < 12


def test_new_subjets_are_soft_cones_with_the_invariants_of_their_particles(rng):
    pt, (eta, phi) = rng.dirichlet(np.ones(9))[None], rng.normal(0, 0.3, (2, 1, 9))
    (p,) = in_the_laboratory(Jets.from_pt_eta_phi(pt, eta, phi))
    mask, (shares, *others) = pt > 0, (x.astype("f4") for x in (pt, eta, phi, np.log(pt), p[None]))
    pairs = layers.pair_features(*others[:3], mask)
    found, _ = layers.Subjets().init_with_output(jax.random.key(0), pairs, others[3], shares, mask)

    distances = np.sqrt(2 * p @ METRIC @ p.T / (pt * pt.T) + 1e-5)  # as pair_features softens them
    weights = 1 / (1 + (distances[:, None] / np.geomspace(0.05, 0.9, 8)[:, None]) ** 5)
    subjets, total = weights @ p, p.sum(axis=0)
    own, rest = ((x @ METRIC * x).sum(axis=2) for x in (subjets, total - subjets))
    expected = [
        3 * own,
        40 * own,
        3 * rest,
        subjets @ METRIC @ total,
        weights @ pt[0],
        0.05 * weights.sum(axis=2),
    ]
    np.testing.assert_allclose(found.reshape(9, 8, 6), 3 * np.tanh(np.dstack(expected)), atol=2e-4)


def test_a_jet_of_one_particle_has_inputs_of_an_ordinary_size(jets):
    single = replace(jets, pt=jets.pt * (np.arange(jets.pt.shape[1]) < 1))
    assert np.abs(INPUTS(single)).max() < 7


def test_half_precision_is_refused(jets):
    x = INPUTS(jets).astype(jax.numpy.bfloat16)
    with pytest.raises(JaxtagError, match="needs float32, and not bfloat16"):
        jax.eval_shape(SubjetNet().init, jax.random.key(0), x)
