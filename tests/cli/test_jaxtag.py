import io
import sys

import pytest

from jaxtag.cli import main
from jaxtag.data import read_jets

SIMULATE = ("simulate", "qcd", "--pt", "800-900", "--jets")


def test_simulate_then_info(python, tmp_path):
    path = tmp_path / "new folder" / "jets.h5"
    done = python("jaxtag", *SIMULATE, 30, "--seed", 5, "-o", path)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(read_jets(path)) == 30
    facts = {
        line[:16].strip(): line[17:] for line in python("jaxtag", "info", path).stdout.splitlines()
    }
    assert (facts["jets"], facts["labels"], facts["seed"]) == ("30", "30 of 0", "5")
    assert "HardQCD:all = on" in facts["pythia"]

    assert "jets.old1.h5" in python("jaxtag", *SIMULATE, 10, "--seed", 5, "-o", path).stdout
    assert [len(read_jets(file)) for file in sorted(path.parent.iterdir())] == [10, 30]


def test_info_describes_a_tagger(data_folder, capsys):
    assert main(["info", str(data_folder / "v1" / "bdt.tagger")]) == 0
    assert "gradient_boosting" in capsys.readouterr().out


def test_mistakes_get_one_line(refused, tmp_path):
    assert "No such file" in refused(main, "info", tmp_path / "absent.h5")
    assert "number of jets" in refused(main, *SIMULATE, 0, "-o", tmp_path / "x.h5")
    assert "is a folder" in refused(main, *SIMULATE, 10, "-o", tmp_path)
    assert "invalid choice" in refused(main, "simulate", "higgs")
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_simulating_the_same_jets_again_is_pointed_out_and_at_a_terminal_asked(
    tmp_path, capsys, monkeypatch
):
    def simulate(name, *options):
        command = ["simulate", "qcd", "--pt", "810-900", "--jets", "5", "-o", str(tmp_path / name)]
        return main([*command, *options]), "repeats the jets of" in capsys.readouterr().out

    assert [simulate(name) for name in ("a.h5", "a.h5", "b.h5")] == [
        (0, False),
        (0, True),
        (0, True),
    ]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n"))
    for stream in (sys.stdin, sys.stdout):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    assert simulate("c.h5") == (1, True)
    assert not (tmp_path / "c.h5").exists()
    assert simulate("c.h5", "--seed", "0") == (0, True)
    assert simulate("d.h5", "--split", "test") == (0, False)
