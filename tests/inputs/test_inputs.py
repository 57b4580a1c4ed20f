from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtag import JaxtagError, Jets
from jaxtag.images import drop_soft_pixels, image_mass, mass_by_step, pixelate, preprocess
from jaxtag.inputs import ImageInputs, ParticleImageInputs, SequenceInputs
from jaxtag.jets.particle_types import UNKNOWN_CHARGED, charge_sign
from jaxtag.layers import Step
from jaxtag.substructure import features
from jaxtag.taggers.named import default_tagger
from jaxtag.taggers.typical import Typical

STEP = Step(jnp.arange(40), jnp.ones(40, bool), jax.random.key(0))


def offsets(jet):
    real = jet.pt > 0
    pt, eta, phi = (np.float64(x[real]) for x in (jet.pt, jet.eta, jet.phi))
    transverse = (pt * np.exp(1j * phi)).sum()
    return (
        pt,
        eta - np.arcsinh((pt * np.sinh(eta)).sum() / abs(transverse)),
        np.angle(np.exp(1j * phi) / transverse),
        jet.pid[real],
    )


def kind(pid):
    return {11: 2, 13: 3, 22: 4, 130: 1}.get(abs(pid), 0)


def test_particle_images_are_histograms_by_type(pf):
    inputs, lost = ParticleImageInputs(half_width=0.3), 0
    for index, image in enumerate(inputs(pf.jets[:40])):
        pt, eta, phi, pid = offsets(pf.jets[index])
        points, bins = (
            (eta, phi, list(map(kind, pid))),
            (*[np.linspace(-0.3, 0.3, 34)] * 2, np.arange(6) - 0.5),
        )
        expected = np.concatenate(
            [np.histogramdd(points, bins, weights=x)[0] for x in (pt, None)], axis=2
        )
        np.testing.assert_allclose(image, expected, rtol=1e-5)
        lost += len(pt) - expected[..., 5:].sum()
    assert inputs.encode_and_count(pf.jets[:40])[1].sum() == lost > 0


def test_sequences_hold_the_papers_nine_numbers(pf):
    inputs = SequenceInputs(length=20)
    for index, sequence in enumerate(inputs(pf.jets[:40])):
        pt, eta, phi, pid = offsets(pf.jets[index])
        kinds = np.array(list(map(kind, pid)))
        charge = np.sign(pid) * np.array([1, 0, -1, -1, 0])[kinds]
        expected = np.column_stack([pt, eta, phi, charge, np.eye(5)[kinds]])[:20]
        np.testing.assert_allclose(
            sequence, np.pad(expected, ((0, 20 - len(expected)), (0, 0))), atol=1e-5
        )
    assert inputs.encode_and_count(pf.jets[:40])[1].sum() == np.count_nonzero(pf.jets.pt[:40, 20:])
    assert SequenceInputs(length=None).encode_and_count(pf.jets)[1].sum() == 0


@pytest.mark.parametrize(
    "inputs",
    [ParticleImageInputs(types=False), SequenceInputs(types=False), ImageInputs(zoom=3.75)],
    ids=str,
)
def test_inputs_depend_on_neither_order_nor_padding_nor_azimuth(inputs, pf, scramble):
    jets = pf.jets[:40]
    turned = scramble(replace(jets, phi=(jets.phi + 2.0) % (2 * np.pi)))
    same = np.isclose(inputs(turned), inputs(jets), atol=1e-3).reshape(40, -1).all(axis=1)
    assert same.sum() >= 39  # a particle may lie on a pixel's edge


def test_types_are_needed_only_if_they_are_read(fat):
    with pytest.raises(JaxtagError, match="needs particle types"):
        SequenceInputs()(fat.jets[:2])
    assert ParticleImageInputs(types=False)(fat.jets[:2]).shape == (2, 33, 33, 2)


def test_mirroring_keeps_the_centre_and_happens_only_in_training(fat):
    inputs = ImageInputs(mirror=True, mirror_phi=True)
    images = inputs(fat.jets[:40])
    mirrored = np.asarray(inputs.augment((images, []), STEP)[0])[:, 1:, 1:]
    forms = [np.flip(images[:, 1:, 1:], axes) for axes in ((), 1, 2, (1, 2))]
    matches = np.array([(mirrored == form).all(axis=(1, 2)) for form in forms])
    assert matches.any(axis=0).all()
    assert matches.any(axis=1).all()


def test_hardening_scales_a_whole_batch_by_one_gaussian_factor():
    def factors(key):
        return (
            ImageInputs(energy_jitter=0.1)
            .augment((jnp.ones((40, 1, 1)), []), STEP._replace(key=key))[0]
            .ravel()
        )

    drawn = jax.vmap(factors)(jax.random.split(STEP.key, 2000))
    assert (drawn == drawn[:, :1]).all()
    assert (drawn.mean(), drawn.std()) == pytest.approx((1, 0.1), abs=0.01)


def test_a_threshold_empties_exactly_the_soft_pixels(fat):
    images = preprocess(fat.jets[:40], "minimal")
    np.testing.assert_array_equal(
        ImageInputs(scale=1.0, threshold=5.0)(fat.jets[:40]), images * (images >= 5)
    )
    shared = Jets.from_pt_eta_phi([3, 3, 3], [0.01, 0.02, 0.5], [0.01, 0.02, 0])
    assert drop_soft_pixels(shared, 5).pt.tolist() == [3, 3, 0]


def test_constituents_outside_an_image_are_counted():
    jet = Jets.from_pt_eta_phi([[100, 1, 1, 1]], [[0, 1.9, 2.1, 0]], [[0, 0, 0, 3.0]])
    assert [ImageInputs(zoom=zoom).encode_and_count(jet)[1].sum() for zoom in (1.0, 2.0)] == [2, 3]


@pytest.mark.slow
def test_image_mass_is_that_of_the_pixel_centres(fat):
    jets = fat.jets[:40]
    step = np.pi / 36
    centred = replace(
        jets, eta=(np.floor(jets.eta * 10) + 0.5) / 10, phi=(np.floor(jets.phi / step) + 0.5) * step
    )
    expected = features(centred, ["m"], radius=1.5)["m"]
    for quantity in ("et", "e"):
        np.testing.assert_allclose(mass_by_step(centred, quantity)["pixelate"], expected, rtol=1e-3)
    steps = mass_by_step(jets, "et")
    np.testing.assert_allclose(
        [steps["shift"], steps["flip"]], [steps["pixelate"], steps["rotate"]], rtol=1e-4
    )
    assert (steps["crop"] <= steps["flip"] + 1e-3).all()
    assert image_mass(
        pixelate(Jets.from_pt_eta_phi([50, 50], [0.05, 0.05], [0.01, 0.01 + np.pi / 2]))
    ) == pytest.approx(50 * 2**0.5)


def test_the_radius_is_judged_from_the_constituents(fat, pf):
    wider = replace(pf.jets, eta=2 * pf.jets.eta, phi=2 * pf.jets.phi)
    assert [Typical.of(jets).radius for jets in (pf.jets, wider, fat.jets)] == [
        0.4,
        0.8,
        1.5,
    ]


def test_charges_alone_serve_only_a_tagger_made_for_them(pf):
    jets = pf.jets[:40]
    charges = replace(jets, pid=UNKNOWN_CHARGED * np.asarray(charge_sign(jets.pid)))
    inputs = default_tagger("gru", charges).inputs
    np.testing.assert_array_equal(inputs(jets), inputs(charges))
    with pytest.raises(JaxtagError, match="only charges"):
        SequenceInputs()(charges)
