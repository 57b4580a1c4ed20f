"""The models from beyond the papers, as whole taggers."""

from dataclasses import replace

import jax
import numpy as np
import pytest

from jaxtag import JaxtagError, Jets, Labelled, Tagger, default_recipe, default_tagger
from jaxtag.inputs import AlignedImageInputs, SetInputs
from jaxtag.jets.kinematics import principal_offsets
from jaxtag.mixtures import fit_on_mixtures
from jaxtag.models import Transformer
from jaxtag.taggers.typical import Typical


def untrained(model, jets):
    tagger = default_tagger(model, jets)
    found = jax.jit(tagger.model.init)(jax.random.key(0), tagger.inputs(jets[:2]))
    return replace(tagger, weights=jax.device_get(found["params"]))


@pytest.mark.parametrize("model", ["pfn", "transformer", "subjet_net", "wide_convnet"])
def test_scores_ignore_order_padding_and_other_jets_and_need_one_constituent(model, fat, scramble):
    tagger, jets = untrained(model, fat.jets), fat.jets[:40]
    scores = tagger.score(jets)
    assert np.ptp(scores) > 1e-3
    np.testing.assert_allclose(tagger.score(scramble(jets, extra=70)), scores, atol=2e-5)
    np.testing.assert_allclose(tagger.score(jets[7]), scores[7], atol=2e-5)
    single = replace(jets[:2], pt=jets.pt[:2] * (np.arange(jets.pt.shape[1]) < [[1], [0]]))
    assert np.isnan(tagger.score(single)).tolist() == [False, True]


def test_the_efn_is_infrared_and_collinear_safe_and_the_pfn_is_not(pf):
    pt, eta, phi = (x[:30] for x in (pf.jets.pt, pf.jets.eta, pf.jets.phi))
    jets = Jets.from_pt_eta_phi(pt, eta, phi)
    changed = Jets.from_pt_eta_phi(
        np.hstack([0.3 * pt, 0.7 * pt, 1e-7 * pt]),
        np.hstack([eta, eta, eta + 0.2]),
        np.hstack([phi, phi, phi]),
    )
    efn, pfn = (untrained(model, jets) for model in ("efn", "pfn"))
    np.testing.assert_allclose(efn.score(changed), efn.score(jets), atol=1e-5)
    assert efn.score(jets).std() > 1e-3
    assert np.abs(pfn.score(changed) - pfn.score(jets)).max() > 1e-2


def test_alignment_undoes_any_shift_turn_and_mirror(rng):
    pt, points = rng.exponential(size=20), rng.normal(size=(2, 20)) * [[1], [0.4]]
    along, across = principal_offsets(pt, *points)
    spread = np.linalg.eigvalsh(np.cov(points, aweights=pt, bias=True))
    np.testing.assert_allclose(
        [np.average(x**2, weights=pt) for x in (across, along)], spread, 1e-4
    )
    for _ in range(8):
        moved = np.linalg.qr(rng.normal(size=(2, 2)))[0] * rng.choice([-1, 1], 2) @ points + 0.3
        np.testing.assert_allclose(principal_offsets(pt, *moved), (along, across), atol=1e-4)


def test_an_aligned_image_holds_the_pt_that_is_not_counted_as_left_out(fat):
    jets, inputs = fat.jets[:20], AlignedImageInputs(half_width=3.2, logarithmic=False)
    np.testing.assert_allclose(inputs(jets).sum(axis=(1, 2)), jets.pt.sum(axis=1), rtol=1e-5)
    assert not inputs.encode_and_count(jets)[1].any()
    assert replace(inputs, half_width=1.0).encode_and_count(jets)[1].any()


def test_towers_are_recognised_and_their_place_within_a_cell_does_not_matter(fat, pf):
    assert [Typical.of(x).towers for x in (fat.jets, pf.jets)] == [True, False]
    two_hardest = replace(pf.jets, pt=pf.jets.pt * (np.arange(pf.jets.pt.shape[1]) < 2))
    assert not Typical.of(two_hardest).towers
    jets = fat.jets[:20]
    moved = replace(jets, eta=(np.floor(jets.eta * np.float32(10)) + 0.2).astype("f4") / 10)
    inputs = SetInputs(types=False, towers=True)
    np.testing.assert_allclose(inputs(moved), inputs(jets), atol=1e-5)


@pytest.mark.slow
def test_the_transformer_learns_from_mixtures(pf, rng):
    jets, flipped = pf.jets, np.where(rng.random(len(pf.labels)) < 0.1, 1 - pf.labels, pf.labels)
    order = rng.permutation(len(jets))
    train, validation = (Labelled(jets[x], flipped[x]) for x in np.split(order, [len(order) // 2]))
    tagger = Tagger(default_tagger("transformer", jets).inputs, Transformer(16, 1, 1))
    recipe = replace(default_recipe("transformer", len(train.jets)), batch_size=32, epochs=4)
    trained = fit_on_mixtures(tagger, train, validation, recipe=recipe)
    unseen = pf.select(order[len(order) // 2 :])
    assert unseen.roc(trained.score(unseen.jets)).auc().value > 0.74


def test_too_many_constituents_for_the_transformer_are_refused(fat, rng):
    huge = Jets.from_pt_eta_phi(*rng.random((3, 1, 1025)))
    with pytest.raises(JaxtagError, match="up to 1,024 constituents"):
        untrained("transformer", fat.jets).score(huge)
