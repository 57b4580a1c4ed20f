import pickle
from dataclasses import replace

import jax
import numpy as np
import pytest
import xgboost
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.utils.class_weight import compute_sample_weight

from jaxtag import JaxtagError, Labelled, Tagger
from jaxtag.bdt import GradientBoosting, XGBoost
from jaxtag.data import read_jets
from jaxtag.data.tensors import read_tensors, write_tensors
from jaxtag.inputs import FeatureInputs, ImageInputs
from jaxtag.metrics import Roc
from jaxtag.models import ConvNet
from jaxtag.simulation import PtWindow, QuarkGluonSample, Sample
from jaxtag.taggers import Domain
from jaxtag.training import Recipe
from tests.own_code import DeepSets

FEATURES = FeatureInputs(("m_sd", "m", "tau2", "tau3", "tau2_sd", "tau3_sd"), 1.5)


@pytest.fixture(scope="module")
def splits(fat):
    return [
        Labelled(fat.jets[rows], fat.labels[rows]) for rows in np.split(np.arange(1200), [800, 900])
    ]


@pytest.fixture(scope="module")
def taggers(splits):
    untrained = {
        "bdt": Tagger(FEATURES, GradientBoosting()),
        "convnet": Tagger(ImageInputs("full"), ConvNet()),
    }
    return {
        name: tagger.fit(*splits[:2], recipe=Recipe(epochs=10, batch_size=32))
        for name, tagger in untrained.items()
    }


def test_the_bdt_scores_as_scikit_learn_does(taggers, splits, fat):
    weights = compute_sample_weight("balanced", splits[0].labels).astype(np.float32)
    classifier = GradientBoostingClassifier(
        n_estimators=200, max_depth=2, learning_rate=0.1, subsample=0.9, random_state=0
    )
    expected = classifier.fit(FEATURES(splits[0].jets), splits[0].labels, weights).predict_proba(
        FEATURES(fat.jets)
    )
    np.testing.assert_allclose(taggers["bdt"].score(fat.jets), expected[:, 1], atol=1e-5)


@pytest.mark.parametrize("name", ["bdt", "convnet"])
def test_taggers_learn_and_reload_to_the_same_scores(taggers, splits, tmp_path, name):
    jets, labels = splits[2]
    scores = taggers[name].score(jets)
    assert Roc(labels, scores).auc().value > 0.8
    taggers[name].save(tmp_path / "top.tagger")
    loaded = Tagger.load(tmp_path / "top.tagger")
    np.testing.assert_array_equal(loaded.score(jets), scores)
    np.testing.assert_allclose(loaded.score(jets[5:8]), scores[5:8], atol=1e-4)
    assert loaded.score(jets[:0]).shape == (0,)
    assert loaded.provenance["train_jets"] == 800


@pytest.mark.parametrize("name", ["bdt", "convnet"])
def test_version_1_taggers_still_open(data_folder, fat, name):
    scores = Tagger.load(data_folder / "v1" / f"{name}.tagger").score(fat.jets[:50])
    np.testing.assert_allclose(scores, np.load(data_folder / "v1" / "scores.npz")[name], atol=1e-3)


@pytest.mark.parametrize(
    "name", ["fcn", "gru", "pfn", "efn", "transformer", "wide_convnet", "xgboost"]
)
def test_version_1_taggers_of_every_other_kind_score_as_they_did(
    data_folder, fat, pf, name, tmp_path
):
    Tagger.load(data_folder / "v1" / f"{name}.tagger").save(tmp_path / "again.tagger")
    jets = (pf if name in ("fcn", "gru", "pfn", "efn") else fat).jets[:50]
    expected = np.load(data_folder / "v1" / "more_scores.npz")[name]
    np.testing.assert_allclose(
        Tagger.load(tmp_path / "again.tagger").score(jets), expected, atol=1e-4
    )


def test_a_version_1_tagger_gets_the_domain_that_it_recorded(data_folder, pf, tmp_path):
    with pytest.raises(JaxtagError, match=r"radius is about R = 0\.4"):
        Tagger.load(data_folder / "v1" / "transformer.tagger").score(pf.jets)
    arrays, description = read_tensors(data_folder / "v1" / "convnet.tagger", "tagger", 1)
    for sample, expected in (
        (
            Sample("top", PtWindow(350, 450)),
            Domain([350, 400, 450], [1.5, 1.5], "towers", None, True),
        ),
        (
            QuarkGluonSample("qq", PtWindow(100, 110)),
            Domain([81.5, 98.7, 115.9], [0.4, 0.4], "particles"),
        ),
    ):
        description["provenance"]["samples"] = [sample.describe()]
        write_tensors(tmp_path / "x.tagger", "tagger", 1, arrays, description)
        found = Tagger.load(tmp_path / "x.tagger").domain
        assert replace(found, pt=[round(x, 1) for x in found.pt]) == expected


def test_a_version_2_tagger_still_opens(data_folder, fat):
    tagger, jets = Tagger.load(data_folder / "v2" / "bdt.tagger"), fat.jets[:50]
    # XGBoost cuts at training jets' own values, whose last bit, and so whose side, depends on the processor.
    cuts = np.ravel(tagger.weights["threshold"])[:, None, None]
    is_clear = ~np.isclose(cuts, tagger.inputs(jets), rtol=1e-6, atol=0).any(axis=(0, 2))
    assert is_clear.sum() >= 45
    expected = np.load(data_folder / "v2" / "scores.npz")["bdt"]
    np.testing.assert_allclose(tagger.score(jets)[is_clear], expected[is_clear], atol=1e-4)


def test_bad_files_are_refused_by_name(taggers, tmp_path):
    path = tmp_path / "top.tagger"
    taggers["bdt"].save(path)
    whole = path.read_bytes()
    for content in (
        b"",
        whole[:-9],
        whole[:-1] + bytes([whole[-1] ^ 1]),
        pickle.dumps({"weights": 1}),
    ):
        path.write_bytes(content)
        with pytest.raises(JaxtagError, match=r"top\.tagger: it is damaged"):
            Tagger.load(path)
    write_tensors(path, "tagger", 99, {}, {})
    with pytest.raises(JaxtagError, match="version 99 is newer"):
        Tagger.load(path)


def test_misuse_is_explained(fat):
    with pytest.raises(JaxtagError, match="not trained"):
        Tagger(FEATURES, GradientBoosting()).score(fat.jets)
    with pytest.raises(JaxtagError, match="one class"):
        Tagger(FEATURES, GradientBoosting()).fit(Labelled(fat.jets, np.ones(1200)))


def test_the_searched_bdt_scores_as_xgboost_does(splits, fat):
    tagger = Tagger(FEATURES, XGBoost(candidates=4)).fit(splits[0], seed=2)
    chosen = dict(tagger.provenance["chosen"])
    assert 10 <= chosen["trees"] <= 100
    classifier = xgboost.XGBClassifier(n_estimators=chosen.pop("trees"), base_score=0.5, **chosen)
    classifier.fit(
        FEATURES(splits[0].jets), splits[0].labels, sample_weight=splits[0].loss_weights()
    )
    np.testing.assert_allclose(
        tagger.score(fat.jets), classifier.predict_proba(FEATURES(fat.jets))[:, 1], atol=1e-5
    )


def test_classes_weigh_the_same_and_negative_weights_need_a_choice(fat):
    data = Labelled(fat.jets[:4], [1, 0, 0, 0], np.array([5.0, 1, -1, 2]))
    with pytest.raises(JaxtagError, match="1 jets have negative weights"):
        data.without_negative_weights("refuse").loss_weights()
    np.testing.assert_allclose(
        data.without_negative_weights("absolute").loss_weights(), [2, 0.5, 0.5, 1]
    )
    np.testing.assert_allclose(
        data.without_negative_weights("drop").loss_weights(), [2, 2 / 3, 0, 4 / 3]
    )


def test_a_version_3_tagger_with_own_code_scores_a_version_2_jet_file(data_folder):
    tagger = Tagger.load(data_folder / "v3" / "own.tagger", model=DeepSets)
    scores = tagger.score(read_jets(data_folder / "v3" / "jets.h5").to_jets())
    assert (tagger.classes, tagger.inputs.particle_inputs) == (("g", "q", "b"), ("d0",))
    np.testing.assert_allclose(scores, np.load(data_folder / "v3" / "scores.npz")["own"], atol=1e-4)


def test_a_version_4_ensemble_keeps_its_map_and_working_points_also_under_jit(data_folder, fat):
    tagger, jets = Tagger.load(data_folder / "v4" / "ensemble.tagger"), fat.jets[:50]
    expected = dict(np.load(data_folder / "v4" / "scores.npz"))
    scores = expected.pop("score")
    for score in (tagger.score, jax.jit(tagger.score)):
        np.testing.assert_allclose(score(jets), scores, atol=3e-4)
    np.testing.assert_equal(tagger.passes(jets), expected)
