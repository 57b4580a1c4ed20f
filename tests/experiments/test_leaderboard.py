import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, roc_auc_score

from benchmarks import files
from experiments.leaderboard.__main__ import main, untrained_tagger
from experiments.leaderboard.sets import SETS
from jaxtag import Labelled, Tagger
from jaxtag.taggers import MODELS

QUICKLY = ("--models", "pfn", "--epochs", "2")


def outcome(folder):
    return json.loads((folder / "metrics.json").read_text()), (folder / "report.html").read_text()


def write_splits(folder, write, data, suffix):
    paths = [folder / f"{split}{suffix}" for split in ("train", "val", "test")]
    for path, rows in zip(paths, np.split(np.arange(600), [300, 400]), strict=True):
        write(path, data.select(rows))
    return list(map(str, paths))


@pytest.mark.parametrize("name", SETS)
def test_every_named_model_can_be_set_up_for_every_set(name):
    taggers = {model: untrained_tagger(model, SETS[name]) for model in MODELS}
    for model in ("transformer", "subjet_net"):
        assert len(taggers[model].inputs.particle_inputs) == (4 if name == "jetclass" else 0)
        assert taggers[model].inputs.types == SETS[name].types


def test_mistakes_in_the_files_get_one_line(refused, tmp_path, pf):
    train, validation, test = write_splits(tmp_path, files.write_energyflow, pf, ".npz")
    command = ("quark-gluon", "--out", tmp_path / "run", "--files", train, validation)
    assert "more than one split" in refused(main, *command, tmp_path / "t*.npz")
    assert "not a file" in refused(main, *command, tmp_path / "absent.npz")
    assert "--jets does not apply" in refused(main, *command, test, "--jets", 1000)


@pytest.mark.slow
def test_a_copy_says_that_it_is_one_and_shows_no_published_figures(tmp_path):
    assert main(["top", "--jets", "1200", *QUICKLY, "--out", str(tmp_path)]) == 0
    (metrics, page), scores = outcome(tmp_path), np.load(tmp_path / "scores.npz")
    found = metrics["taggers"]["pfn"]
    assert found["auc"] == pytest.approx(roc_auc_score(scores["label"], scores["pfn"]))
    assert found["accuracy"] == pytest.approx(accuracy_score(scores["label"], scores["pfn"] > 0.5))
    assert found["auc"] > 0.8
    assert found["parameters"] == Tagger.load(tmp_path / "pfn.tagger").parameter_count()
    assert metrics["is_copy"]
    assert "simulated copy" in page
    assert "LorentzNet" not in page


@pytest.mark.parametrize(
    ("write", "is_public"), [(files.write_energyflow, True), (files.write_npz, False)]
)
@pytest.mark.slow
def test_only_files_of_the_public_layout_stand_beside_the_published_table(
    write, is_public, tmp_path, pf
):
    paths = write_splits(tmp_path, write, pf, ".npz")
    assert main(["quark-gluon", "--files", *paths, *QUICKLY, "--out", str(tmp_path / "run")]) == 0
    metrics, page = outcome(tmp_path / "run")
    assert (metrics["taggers"]["pfn"]["train_jets"], metrics["taggers"]["pfn"]["test_jets"]) == (
        300,
        200,
    )
    assert ("PELICAN" in page) == ("300 train jets, of 1,600,000" in page) == is_public


@pytest.mark.slow
def test_jetclasss_files_train_on_their_tracks_under_our_names(tmp_path, pf, rng):
    names = dict(SETS["jetclass"].tracks)
    tracks = {x.removeprefix("part_"): rng.random(pf.jets.pt.shape, "f") for x in names.values()}
    data = Labelled(replace(pf.jets, particle_inputs=tracks), np.arange(len(pf.jets)) % 10)
    paths = write_splits(tmp_path, files.write_jetclass, data, ".root")
    assert (
        main(
            [
                "jetclass",
                "--files",
                *paths,
                *QUICKLY,
                "--seeds",
                "2",
                "--out",
                str(tmp_path / "run"),
            ]
        )
        == 0
    )
    metrics, page = outcome(tmp_path / "run")
    assert tuple(Tagger.load(tmp_path / "run" / "pfn.tagger").inputs.particle_inputs) == tuple(
        names
    )
    assert len(metrics["taggers"]["pfn"]["classes"]) == 9
    assert len(metrics["seeds"]["pfn"]["accuracy"]) == 2
    assert "0.861" in page
