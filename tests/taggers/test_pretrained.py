"""The taggers that ship with jaxtag."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.files import write_npz
from experiments.pretrained.recipes import PRETRAININGS
from jaxtag import JaxtagError, Labelled, Tagger
from jaxtag.cli import main
from jaxtag.jets.kinematics import host_axes
from jaxtag.simulation import Request, simulate
from jaxtag.taggers import PRETRAINED
from jaxtag.taggers.pretrained import tagger_path
from jaxtag.training import Recipe

UNSEEN_SEED = 12


def fresh_jets(name, count):
    samples, _ = PRETRAININGS[name].validation
    requests = [Request(replace(x, seed=UNSEEN_SEED), count, "test") for x in samples]
    return Labelled.from_tables(*simulate(requests, workers=1))


@pytest.fixture(scope="module")
def tops():
    return fresh_jets("top", 60)


@pytest.mark.parametrize("name", PRETRAINED)
def test_each_is_small_and_is_what_its_recipe_trains(name):
    tagger, plan = Tagger.load(f"pretrained:{name}"), PRETRAININGS[name]
    assert tagger_path(f"pretrained:{name}").stat().st_size < 2e6
    assert (tagger.inputs, tagger.model) == (plan.untrained.inputs, plan.untrained.model)
    assert tagger.classes == plan.classes
    trainings = [*tagger.provenance.get("earlier_trainings", []), tagger.provenance]
    assert [(Recipe(**x["recipe"]), x["train_jets"]) for x in trainings] == [
        (stage.recipe, sum(count for _, count in stage.jets)) for stage in plan.stages
    ]


def test_the_command_scores_top_jets(tops, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_npz(Path("jets.npz"), tops)
    assert main(["score", "pretrained:top", "jets.npz", "-o", "scores.npz"]) == 0
    assert tops.roc(np.load("scores.npz")["score"]).auc().value > 0.96
    assert main(["info", "pretrained:top"]) == 0
    assert "subjet_net" in capsys.readouterr().out


def test_jets_without_their_eta_or_of_another_kind_are_refused(tops, fat):
    tagger, jets = Tagger.load("pretrained:top"), tops.jets
    centred = replace(jets, eta=(jets.eta - host_axes(jets)[1][:, None]).astype("f4"))
    with pytest.raises(JaxtagError, match="reads each jet's η"):
        tagger.score(centred)
    with pytest.raises(JaxtagError, match="radius"):
        tagger.score(fat.jets)


def test_a_wrong_name_is_refused_and_no_file_can_take_a_pretrained_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(JaxtagError, match="pretrained:top and pretrained:quark-gluon"):
        Tagger.load("pretrained:higgs")
    with pytest.raises(JaxtagError, match="choose another"):
        Tagger.load("pretrained:quark-gluon").save("pretrained:top")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_quark_gluon_tagger_tells_fresh_jets_apart():
    test = fresh_jets("quark-gluon", 150)
    assert test.roc(Tagger.load("pretrained:quark-gluon").score(test.jets)).auc().value > 0.86


@pytest.mark.slow
def test_the_command_fine_tunes_on_other_jets(fat, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_npz(Path("jets.npz"), fat.select(np.arange(0, 1200, 2)))
    assert (
        main(
            [
                "train",
                "jets.npz",
                "--start-from",
                "pretrained:top",
                "--epochs",
                "3",
                "-o",
                "new.tagger",
            ]
        )
        == 0
    )
    tagger, test = Tagger.load("new.tagger"), fat.select(np.arange(1, 1200, 2))
    assert tagger.provenance["recipe"]["learning_rate"] == pytest.approx(0.0015)
    assert test.roc(tagger.score(test.jets)).auc().value > 0.87
