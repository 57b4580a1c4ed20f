import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks import files
from jaxtag import Tagger
from jaxtag.cli import main

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def jaxtag(command):
    assert main(shlex.split(command)) == 0


@pytest.mark.slow
def test_the_tutorial_runs(data_folder):
    for flavour in ("quarks", "gluons"):
        shutil.copy(data_folder / f"delphes_{flavour}.root", f"{flavour}.root")
    page = TUTORIAL.read_text()
    commands = re.findall(r"^jaxtag (.*)", page, re.MULTILINE)
    assert {command.split()[0] for command in commands} >= {
        "info",
        "convert",
        "train",
        "score",
        "evaluate",
        "export",
    }
    for command in commands:
        jaxtag(command)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})


@pytest.mark.slow
def test_a_weighted_unbalanced_analysis(fat, rng, capsys, python):
    rows = np.flatnonzero((fat.labels == 0) | (np.arange(1200) % 3 == 0))
    weight = rng.uniform(-0.1, 2, len(rows))
    for name, part in ("train", slice(500)), ("test", slice(500, None)):
        np.savez(
            f"{name}.npz",
            **files.polar(fat.jets[rows[part]]),
            label=fat.labels[rows[part]],
            weight=weight[part],
        )
    assert main(["train", "train.npz", "--model", "bdt", "-o", "x.tagger"]) == 1
    assert re.fullmatch(
        r"error: train.npz: \d+ jets have negative weights.*\n", capsys.readouterr().err
    )
    assert len(list(Path().iterdir())) == 2

    jaxtag("train train.npz --negative-weights drop --epochs 12 -o '$net<b>.tagger'")
    assert "for R = 1.5" in capsys.readouterr().out
    assert (
        python("jaxtag", "score", "$net<b>.tagger", "test.npz", "-o", "scores.npz").returncode == 0
    )
    scores = np.load("scores.npz")["score"]
    np.testing.assert_array_equal(scores, Tagger.load("$net<b>.tagger").score(fat.jets[rows[500:]]))

    jaxtag("evaluate '$net<b>.tagger' --data test.npz -o results")
    metrics, labels, weight = (
        json.loads(Path("results/metrics.json").read_text()),
        fat.labels[rows[500:]],
        weight[500:],
    )
    signal, pairs = labels == 1, np.outer(weight[labels == 1], weight[labels == 0])
    beats = (np.sign(scores[signal][:, None] - scores[~signal]) + 1) / 2
    assert metrics["taggers"]["$net<b>"]["auc"] == pytest.approx(
        (pairs * beats).sum() / pairs.sum()
    )
    assert roc_auc_score(labels, scores) > 0.75
    assert set(metrics["studies"]) == {"rejection_against_pt", "mass_sculpting", "training"}
    assert "<b>" not in Path("results/report.html").read_text()

    jaxtag("evaluate '$net<b>.tagger' --data train.npz -o seen")
    assert "trained or chosen on 500 of these 500 jets" in Path("seen/report.html").read_text()


@pytest.mark.slow
def test_bfloat16_trains_to_float32_weights(pf):
    files.write_npz(Path("jets.npz"), pf)
    jaxtag("train jets.npz --model gru --epochs 4 --precision bfloat16 -o x.tagger")
    tagger = Tagger.load("x.tagger")
    assert tagger.weights["gru"]["kernel"].dtype == np.float32
    assert pf.roc(tagger.score(pf.jets)).auc().value > 0.7


@pytest.mark.slow
def test_mixtures_report_their_difference_or_give_no_tagger(pf, capsys, refused):
    for name, flavour in ("a", 1), ("b", 0):
        np.savez(
            f"{name}.npz", **files.polar(pf.jets[np.tile(np.flatnonzero(pf.labels == flavour), 2)])
        )
    jaxtag("train --mixtures a.npz b.npz --model bdt --seeds 2 -o weak.tagger")
    output = capsys.readouterr().out
    assert all(
        text in output
        for text in ("The mixtures as given: pT and η alone", "Balanced:", "Over 2 seeds")
    )
    assert pf.roc(Tagger.load("weak.tagger").score(pf.jets)).auc().value > 0.8
    assert "identical" in refused(
        main, "train", "--mixtures", "a.npz", "a.npz", "--model", "bdt", "-o", "none.tagger"
    )
    assert not list(Path().glob("none*"))

    np.savez("towers.npz", pt=pf.jets.pt, eta=pf.jets.eta, phi=pf.jets.phi, label=pf.labels)
    assert "towers.npz: this tagger needs particle types" in refused(
        main, "score", "weak.tagger", "towers.npz", "-o", "x.npz"
    )
    assert "towers.npz has no particle types" in refused(
        main, "evaluate", "weak.tagger", "--data", "towers.npz", "-o", "x"
    )


def test_files_that_cannot_train_get_one_line_and_no_output(pf, refused):
    files.write_npz(Path("quarks.npz"), pf.select(pf.labels == 1))
    files.write_npz(Path("three.npz"), pf.select([0, 1, 2, 3]))
    np.savez("bare.npz", **files.polar(pf.jets))
    Path("notes.txt").write_text("pt,eta,phi\n")
    before = set(Path().iterdir())
    for name, cause in (
        ("quarks.npz", "only one class"),
        ("three.npz", "too few jets"),
        ("bare.npz", "has no labels"),
        ("notes.txt", "not HDF5"),
        ("absent.h5", "no such file"),
    ):
        assert re.search(f"{name}.*{cause}", refused(main, "train", name, "-o", "x.tagger"))
    assert "is an input" in refused(main, "features", "bare.npz", "--radius", 1, "-o", "bare.npz")
    assert "name it .h5" in refused(main, "convert", "bare.npz", "-o", "x.npz")
    assert "bare.npz: it is damaged" in refused(main, "export", "bare.npz", "-o", "x.onnx")
    assert set(Path().iterdir()) == before


@pytest.mark.slow
def test_a_bdt_takes_its_options_and_spares_a_networks_checkpoint(pf, refused):
    files.write_npz(Path("jets.npz"), pf)
    Path("x.tagger.checkpoint").write_text("a network's")
    jaxtag("train jets.npz --model bdt --epochs 7 --learning-rate 0.3 --no-balance -o x.tagger")
    tagger = Tagger.load("x.tagger")
    assert (len(tagger.weights["value"]), tagger.provenance["chosen"]["learning_rate"]) == (7, 0.3)
    assert Path("x.tagger.checkpoint").read_text() == "a network's"
    for option in ("--batch-size 5", "--mirror none", "--precision bfloat16", "--towers"):
        line = refused(main, *f"train jets.npz --model bdt {option} -o y.tagger".split())
        assert f"{option.split()[0]} does not apply" in line


@pytest.mark.slow
def test_score_and_evaluate_refuse_unlike_jets_and_count_those_of_other_pt(
    data_folder, fat, pf, refused, capsys
):
    shutil.copy(data_folder / "v2" / "bdt.tagger", "top.tagger")
    files.write_npz(Path("narrow.npz"), pf)
    np.savez("hard.npz", pt=2.5 * fat.jets.pt, eta=fat.jets.eta, phi=fat.jets.phi, label=fat.labels)
    for command in (
        "score top.tagger {0}.npz -o {0}.csv",
        "evaluate top.tagger --data {0}.npz -o {0}",
    ):
        before = set(Path().iterdir())
        assert re.search(
            r"narrow.npz.*R = 0\.4.*--any-jets", refused(main, *command.format("narrow").split())
        )
        assert set(Path().iterdir()) == before
        jaxtag(command.format("narrow") + " --any-jets")
        jaxtag(command.format("hard"))
        assert "1,200 of 1,200 jets lie outside the trained pT range" in capsys.readouterr().out
