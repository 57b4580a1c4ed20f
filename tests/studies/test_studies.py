import numpy as np
import pytest
from scipy.stats import pearsonr

from jaxtag import JaxtagError, Tagger, studies
from jaxtag.evaluation.kinematic_dependence import (
    rejection_against_pt,
)
from jaxtag.images import preprocess
from jaxtag.metrics import Roc
from jaxtag.substructure import features


@pytest.fixture(scope="module")
def network(data_folder):
    return Tagger.load(data_folder / "v1" / "convnet.tagger")


def test_pixel_correlations_are_pearsons(fat):
    images, found = preprocess(fat.jets), studies.pixel_correlation(fat.jets, fat.labels)
    for pixel in ((20, 20), (26, 20), (18, 27)):
        assert found[pixel] == pytest.approx(
            pearsonr(images[:, *pixel].astype(float), fat.labels).statistic, abs=1e-6
        )
    assert not found[~images.any(axis=0)].any()


@pytest.mark.slow
def test_the_last_layers_output_gives_the_score(network, fat):
    last = list(studies.layer_outputs(network, fat.jets[:20]).values())[-1]
    logits = last @ network.weights["output"]["kernel"] + network.weights["output"]["bias"]
    np.testing.assert_allclose(
        1 / (1 + np.exp(logits[:, 0] - logits[:, 1])), network.score(fat.jets[:20]), atol=1e-4
    )
    with pytest.raises(JaxtagError, match=r"an output of at least 1\.1"):
        studies.mean_activation_difference(network, fat, confidence=1.1)


def test_a_calibrated_cut_keeps_its_share(network, fat):
    found = studies.efficiencies(network, fat, {"top": fat.of_class(1), "qcd": fat.of_class(0)})
    assert found["top"].value == pytest.approx(0.5, abs=0.005)
    assert 1 / found["qcd"].value == pytest.approx(
        fat.roc(network.score(fat.jets)).rejection(0.5).value, rel=0.05
    )


def test_extremes_are_the_ends_of_the_ranking():
    found = studies.extremes(np.array([5, 9, 0, 3, 7, 1, 8, 2, 6, 4.0]))
    assert (set(found["signal"]), set(found["background"])) == ({1, 4, 6}, {2, 5, 7})


def test_scaling_the_energy_scales_masses_and_not_shapes(pf):
    before, after = (
        features(x, ["m", "ptd"], radius=0.4)
        for x in (pf.jets[:30], studies.scale_energy(pf.jets[:30], 1.25))
    )
    np.testing.assert_allclose(
        [after["m"], after["ptd"]], [1.25 * before["m"], before["ptd"]], rtol=1e-4
    )


def test_a_fall_begins_where_the_loss_lasts(rng):
    labels = np.arange(4000) % 2
    noise = rng.normal(size=4000)
    gaps = {0.1: 2, 1: 1.5, 2: 2, 5: 1.7, 10: 1}
    assert (
        studies.cutoff.onset({x: Roc(labels, noise + gap * labels) for x, gap in gaps.items()}) == 5
    )
    assert studies.cutoff.onset({x: Roc(labels, noise + labels) for x in gaps}) is None


def test_each_pt_bin_has_its_own_rejection(rng):
    labels, pt = np.arange(9000) % 2, np.repeat([100.0, 300, 500], 3000)
    labels[pt == 500] = 0
    low, high, empty = rejection_against_pt(
        labels, rng.normal(labels * (pt > 200)), pt, np.array([100, 200, 400, 500])
    )
    assert abs(low.value - 2) < 4 * low.error
    assert abs(high.value - 6.30) < 3 * high.error
    assert np.isnan(empty.value)
