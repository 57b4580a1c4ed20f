from dataclasses import replace

import jax
import numpy as np
import pytest

from benchmarks.images import scipy_preprocess
from jaxtag import JaxtagError, Jets
from jaxtag.images import ETA_STEP, PHI_STEP, preprocess

MODES = ("minimal", "full")


def jet_at(*deposits):
    """A jet from (E_T, row, column), at the pixels' centres."""
    pt, row, column = np.array(deposits, float).T[:, None]
    return Jets.from_pt_eta_phi(pt, (row + 0.5) * ETA_STEP, (column + 0.5) * PHI_STEP)


def lit(image):
    return {
        (int(r) - 20, int(c) - 20): round(float(image[r, c]), 3)
        for r, c in np.argwhere(image > 1e-3)
    }


@pytest.mark.parametrize("mode", MODES)
def test_images_match_scipy(fat, pf, mode):
    for jets in (fat.jets[:300], replace(pf.jets, mass=0 * pf.jets.mass)[:100]):
        np.testing.assert_allclose(
            preprocess(jets, mode), scipy_preprocess(jets, mode), rtol=1e-4, atol=2e-3
        )


def test_second_maximum_goes_up_and_third_right():
    for side in (1, -1):
        jet = jet_at((100, 3, 34), (50, 3, 39), (20, 3 + 4 * side, 34))  # across φ = π
        assert lit(preprocess(jet, "minimal")[0]) == {(0, 0): 100, (0, 5): 50, (4 * side, 0): 20}
        assert lit(preprocess(jet, "full")[0]) == {(0, 0): 100, (5, 0): 50, (0, 4): 20}


def test_maxima_are_of_summed_pixels_and_shadow_their_neighbours():
    jet = jet_at((60, 0, 0), (60, 0, 0), (100, 1, 0), (10, 0, -6))
    assert lit(preprocess(jet, "full")[0]) == {(0, 0): 120, (6, 0): 10, (0, 1): 100}


def test_steps_without_their_maximum_are_skipped():
    one, two = jet_at((9, 2, 2), (1, 3, 1)), jet_at((9, 0, 0), (5, 7, 0), (1, 0, -1))
    for jet in (one, two):
        np.testing.assert_array_equal(preprocess(jet, "full"), preprocess(jet, "minimal"))
    assert not preprocess(jet_at((0, 0, 0))).any()


def test_energy_images_hold_the_energy(pf):
    jets = pf.jets[:100]
    energy = np.hypot(jets.pt * np.cosh(jets.eta), jets.mass)
    for quantity, expected in (("e", energy), ("et", energy / np.cosh(jets.eta))):
        images = preprocess(jets, "minimal", quantity=quantity)
        np.testing.assert_allclose(images.sum(axis=(1, 2)), expected.sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize("mode", MODES)
def test_images_ignore_order_padding_and_whole_pixel_moves(fat, scramble, rng, mode):
    jets = fat.jets[:200]
    expected = preprocess(jets, mode)
    np.testing.assert_allclose(preprocess(scramble(jets), mode), expected, atol=1e-3)
    rows, columns = rng.integers(-15, 15, (200, 1)), rng.integers(-72, 72, (200, 1))
    moved = Jets.from_pt_eta_phi(jets.pt, jets.eta + rows * ETA_STEP, jets.phi + columns * PHI_STEP)
    # Rounding can move a tower on a pixel's edge.
    assert np.isclose(preprocess(moved, mode), expected, atol=1e-3).all(axis=(1, 2)).mean() > 0.98


def test_preprocessing_works_inside_jit_and_vmap(fat):
    jets = fat.jets[:8]
    for transformed in (jax.jit(preprocess), jax.jit(jax.vmap(preprocess))):
        np.testing.assert_allclose(transformed(jets), preprocess(jets), atol=1e-3)


@pytest.mark.parametrize("setting", [{"mode": "ful"}, {"quantity": "pt"}, {"size": 0}])
def test_unknown_settings_are_refused(fat, setting):
    with pytest.raises(JaxtagError):
        preprocess(fat.jets[:1], **setting)


@pytest.mark.parametrize("count", [0, 50])
def test_known_jets_can_be_used_while_something_else_is_traced(count, fat):
    def total(weight):
        return (preprocess(fat.jets[:count]) * weight).sum()

    assert float(jax.jit(total)(2.0)) == pytest.approx(total(2.0), rel=1e-4)
