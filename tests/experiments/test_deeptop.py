import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from experiments.deeptop.__main__ import main
from experiments.deeptop.presets import presets
from jaxtag import Tagger, studies
from jaxtag.evaluation import RunFolder, Section
from jaxtag.simulation import PtWindow, Request, Sample, cache_folder, simulate
from jaxtag.studies import STUDIES

SMALL = ("--pt", "350-450", "--jets", "1000", "--epochs", "8", "--seed", "3")
TAGGERS = {"deeptop_minimal", "deeptop_full", "softdrop_bdt", "mother_of_taggers"}


def press_ctrl_c(folder, once):
    """Start the job, and interrupt its whole process group, as a terminal does."""
    command = [sys.executable, "-m", "experiments.deeptop", *SMALL, "--out", str(folder)]
    job = subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    while not once() and job.poll() is None:
        time.sleep(0.05)
    os.killpg(job.pid, signal.SIGINT)
    errors = job.communicate(timeout=60)[1]
    return job.returncode, errors


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def run(tmp_path_factory, python):
    """A real run from an empty cache, interrupted in simulation and again in training."""
    folder = tmp_path_factory.mktemp("run")
    stops = [
        press_ctrl_c(folder, once=lambda: any(cache_folder().glob("*seed3*/*.h5"))),
        press_ctrl_c(folder, once=(folder / "deeptop_minimal.tagger").exists),
    ]
    kept = (folder / "deeptop_minimal.tagger").read_bytes()
    done = python("experiments.deeptop", *SMALL, "--out", folder)
    assert (done.returncode, done.stderr) == (0, "")
    return {"folder": folder, "stops": stops, "kept": kept, "output": done.stdout}


@pytest.mark.slow
def test_ctrl_c_gives_one_line_and_keeps_finished_work(run):
    assert (
        run["stops"]
        == [
            (
                130,
                "interrupted: finished files are kept, and simulation and training resume from them\n",
            )
        ]
        * 2
    )
    assert (run["folder"] / "deeptop_minimal.tagger").read_bytes() == run["kept"]


@pytest.mark.slow
def test_the_run_folder_is_complete_and_consistent(run):
    folder = run["folder"]
    metrics, scores = (
        json.loads((folder / "metrics.json").read_text()),
        np.load(folder / "scores.npz"),
    )
    assert set(metrics["taggers"]) == TAGGERS
    (tops,) = simulate([Request(Sample("top", PtWindow(350, 450), 3), 50, "test")])
    for name, numbers in metrics["taggers"].items():
        assert numbers["auc"] == pytest.approx(roc_auc_score(scores["label"], scores[name]))
        assert numbers["auc"] > 0.75
        np.testing.assert_allclose(
            Tagger.load(folder / f"{name}.tagger").score(tops.to_jets()),
            scores[name][:50],
            atol=1e-4,
        )
        assert name in run["output"]
    figures = ("roc", "significance_improvement", "scores", "average_images", "learning_curves")
    assert all(
        (folder / f"{name}.{kind}").stat().st_size > 5000
        for name in figures
        for kind in ("png", "pdf")
    )
    page = (folder / "report.html").read_text()
    assert page.count("data:image/png;base64") == len(figures)
    assert "departs from the paper" in page


@pytest.mark.slow
def test_earlier_results_are_never_overwritten(run, python):
    before = contents(run["folder"])
    again = python("experiments.deeptop", *SMALL, "--out", run["folder"])
    other = python("experiments.deeptop", *SMALL, "--seed", 4, "--out", run["folder"])
    assert (again.returncode, other.returncode) == (0, 1)
    assert "other settings (seed, samples)" in other.stderr
    assert contents(run["folder"]) == before


@pytest.mark.slow
def test_studies_join_a_finished_run_and_stay_in_its_report(run, tmp_path, monkeypatch):
    folder = shutil.copytree(run["folder"], tmp_path / "run")
    before = (folder / "deeptop_full.tagger").stat().st_mtime_ns
    # One other architecture and three thresholds, which spares compiling the rest.
    two = dict(list(studies.architectures().items())[:2])
    monkeypatch.setattr("jaxtag.studies.scan.architectures", lambda *_: two)
    monkeypatch.setattr("jaxtag.studies.training_size.SIZE_FRACTIONS", (16, 1))
    monkeypatch.setattr(studies.cutoff, "THRESHOLDS", (0.1, 5.0, 50.0))
    for names in (["pearson"], ["all", "--seeds", "2"], []):
        assert main([*SMALL, "--out", str(folder), *["--study"] * bool(names), *names]) == 0
        if names == ["pearson"]:
            assert list(json.loads((folder / "metrics.json").read_text())["studies"]) == names
    metrics = json.loads((folder / "metrics.json").read_text())
    found = metrics["studies"]
    assert list(found) == list(STUDIES)
    assert all(f'<h2 id="{name}">' in (folder / "report.html").read_text() for name in STUDIES)
    assert (folder / "deeptop_full.tagger").stat().st_mtime_ns == before
    assert "fewer than the main taggers" in (folder / "report.html").read_text()

    assert found["image-mass"]["|η| > 2"]["top"]["et"]["largest_change_by_shift"] < 0.01
    assert found["image-mass"]["|η| > 2"]["top"]["e"]["change_by_shift"] > 200
    assert found["pearson"]["label"]["centre"] < 0 < found["pearson"]["label"]["twelve_o_clock"]
    assert found["cutoff"]["unchanged"]["softdrop_bdt"]["auc_loss"][-1] > 0.05
    sizes = found["training-size"]["series"]
    assert sizes["deeptop_minimal"][-1]["auc"] == metrics["taggers"]["deeptop_minimal"]["auc"]
    assert sizes["transformer"][-1]["auc"] > sizes["transformer"][0]["auc"]
    scan = found["scan"]["architectures"]
    assert scan[found["scan"]["best"]]["validation_loss"] == min(
        x["validation_loss"] for x in scan.values()
    )
    unscaled = found["energy-scale"]["taggers"]["softdrop_bdt"]["auc"][10]
    assert unscaled == pytest.approx(metrics["taggers"]["softdrop_bdt"]["auc"])
    aucs = metrics["seeds"]["deeptop_full"]["auc"]
    assert metrics["seeds"]["deeptop_full"]["auc_over_first"] == pytest.approx(
        aucs["mean"] - metrics["seeds"]["deeptop_minimal"]["auc"]["mean"]
    )
    assert aucs["values"][0] == pytest.approx(metrics["taggers"]["deeptop_full"]["auc"])
    assert aucs["spread"] > 0


@pytest.mark.slow
def test_models_join_a_finished_run_and_keep_their_recipe(run, tmp_path, refused):
    folder = shutil.copytree(run["folder"], tmp_path / "run")
    for more in (["--models", "pfn", "tests.own_code:DeepSets"], []):
        assert main([*SMALL, "--out", str(folder), *more]) == 0
        taggers = json.loads((folder / "metrics.json").read_text())["taggers"]
        assert set(taggers) == TAGGERS | {"pfn", "DeepSets"}
    assert taggers["DeepSets"]["auc"] > 0.7
    scores = np.load(folder / "scores.npz")
    assert (
        0.7 < taggers["pfn"]["auc"] == pytest.approx(roc_auc_score(scores["label"], scores["pfn"]))
    )
    assert "another recipe" in refused(main, *SMALL, "--out", folder, "--learning-rate", "0.05")


@pytest.mark.slow
def test_a_tagger_that_is_trained_again_gets_new_figures(run, tmp_path):
    folder = shutil.copytree(run["folder"], tmp_path / "run")
    stored = Tagger.load(folder / "softdrop_bdt.tagger")
    assert stored.domain.pt[::2] == pytest.approx([350, 450], abs=2)
    # As if it had been deleted and trained with another outcome.
    inverted = stored.weights | {"value": -stored.weights["value"]}
    replace(stored, weights=inverted).save(folder / "softdrop_bdt.tagger")
    aucs = []
    for _ in range(2):
        assert main([*SMALL, "--out", str(folder)]) == 0
        aucs.append(
            json.loads((folder / "metrics.json").read_text())["taggers"]["softdrop_bdt"]["auc"]
        )
        assert f"{aucs[-1]:.3f} ±" in (folder / "report.html").read_text()
        (folder / "softdrop_bdt.tagger").unlink()
    assert aucs[1] == pytest.approx(1 - aucs[0])
    assert aucs[1] > 0.75


@pytest.mark.slow
def test_a_run_of_some_taggers_takes_more_later(run, tmp_path):
    for name in ("mother_of_taggers", "softdrop_bdt"):
        assert main([*SMALL, "--out", str(tmp_path), "--only", name]) == 0
    some, every = (json.loads((x / "metrics.json").read_text()) for x in (tmp_path, run["folder"]))
    assert some["taggers"] == {
        x: every["taggers"][x] for x in ("mother_of_taggers", "softdrop_bdt")
    }


@pytest.mark.slow
def test_a_nan_loss_gives_one_line(run, python, tmp_path):
    done = python("experiments.deeptop", *SMALL, "--learning-rate", "1e30", "--out", tmp_path)
    assert done.returncode == 1
    assert done.stderr.startswith("error: the loss became NaN")
    assert done.stderr.count("\n") == 1


def test_mistakes_get_one_line(refused, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "LOW-HIGH" in refused(main, "--pt", "350")
    assert "--pt" in refused(main)
    line = refused(main, *SMALL, "--study", "pearsen")
    assert all(name in line for name in STUDIES)
    assert "softdrop_bdt" in refused(main, *SMALL, "--only", "bdt")
    assert "all four" in refused(main, *SMALL, "--only", "deeptop_full", "--study", "scan")
    assert "cannot write" in refused(main, *SMALL, "--out", tmp_path / "notes.txt" / "run")
    assert "not empty" in refused(main, *SMALL, "--out", tmp_path)


def test_the_paper_preset_is_the_papers():
    paper = presets(PtWindow(350, 450))["paper"]
    recipe = paper.recipe
    assert list(paper.jets.values()) == [150_000, 150_000, 300_000]
    assert (recipe.epochs, recipe.batch_size, recipe.learning_rate, recipe.loss) == (
        1000,
        1000,
        0.003,
        "mse",
    )
    assert (recipe.momentum, recipe.weight_decay, recipe.max_gradient_norm, paper.image_scale) == (
        0,
        0,
        None,
        600,
    )


def test_text_in_a_report_stays_text(tmp_path):
    folder = RunFolder(tmp_path, {"note": "<script>"})
    folder.section("one", lambda: Section("<script>", ["<script>"], [["<script>"], ["<script>"]]))
    page = folder.write_report("<script>", {}).read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


def test_a_run_that_failed_without_results_does_not_block_its_correction(tmp_path):
    RunFolder(tmp_path, {"learning_rate": 1e30})
    assert not RunFolder(tmp_path, {"learning_rate": 0.1}).resumed


def test_settings_that_a_later_release_adds_do_not_lock_a_run(tmp_path):
    RunFolder(tmp_path, {"recipe": {"epochs": 3}}).section("one", lambda: Section("One"))
    assert RunFolder(tmp_path, {"recipe": {"epochs": 3, "algorithm": "nesterov"}}).resumed
