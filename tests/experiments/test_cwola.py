import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from experiments.cwola import run as cwola_run
from experiments.cwola.__main__ import main, parse
from experiments.cwola.presets import choose_preset, presets
from experiments.cwola.results import against_pt_section
from jaxtag import Tagger, mixtures
from jaxtag.evaluation import training_section
from jaxtag.metrics import Estimate
from jaxtag.simulation import PtWindow

SMALL = ("--pt", "200-220", "--jets", "250", "--seed", "3", "--models", "bdt", "--out")


def metrics_in(folder):
    return json.loads((folder / "metrics.json").read_text())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mixtures.fitting, "SIGMAS", 0.0)  # 100 validation jets prove nothing
        assert main([*SMALL, str(folder)]) == 0
    return folder


@pytest.mark.slow
def test_the_run_is_complete_and_consistent(run):
    metrics = metrics_in(run)
    assert set(metrics["taggers"]) == {f"bdt_{kind}" for kind in cwola_run.TRAININGS}
    for channel in cwola_run.CHANNELS:
        scores = np.load(run / f"scores_{channel}.npz")
        for name in ("bdt_weak", "bdt_supervised"):
            assert metrics["taggers"][name][channel]["auc"] == pytest.approx(
                roc_auc_score(scores["label"], scores[name])
            )
            assert metrics["taggers"][name][channel]["auc"] > 0.65
    assert [x["process"] for x in Tagger.load(run / "bdt_weak.tagger").provenance["samples"]] == [
        "zjet",
        "dijet",
    ]
    has_topics = bool(metrics["studies"]["topics"])  # so few jets may show none
    assert (run / "report.html").read_text().count("data:image/png;base64") == 8 + has_topics


@pytest.mark.slow
def test_fractions_agree_with_the_pure_samples_cross_sections(run):
    found = metrics_in(run)["studies"]["fractions"]
    zq, zg, zjet = (found[x]["effective_cross_section"] for x in ("zq", "zg", "zjet"))
    assert zq + zg == pytest.approx(zjet, rel=0.3)
    assert found["zjet"]["quark_fraction"] == pytest.approx(zq / (zq + zg), abs=0.07)
    assert found["dijet"]["quark_fraction"] == pytest.approx(0.33, abs=0.07)


@pytest.mark.slow
def test_fractions_too_close_are_reported_and_give_no_tagger(run, tmp_path, monkeypatch):
    monkeypatch.setattr(
        cwola_run.Run, "fractions", lambda *_: [Estimate(0.52, 0.01), Estimate(0.5, 0.01)]
    )
    assert main([*SMALL, str(tmp_path)]) == 0
    weak = metrics_in(tmp_path)["taggers"]["bdt_weak"]
    assert (weak["working"], "too close" in weak["reason"], "zjet" in weak) == (False, True, False)
    assert sorted(path.stem for path in tmp_path.glob("*.tagger")) == [
        "bdt_supervised",
        "bdt_supervised_central",
    ]

    table = against_pt_section({"200-220": metrics_in(run), "500-550": metrics_in(tmp_path)}).table
    assert (table[3][0], "±" in table[3][1], "too alike" in table[3][2]) == (
        "bdt_weak, Z+jet",
        True,
        True,
    )


def test_mistakes_get_one_line(refused):
    assert "100-110, 200-220, 500-550, 1000-1100" in refused(main, "--pt", "350-450")
    assert "fcn_weak_central" in refused(main, "--pt", "200-220", "--only", "fcn")
    assert "SAMPLE=FILE" in refused(main, "--pt", "200-220", "--lhe", "events.lhe")
    assert "No such file" in refused(main, "--pt", "200-220", "--lhe", "dijet=absent.lhe")


def test_the_paper_preset_is_the_papers():
    paper = presets()["paper"]
    assert paper.jets["mixed"] == {"train": 70_000, "validation": 30_000}
    assert paper.jets["zjet"] == {"train": 50_000, "validation": 20_000, "test": 30_000}
    recipes = [
        (x.algorithm, x.learning_rate, x.momentum, x.batch_size, x.epochs)
        for x in paper.recipes.values()
    ]
    assert recipes == [("rmsprop", 0.001, 0.9, 512, 20), ("nesterov", 0.01, 0, 512, 60)]


@pytest.mark.slow
def test_a_users_network_is_trained_in_every_way(run, tmp_path, monkeypatch):
    monkeypatch.setattr(mixtures.fitting, "SIGMAS", -9.0)
    assert (
        main([*SMALL[:-2], "tests.own_code:DeepSets", "--epochs", "6", "--out", str(tmp_path)]) == 0
    )
    taggers = metrics_in(tmp_path)["taggers"]
    assert set(taggers) == {f"DeepSets_{kind}" for kind in cwola_run.TRAININGS}
    assert taggers["DeepSets_supervised"]["dijet"]["auc"] > 0.6


@pytest.mark.slow
def test_a_run_of_some_taggers_takes_more_later(run, tmp_path, monkeypatch):
    monkeypatch.setattr(mixtures.fitting, "SIGMAS", 0.0)
    for name in ("bdt_weak_central", "bdt_supervised"):
        assert main([*SMALL, str(tmp_path), "--only", name]) == 0
    some, every = metrics_in(tmp_path)["taggers"], metrics_in(run)["taggers"]
    assert {name: x["dijet"]["auc"] for name, x in some.items()} == {
        name: every[name]["dijet"]["auc"] for name in ("bdt_weak_central", "bdt_supervised")
    }


def test_the_papers_recipes_take_another_presets_sizes():
    options = parse(["--pt", "200-220", "--preset", "paper", "--sizes", "standard"])
    chosen = choose_preset(options, PtWindow(200, 220))
    assert (chosen.jets, chosen.recipes) == (presets()["standard"].jets, presets()["paper"].recipes)


def test_the_report_counts_the_constituents_that_a_tagger_does_not_see():
    record = {"train_jets": 200, "seconds": 1, "constituents_not_seen": 300}
    tagger = Tagger.load("pretrained:top").with_provenance(**record)
    assert "1.5 for gru_weak" in training_section({"gru_weak": tagger}).text[0]
