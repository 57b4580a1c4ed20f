"""A user's code, more classes and extra columns, through the commands."""

import csv
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

from benchmarks import files
from jaxtag import Labelled, Tagger
from jaxtag.cli import main
from jaxtag.data import Reader, load_labelled, read_jets
from tests import own_code


@pytest.fixture(autouse=True)
def three_files(flavoured, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for label, name in enumerate(flavoured.classes):
        jets = flavoured.of_class(label)
        np.savez(f"{name}.npz", **files.polar(jets))


def jaxtag(command):
    assert main(shlex.split(command)) == 0


def logged(folder):
    """TensorBoard's records are a length, its checksum, an event and its checksum."""
    for content in (path.read_bytes() for path in sorted(Path(folder).rglob("events*"))):
        while content:
            size = int.from_bytes(content[:8], "little")
            event, content = Event.FromString(content[12 : 12 + size]), content[16 + size :]
            yield from ((x.tag, event.step, x.simple_value) for x in event.summary.value)


@pytest.mark.slow
def test_an_own_network_with_three_classes_and_d0(flavoured, refused):
    classes, model = (
        "--class g g.npz --class q q.npz --class b b.npz",
        "--model tests.own_code:Graph",
    )
    jaxtag(f"convert {classes} -o all.h5")
    jaxtag(
        f"train all.h5 {model} --particle-inputs d0 --jet-inputs n_sv --epochs 4 --learning-rate 0.02 "
        "--loss tests.own_code:focal --optimiser optax:adamw --tensorboard logs -o my.tagger"
    )
    tagger = Tagger.load("my.tagger", model=own_code.Graph)
    rows = list(csv.DictReader(Path("my.history.csv").read_text().splitlines()))
    losses = tagger.provenance["validation_loss"]
    assert [float(x["validation_loss"]) for x in rows] == pytest.approx(losses, rel=1e-4)
    assert [x for tag, _, x in logged("logs") if tag == "validation_loss"] == pytest.approx(losses)

    assert "--model MODULE:Graph" in refused(main, "score", "my.tagger", "b.npz", "-o", "x.npz")
    jaxtag(f"score my.tagger b.npz {model} -o scores.npz")
    scores = np.load("scores.npz")
    assert list(scores) == ["score_g", "score_q", "score_b", "entry", "jet_index", "file"]
    np.testing.assert_allclose(
        scores["score_b"], tagger.score(flavoured.of_class(2))[:, 2], atol=1e-5
    )
    assert scores["score_b"].mean() > 0.6

    jaxtag(
        f"evaluate my.tagger {model} --class b b.npz --class g g.npz --class q q.npz --against q -o report"
    )
    assert (
        json.loads(Path("report/metrics.json").read_text())["taggers"]["my"]["classes"]["b"]["auc"]
        > 0.9
    )
    jaxtag(f"export my.tagger {model} -o model.onnx")
    jaxtag("info my.tagger")

    jaxtag(
        f"train --signal b.npz --background q.npz --start-from my.tagger {model} --epochs 1 -o two.tagger"
    )
    assert Tagger.load("two.tagger", model=own_code.Graph).score(flavoured.jets).shape == (600,)


def test_convert_keeps_extra_columns(flavoured):
    jaxtag("convert b.npz -o b.h5")
    found, expected = read_jets("b.h5").to_jets(), flavoured.of_class(2)
    np.testing.assert_array_equal(
        found.particle_inputs["d0"], expected.particle_inputs["d0"][:, : found.pt.shape[1]]
    )
    np.testing.assert_array_equal(found.jet_inputs["n_sv"], expected.jet_inputs["n_sv"])


def test_jetclass_labels_and_an_own_observable_train_a_bdt(flavoured, refused):
    files.write_jetclass(Path("jets.root"), Labelled(flavoured.jets, flavoured.labels))
    own = "tests.own_code:leading_share"
    jaxtag(f"train jets.root --model bdt --features ptd {own} --epochs 5 -o x.tagger")
    jaxtag(f"score x.tagger jets.root --features {own} -o scores.npz")
    assert [x for x in np.load("scores.npz") if "score" in x] == [
        "score_QCD",
        "score_Hbb",
        "score_Hcc",
    ]
    for options, cause in (
        ("--particle-inputs dz", "no column 'dz'.*d0"),
        (f"--start-from x.tagger --features {own}", "is a bdt, and cannot start a pfn"),
        ("--model absent:Net", "importing absent:Net"),
        ("--model tests.own_code:Absent", "importing tests.own_code:Absent"),
    ):
        line = refused(
            main,
            *f"train --signal b.npz --background q.npz --model pfn {options} -o y.tagger".split(),
        )
        assert re.search(cause, line)


def test_numbers_that_stand_for_named_classes_are_spelled_out(flavoured, capsys):
    files.write_npz(Path("numbers.npz"), Labelled(flavoured.jets, flavoured.labels))
    load_labelled(Reader("numbers.npz"), classes=("top", "w", "qcd"))
    assert "0 means top, 1 means w, 2 means qcd" in capsys.readouterr().out


def test_extra_columns_are_found_in_any_letter_case_or_renamed():
    jets = read_jets("b.npz", particle_inputs=["D0"], ignore=["N_SV"]).to_jets()
    assert (list(jets.particle_inputs), jets.jet_inputs) == (["D0"], {})
    renamed = read_jets("b.npz", particle_inputs=["ip"], columns={"ip": "d0"}).to_jets()
    np.testing.assert_array_equal(renamed.particle_inputs["ip"], jets.particle_inputs["D0"])
