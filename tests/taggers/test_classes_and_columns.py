"""More than two classes, extra columns, and fine-tuning."""

from dataclasses import replace

import numpy as np
import pytest
import xgboost
from sklearn.ensemble import GradientBoostingClassifier

import jaxtag
from jaxtag import JaxtagError, Labelled, Tagger, default_tagger
from jaxtag.bdt import GradientBoosting, XGBoost
from jaxtag.inputs import FeatureInputs, SetInputs
from jaxtag.inputs.scales import Scale
from jaxtag.metrics import class_roc
from jaxtag.models import PFN
from jaxtag.training import Recipe

RECIPE = Recipe(epochs=8, batch_size=40, learning_rate=0.01, algorithm="adam")
TABLE = FeatureInputs(("ptd", "n_charged"), 0.4, jet_inputs=["n_sv"])


@pytest.fixture(scope="module")
def with_d0(flavoured, halves):
    return Tagger(SetInputs(particle_inputs=["d0"]), PFN((16,), (16,))).fit(
        *halves(flavoured), recipe=RECIPE
    )


def test_a_network_finds_a_third_class_by_its_d0_and_keeps_the_scale(
    with_d0, flavoured, halves, tmp_path
):
    jets, labels = halves(flavoured)[1]
    with_d0.save(tmp_path / "b.tagger")
    loaded = Tagger.load(tmp_path / "b.tagger")
    scores = loaded.score(jets)
    assert (loaded.classes, scores.shape) == (("g", "q", "b"), (200, 3))
    np.testing.assert_allclose(scores.sum(axis=1), 1, atol=1e-5)
    assert class_roc(labels, scores, 2, 1).auc().value > 0.95
    # No scale is taken from the jets that are scored.
    np.testing.assert_allclose(with_d0.score(jets[labels == 2]), scores[labels == 2], atol=1e-5)
    d0 = jets.particle_inputs["d0"]
    np.testing.assert_array_equal(
        loaded.score(replace(jets, particle_inputs={"part_D0": d0})), scores
    )
    with pytest.raises(JaxtagError, match=r"their d0 spreads .* other units"):
        loaded.score(replace(jets, particle_inputs={"d0": 1000 * d0}))
    with pytest.raises(JaxtagError, match="needs the column 'd0'"):
        loaded.score(replace(jets, particle_inputs={}))


@pytest.mark.parametrize("unit", [1e-4, 1, 1e5])
def test_standardising_resolves_the_core_whatever_the_unit_tails_and_placeholders(unit, rng):
    tracks = unit * rng.standard_cauchy(5000)
    scale = Scale.of(np.r_[tracks, np.full(7000, -999.0), 1e20])
    assert 0.5 < np.ptp(np.percentile(scale(tracks), [25, 75])) < 2
    assert np.abs(scale(tracks)).max() < 15


@pytest.mark.parametrize(
    "model", [x for x in jaxtag.taggers.MODELS if x not in ("bdt", "large_transformer")]
)
@pytest.mark.slow
def test_every_network_reads_the_columns_that_it_can_and_refuses_the_others(
    model, flavoured, with_random_weights
):
    jets, columns = flavoured.jets[:8], {"jet_inputs": ["n_sv"]}
    if model in ("convnet", "wide_convnet", "efn"):
        with pytest.raises(JaxtagError, match="particle inputs"):
            default_tagger(model, jets, particle_inputs=["d0"])
    else:
        columns["particle_inputs"] = ["d0"]
    tagger = with_random_weights(default_tagger(model, flavoured.jets, **columns), jets)
    with jaxtag.lowerings(False):
        scores = tagger.score(jets)
        for kind, (name,) in columns.items():
            changed = replace(jets, **{kind: {name: getattr(jets, kind)[name] + 30}})
            assert np.abs(tagger.score(changed) - scores).max() > 1e-5


def test_the_full_type_tells_kaons_from_pions():
    jets = jaxtag.Jets.from_pt_eta_phi([[5], [5]], [[0], [0]], [[0], [0]], pid=[[211], [321]])
    assert [np.array_equal(*SetInputs(types=x)(jets)) for x in (True, "full")] == [True, False]


def test_bdts_of_three_classes_score_as_their_libraries_do(flavoured):
    weights = flavoured.loss_weights()
    for booster, library in (
        (
            GradientBoosting(9, subsample=1.0),
            GradientBoostingClassifier(n_estimators=9, max_depth=2, random_state=0),
        ),
        (XGBoost(9, 3, 0.3, candidates=0), None),
    ):
        tagger = Tagger(TABLE, booster).fit(flavoured, balance=False)
        if library is None:
            chosen = dict(tagger.provenance["chosen"])
            library = xgboost.XGBClassifier(
                n_estimators=chosen.pop("trees"), base_score=0.5, **chosen
            )
        table = tagger.inputs(flavoured.jets)
        expected = library.fit(table, flavoured.labels, sample_weight=weights).predict_proba(table)
        np.testing.assert_allclose(tagger.score(flavoured.jets), expected, atol=1e-5)


def test_fine_tuning_onto_other_classes_keeps_all_but_the_output_layer(with_d0, flavoured, halves):
    two = Labelled(flavoured.jets, flavoured.labels == 2)
    gentle = replace(RECIPE, epochs=1, learning_rate=1e-6)
    tuned = with_d0.fit(*halves(two), recipe=gentle)
    assert tuned.inputs == with_d0.inputs
    assert tuned.score(two.jets).shape == (600,)
    np.testing.assert_allclose(
        *(x.weights["particle_0"]["kernel"] for x in (tuned, with_d0)), atol=1e-4
    )


@pytest.mark.slow
def test_named_classes_are_matched_by_name_in_fine_tuning_and_evaluation(
    with_d0, flavoured, halves, tmp_path
):
    reordered = flavoured.numbered_as(("b", "g", "q"))
    assert (reordered.labels[flavoured.labels == 2] == 0).all()
    with pytest.raises(JaxtagError, match="scores are for g, q, b, in that order"):
        with_d0.fit(*halves(reordered))
    tuned = with_d0.fit(
        halves(flavoured)[0],
        halves(reordered)[1],
        recipe=replace(RECIPE, epochs=1, learning_rate=1e-6),
    )
    np.testing.assert_allclose(
        tuned.score(flavoured.jets), with_d0.score(flavoured.jets), atol=1e-3
    )

    test = halves(flavoured)[1]
    metrics = jaxtag.evaluate(
        {"net": with_d0}, halves(reordered)[1], tmp_path / "report", background="q"
    )
    figures, guesses = metrics["taggers"]["net"], with_d0.score(test.jets).argmax(axis=1)
    assert figures["accuracy"] == pytest.approx(np.mean(guesses == test.labels))
    assert figures["confusion_matrix"][2][1] == pytest.approx(
        np.mean(guesses[test.labels == 2] == 1)
    )
    assert set(figures["classes"]) == {"g", "b"}
    with pytest.raises(JaxtagError, match=r"other settings \(background\)"):
        jaxtag.evaluate({"net": with_d0}, halves(reordered)[1], tmp_path / "report", background="g")
