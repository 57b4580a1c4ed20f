import pytest

from experiments.pretrained.__main__ import main
from jaxtag import Tagger


@pytest.mark.slow
def test_the_stages_train_in_turn_and_a_second_run_keeps_them(tmp_path, refused):
    arguments = ["quark-gluon", "--jets", "400", "--workers", "1", "--out", str(tmp_path)]
    assert main(arguments) == 0
    tagger, written = Tagger.load(tmp_path / "quark-gluon.tagger"), tmp_path / "stage-2.tagger"
    (first,) = tagger.provenance["earlier_trainings"]
    assert (first["train_jets"], tagger.provenance["train_jets"]) == (400, 24)
    assert tagger.provenance["samples"][1]["process"] == "quark-reference"

    time = written.stat().st_mtime_ns
    assert main(arguments) == 0
    assert written.stat().st_mtime_ns == time
    assert "other settings (seed)" in refused(main, *arguments, "--seed", "2")
