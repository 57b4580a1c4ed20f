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
    assert "invalid choice" in refused(main, "simulate", "tau")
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


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "name a sample"),
        ("top", "need a pT window"),
        ("qcd --pt 350-450 --mass 100", "no resonance"),
        ("w --pt 350-450 --decay bb", "choose from qq, ud"),
        ("jetclass-hbb --decay cc", "decay is fixed"),
        ("top --pt 350-450 --detector cms --min-tower-energy 2", "only to the detector"),
        ("top --pt 350-450 --radius 0", "radius must be"),
        ("top --pt 350-450 --pileup 201", "from 0 to 200"),
        ("top --pt 350-450 --pileup 100", "smaller radius"),
        ("top --pt 50-60", "start at 100 GeV"),
        ("top --pt 350-450 --match -6", "antiparticles"),
        ("qcd --pt 350-450 --contained", "give its id"),
        ("zjet --pt 200-220 --detector calorimeter", "muons"),
        ("qq --pt 200-220 --leading 1", "paper's selection"),
        ("qq --pt 200-220 --parton-cut 0.5", "no generation cuts"),
        ("qq --pt 200-230", "not a quark/gluon bin"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(options, cause, refused, tmp_path):
    assert cause in refused(
        main, "simulate", *options.split(), "--jets", 5, "-o", tmp_path / "x.h5"
    )
