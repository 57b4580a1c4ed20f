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
