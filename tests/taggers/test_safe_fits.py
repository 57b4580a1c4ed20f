"""With default settings, `Tagger.fit` learns the labels and nothing else, and loses no work."""

import sys
from dataclasses import replace

import jax
import numpy as np
import pytest
import xgboost

from jaxtag import JaxtagError, Jets, Labelled, Tagger, default_recipe, default_tagger
from jaxtag.bdt import GradientBoosting, XGBoost
from jaxtag.bdt.forest import Rows, fit_forest, forest_logits
from jaxtag.data import JetTable
from jaxtag.inputs import FeatureInputs, ImageInputs
from jaxtag.jets.kinematics import host_pt
from jaxtag.layers import Step
from jaxtag.models import PFN
from jaxtag.taggers import ConstantScoresError
from jaxtag.taggers.seen import jet_keys
from jaxtag.training import DivergedError, Recipe, loop
from jaxtag.training.prediction import probabilities

FEATURES = FeatureInputs(("pt", "m"), 1.0)
BDT = Tagger(FEATURES, XGBoost(30, 2, 0.2, candidates=0))
RECIPE = Recipe(epochs=6, batch_size=32, algorithm="adam", learning_rate=0.01)


@pytest.fixture(scope="module")
def splits(pf):
    return [pf.select(rows) for rows in np.split(np.arange(600), [400])]


@pytest.fixture(scope="module")
def network(pf):
    return replace(default_tagger("pfn", pf.jets), model=PFN((16,), (16,)))


@pytest.fixture(scope="module")
def trained(network, splits):
    return network.fit(*splits, recipe=RECIPE)


def test_the_default_augmentation_lets_a_network_learn_jet_charge(network, splits, rng):
    def charged(data):
        labels, neutral = np.arange(len(data.jets)) % 2, np.isin(data.jets.pid, (0, 22, 130))
        agrees = rng.random(neutral.shape) < 0.8
        pid = np.where(neutral, data.jets.pid, np.where(agrees == labels[:, None], 211, -211))
        return Labelled(replace(data.jets, pid=pid.astype(np.int32)), labels)

    assert network.fit(*map(charged, splits), recipe=RECIPE).provenance["validation_auc"] > 0.9


@pytest.mark.parametrize("model", ["convnet", "fcn", "gru"])
def test_only_on_request_does_an_augmentation_mirror_phi(model, pf):
    jets, step = pf.jets[:40], Step(np.arange(40), np.ones(40, bool), jax.random.key(0))

    def forms(mirror):
        inputs = default_tagger(model, pf.jets, mirror=mirror).inputs
        seen = np.asarray(inputs.expand(inputs.augment(inputs.encode(jets), step)))
        inner = (slice(None), *[slice(1, None)] * 2 * isinstance(inputs, ImageInputs))
        return [
            np.isclose(seen, inputs(x), atol=1e-4)[inner].reshape(40, -1).all(axis=1)
            for x in (jets, replace(jets, eta=-jets.eta))
        ]

    plain, mirrored = forms("eta")
    assert (plain | mirrored).all()
    assert 10 < plain.sum() < 30
    assert forms("none")[0].all()
    assert np.logical_or(*forms("both")).sum() < 30


def by_pt(fat, rng, sharpness):
    """QCD jets alone, five times over with their energies smeared, of which the harder tend to get label 1."""
    jets = fat.of_class(0)
    jets = jets[np.tile(np.arange(len(jets)), 5)]
    jets = replace(jets, pt=jets.pt * np.float32(rng.normal(1, 0.1, (len(jets), 1))))
    labels = 1 * (rng.logistic(size=len(jets)) < sharpness * (host_pt(jets) - 390))
    return [Labelled(jets, labels).select(x) for x in np.split(np.arange(len(jets)), [2000])]


def test_a_difference_in_pt_is_balanced_and_said(fat, rng, capsys):
    train, test = by_pt(fat, rng, 0.015)
    tagger = replace(BDT, inputs=FeatureInputs(("pt",), 1.0))
    plain = tagger.fit(train, balance=False).score(test.jets, any_jets=True)
    assert not capsys.readouterr().out
    balanced = tagger.fit(train)
    assert "pT and η alone separate them with AUC 0.6" in capsys.readouterr().out
    assert "--no-balance" in balanced.provenance["remarks"][1]
    scores = balanced.score(test.jets, any_jets=True)
    assert test.roc(plain).auc().value > 0.65
    assert test.roc(scores).auc().value == pytest.approx(0.5, abs=0.07)
    assert scores.std() < plain.std() / 2


def test_classes_without_a_common_pt_are_refused_and_alike_ones_left_alone(fat, rng):
    with pytest.raises(JaxtagError, match=r"share no range.*--no-balance"):
        BDT.fit(by_pt(fat, rng, 1e9)[0])
    assert BDT.fit(by_pt(fat, rng, 0)[0]).provenance["remarks"] == []


def test_jets_relative_to_their_axis_and_pt_have_nothing_to_balance(fat):
    pt, eta, phi = fat.jets.pt, fat.jets.eta, fat.jets.phi
    jets = Jets.from_pt_eta_phi(
        pt / pt.sum(axis=1, keepdims=True), eta - eta[:, :1], np.sin(phi - phi[:, :1])
    )
    assert BDT.fit(Labelled(jets, fat.labels)).provenance["remarks"] == []


def test_going_on_leaves_earlier_training_jets_out_of_the_validation(fat, trained, splits):
    first = replace(BDT, model=replace(BDT.model, depth=4)).fit(fat.select(np.arange(400)))
    later = replace(first, model=BDT.model).fit(
        fat.select(np.arange(800, 1200)), fat.select(np.arange(300, 800))
    )
    assert later.provenance["remarks"][0].startswith("100 of the 500 validation jets")
    # The same validation jets may serve again.
    remarks = trained.fit(*splits, recipe=RECIPE).provenance["remarks"]
    assert not any("validation jets" in x for x in remarks)


def only_for_signal(data, **columns):
    signal = data.labels[:, None] == 1
    changes = {name: np.where(signal, x, getattr(data.jets, name)) for name, x in columns.items()}
    return Labelled(replace(data.jets, **changes), data.labels)


def test_traits_of_one_classs_files_are_named(pf):
    jets, data = pf.jets, replace(pf, labels=np.arange(600) % 2)
    assert BDT.fit(data).provenance["remarks"] == []
    for columns, trait in (
        ({"mass": 0 * jets.mass}, "massless constituents"),
        ({"pt": jets.pt * (jets.pt > 2)}, "no constituent below 2 GeV"),
        ({"pt": jets.pt * (np.arange(jets.pt.shape[1]) < 20)}, "at most 20 constituents"),
        ({"pt": jets.pt * ~np.isin(jets.pid, (22, 130))}, "no neutral constituents"),
        ({"pid": np.abs(jets.pid)}, "no negative particle ids"),
    ):
        remarks = BDT.fit(only_for_signal(data, **columns), balance=False).provenance["remarks"]
        assert f"only the signal has {trait}" in " ".join(remarks)


def test_classes_and_validation_jets_of_different_kinds_are_refused(fat, pf):
    towers, particles = (JetTable.from_jets(replace(x.jets[:600], pid=None)) for x in (fat, pf))
    mixed = Labelled(
        JetTable.concatenate([towers, particles], {}).to_jets(), np.repeat([1, 0], 600)
    )
    centred = only_for_signal(
        pf, eta=pf.jets.eta - pf.jets.eta[:, :1], phi=pf.jets.phi - pf.jets.phi[:, :1]
    )
    for splits, cause in (
        ([mixed], "signal is made of towers"),
        ([centred], "only the signal is given relative"),
        ([fat, pf], "validation jets are unlike"),
    ):
        with pytest.raises(JaxtagError, match=f"{cause}.*--any-jets"):
            BDT.fit(*splits)
    assert BDT.fit(mixed, balance=False, any_jets=True).weights is not None


def test_empty_and_repeated_jets_have_no_weight(fat):
    train, fresh = fat.select(np.arange(600)), fat.select(np.arange(600, 900))
    hollow = replace(fat.jets[:700], pt=fat.jets.pt[:700] * (np.arange(700) < 600)[:, None])
    tagger = BDT.fit(Labelled(hollow, fat.labels[:700]), fat.select(np.arange(500, 900)))
    assert [x[:12] for x in tagger.provenance["remarks"]] == ["100 training", "100 of the 4"]
    scores = tagger.score(fresh.jets)
    assert tagger.provenance["validation_auc"] == pytest.approx(fresh.roc(scores).auc().value)
    np.testing.assert_allclose(scores, BDT.fit(train).score(fresh.jets), atol=0.1)
    assert np.isnan(tagger.score(hollow)).tolist() == [False] * 600 + [True] * 100


def test_a_weight_that_outweighs_its_class_is_refused_and_uneven_ones_are_said(fat, rng):
    with pytest.raises(JaxtagError, match=r"largest is 1e\+09.* count as 1\.0"):
        BDT.fit(fat.reweighted(np.where(np.arange(1200) == 5, 1e9, 1)))
    uneven = BDT.fit(fat.reweighted(np.where(np.arange(1200) % 10, 1.0, 100)), balance=False)
    assert "so uneven" in uneven.provenance["remarks"][0]


def test_a_network_goes_on_from_its_weights(trained, splits):
    again = trained.fit(*splits, recipe=replace(RECIPE, epochs=1, learning_rate=1e-9), seed=1)
    np.testing.assert_allclose(
        again.score(splits[1].jets), trained.score(splits[1].jets), atol=1e-4
    )
    assert again.provenance["starting_loss"] == pytest.approx(
        min(trained.provenance["validation_loss"]), rel=1e-4
    )
    assert again.provenance["earlier_trainings"] == [trained.provenance]
    assert (again.provenance["seed"], len(again.provenance["train_loss"])) == (1, 1)


@pytest.mark.parametrize("is_bdt", [False, True])
def test_training_that_does_harm_leaves_the_starting_weights(trained, splits, is_bdt):
    trained = BDT.fit(*splits) if is_bdt else trained
    flipped = replace(splits[0], labels=1 - splits[0].labels)
    harmed = trained.fit(flipped, splits[1], recipe=RECIPE)
    jax.tree.map(np.testing.assert_array_equal, harmed.weights, trained.weights)


@pytest.mark.parametrize("model", [BDT.model, GradientBoosting(30, subsample=1.0)], ids=str)
def test_a_bdt_adds_to_its_trees(model, fat):
    first, second = fat.select(np.arange(600)), fat.select(np.arange(600, 900))
    half = Tagger(FEATURES, model).fit(first)
    whole = Tagger(FEATURES, replace(model, trees=60)).fit(first)
    np.testing.assert_allclose(
        half.fit(first).score(first.jets), whole.score(first.jets), atol=1e-4
    )
    assert half.fit(second).seen_jets.recognises(jet_keys(fat.jets)).sum() == 900


def test_a_diverged_training_gives_no_tagger(network, splits, tmp_path):
    with pytest.raises(DivergedError, match=r"diverged.*learning rate, now 10"):
        network.fit(*splits, recipe=replace(RECIPE, learning_rate=10), checkpoint=tmp_path / "x")
    assert not any(tmp_path.iterdir())
    with pytest.raises(JaxtagError, match=r"diverged.*learning rate, now 10"):
        Tagger(FEATURES, replace(BDT.model, learning_rate=10)).fit(*splits)
    same = Labelled(Jets.from_pt_eta_phi(*np.ones((3, 40, 1))), np.arange(40) % 2)
    with pytest.raises(ConstantScoresError, match=r"all 40 validation jets get the score 0\.5"):
        BDT.fit(same, same)


def test_a_nan_loss_leaves_the_best_weights_and_blocks_no_other_run(
    network, trained, splits, tmp_path, monkeypatch
):
    checkpoint, real, calls = tmp_path / "x.tagger.checkpoint", loop.train_on, iter(range(99))

    def failing_later(*arguments):
        state, loss = real(*arguments)
        return state, loss * (np.nan if next(calls) == 3 else 1)

    monkeypatch.setattr(loop, "train_on", failing_later)
    with pytest.raises(DivergedError, match=r"NaN or infinite in epoch 4.*x\.tagger\.best"):
        network.fit(*splits, recipe=RECIPE, checkpoint=checkpoint)
    kept, best = checkpoint.read_bytes(), Tagger.load(tmp_path / "x.tagger.best")
    assert best.provenance["validation_loss"] == trained.provenance["validation_loss"][:3]
    assert splits[1].roc(best.score(splits[1].jets)).auc().value > 0.7

    network.fit(*splits, recipe=RECIPE, seed=1, checkpoint=checkpoint)
    assert (tmp_path / "x.tagger.old1.checkpoint").read_bytes() == kept


def test_a_checkpoint_resumes_where_inputs_and_weights_round_otherwise(
    network, splits, tmp_path, monkeypatch, rng
):
    def stop(done, *_):
        if done == 2:
            raise KeyboardInterrupt

    def fit(train, report):
        network.fit(train, splits[1], recipe=RECIPE, checkpoint=tmp_path / "x", report=report)

    weighted, epochs, encode = (
        splits[0].reweighted(rng.uniform(1, 2, 400)),
        [],
        type(network.inputs).encode,
    )
    with pytest.raises(KeyboardInterrupt):
        fit(weighted, stop)
    moved = replace(weighted, jets=replace(weighted.jets, eta=-weighted.jets.eta))
    for other in (moved, weighted.reweighted(rng.uniform(1, 1.1, 400))):
        with pytest.raises(JaxtagError, match="other settings or jets"):
            fit(other, stop)

    def nudged(self, jets):
        particles = encode(self, jets)
        return particles._replace(eta=particles.eta * np.float32(1 + 1e-6))

    monkeypatch.setattr(type(network.inputs), "encode", nudged)
    fit(weighted.reweighted(rng.normal(1, 1e-6, 400)), lambda done, *_: epochs.append(done))
    assert epochs == [2, 3, 4, 5, 6]


def test_a_split_at_zero_scores_as_xgboost_does(rng):
    table = rng.integers(-1, 2, (600, 1)).astype(np.float32)
    labels = 1 * (rng.random(600) < np.where(table[:, 0] < 0, 0.1, 0.9))
    forest, _ = fit_forest(BDT.model, Rows(table, labels))
    theirs = xgboost.XGBClassifier(n_estimators=30, max_depth=2, learning_rate=0.2, base_score=0.5)
    expected = theirs.fit(table, labels).predict_proba(table)[:, 1]
    np.testing.assert_allclose(probabilities(forest_logits(forest, table)), expected, atol=1e-5)


def test_a_missing_xgboost_is_named_before_the_jets_are_touched(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(JaxtagError, match="brew install libomp"):
        BDT.fit(Labelled(None, None))


@pytest.mark.slow
def test_without_a_recipe_a_network_trains_as_in_the_command(fat):
    train, validation = fat.select(np.arange(300)), fat.select(np.arange(300, 400))
    tagger = default_tagger("pfn", train.jets).fit(train, validation)
    assert tagger.provenance["recipe"] == default_recipe("pfn", 300).describe()
