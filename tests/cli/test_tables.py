"""Folds, decorrelation and working points through the commands, on made-up tables, which are quick."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import jaxtag
from jaxtag.cli import main
from jaxtag.data.tensors import read_tensors
from jaxtag.metrics import sculpting


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch, rng):
    """The signal peaks in mass, and is also told by x. No two files share a row."""
    monkeypatch.chdir(tmp_path)
    for name in ("train", "other", "test"):
        label = np.arange(12_000) % 2
        mass = np.where(label, rng.normal(80, 10, len(label)), rng.gamma(4, 20, len(label)))
        x = rng.normal(1.5 * label) + mass / 50
        np.savez(name, mass=mass, x=x, twin=mass + rng.normal(0, 5, len(label)), label=label)


def run(text):
    assert main(text.split()) == 0


def exported_scores(tagger, table):
    run(f"export {tagger} -o model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    return session.run(None, {x.name: np.float32(table[x.name]) for x in session.get_inputs()})[0]


@pytest.mark.slow
def test_an_ensemble_of_networks_is_one_tagger_with_out_of_fold_scores(refused):
    run("train train.npz --model dense --folds 2 --epochs 3 -o dense.tagger")
    folds, train = np.load("dense.out_of_fold.npz"), np.load("train.npz")
    np.testing.assert_array_equal(folds["entry"], np.arange(12_000))
    tagger, rows = jaxtag.Tagger.load("dense.tagger"), jaxtag.Jets.from_table(dict(train))
    assert tagger.jet_inputs == ("mass", "x", "twin")
    logits = [
        np.diff(tagger.model.apply({"params": weights}, tagger.inputs(rows)))[:, 0]
        for weights in tagger.weights["@members"].values()
    ]
    np.testing.assert_allclose(
        folds["score"], 1 / (1 + np.exp(-np.choose(folds["fold"], logits))), atol=1e-5
    )
    run("score dense.tagger train.npz -o scores.npz")
    for scores in (np.load("scores.npz")["score"], exported_scores("dense.tagger", train)):
        np.testing.assert_allclose(scores, 1 / (1 + np.exp(-np.mean(logits, axis=0))), atol=1e-5)
    assert not list(Path().glob("*.checkpoint"))
    command = ["train", "train.npz", "-o", "x.tagger"]
    assert "cannot be trained further" in refused(main, *command, "--start-from", "dense.tagger")
    assert "without constituents" in refused(main, *command, "--model", "pfn")
    assert "from 2 to 100" in refused(main, *command, "--folds", 1)


@pytest.mark.slow
def test_the_loss_and_the_map_each_flatten_a_column_that_is_no_input():
    test = np.load("test.npz")
    background, rows = test["label"] == 0, jaxtag.Jets.from_table(dict(test))

    def divergence(scores):
        own = scores[background]
        return sculpting(test["mass"][background], own > np.quantile(own, 0.8)).divergence.value

    found = {}
    for strength, least_auc in (0, 0.83), (20, 0.75):  # x alone gives 0.856 at any one mass
        options = f"--decorrelate mass --decorrelation-strength {strength}"
        run(f"train train.npz --model dense --epochs 5 {options} -o n.tagger")
        tagger = jaxtag.Tagger.load("n.tagger")
        assert tagger.inputs.jet_inputs == ("x", "twin")
        found[strength] = divergence(np.diff(tagger.logits_of(tagger.inputs(rows)))[:, 0])
        scores = tagger.score(rows)
        assert divergence(scores) < 0.012
        assert jaxtag.metrics.Roc(test["label"], scores).auc().value > least_auc
    assert found[20] < found[0] / 4
    np.testing.assert_allclose(exported_scores("n.tagger", test), scores, atol=3e-5)


@pytest.mark.slow
def test_stored_working_points_hold_on_other_rows(capsys):
    run("train train.npz --epochs 100 -o bdt.tagger")
    assert read_tensors("bdt.tagger", "tagger", 3)  # earlier releases need not refuse it
    run(
        "calibrate bdt.tagger --data other.npz --decorrelate mass --mistag 10% 0.0001 --efficiency 0.5 -o flat.tagger"
    )
    assert "too few for 0.01% mistag" in capsys.readouterr().out
    run("score flat.tagger test.npz -o scores.npz")
    scores = np.load("scores.npz")
    assert [x for x in scores if x.startswith("pass")] == [
        "pass_mistag_10pct",
        "pass_efficiency_50pct",
    ]
    assert scores["pass_mistag_10pct"][scores["label"] == 0].mean() == pytest.approx(0.1, abs=0.025)
    assert scores["pass_efficiency_50pct"][scores["label"] == 1].mean() == pytest.approx(
        0.5, abs=0.04
    )

    run("evaluate bdt.tagger flat.tagger --data test.npz --binned-by x -o report")
    metrics = json.loads(Path("report/metrics.json").read_text())
    loose, _, tight = metrics["taggers"]["flat"]["working_points"]
    assert (scores["score"] >= loose["threshold"])[scores["label"] == 0].sum() == 600
    assert (tight["mistag"], tight["threshold"]) == (0.001, None)
    sculpted = metrics["studies"]["mass_sculpting"]
    assert sculpted["flat"]["divergence"] < sculpted["bdt"]["divergence"] / 5
