import re

import numpy as np
import pytest

from jaxtag import JaxtagError
from jaxtag.cli import main
from jaxtag.data import read_jets
from jaxtag.simulation import GenerationCuts, Match, PtWindow, Request, Sample, simulate
from jaxtag.simulation.shards import Shard
from jaxtag.simulation.worker import make_generator
from jaxtag.substructure import features
from tests.simulation.particles import first_jets

Z_PRIME = """! A heavy Z' that decays to hadronic tops
Beams:eCM = 13000
PartonLevel:MPI = off
NewGaugeBoson:ffbar2gmZZprime = on
Zprime:gmZmode = 3
32:m0 = 2000
32:onMode = off
32:onIfAny = 6
24:onMode = off
24:onIfAny = 1 2 3 4 5
"""


@pytest.fixture
def own(tmp_path):
    def sample(text, **parts):
        (tmp_path / "process.cmnd").write_bytes(text.encode() if isinstance(text, str) else text)
        parts = {"pt": PtWindow(700, 1100), "detector": "cms", "jets": 0.8} | parts
        return Sample(pythia=tmp_path / "process.cmnd", **parts)

    return sample


@pytest.mark.slow
def test_a_users_process_gives_the_same_jets_from_the_command_and_from_python(own, tmp_path):
    sample = own(Z_PRIME, match=Match(6, contained=True))
    options = "--detector cms --radius 0.8 --pt 700-1100 --match 6 --contained --jets 60"
    files = ["--pythia", str(tmp_path / "process.cmnd"), "-o", str(tmp_path / "tops.h5")]
    assert main(["simulate", *options.split(), *files]) == 0
    written, (table,) = read_jets(tmp_path / "tops.h5"), simulate([Request(sample, 60)])
    np.testing.assert_equal(written.constituents, table.constituents)
    assert set(written.columns["label"]) == {1}
    assert "weight" not in written.columns
    assert written.provenance["effective_cross_section"] > 0
    jets = written.to_jets()
    assert np.median(features(jets, ["m"], radius=0.8)["m"]) == pytest.approx(180, abs=12)
    # Each has a b hadron, whose tracks miss the collision.
    significance = jets.particle_inputs["d0"] / jets.particle_inputs["d0_error"].clip(1e-9)
    assert np.median((np.abs(significance) > 4).sum(axis=1)) >= 4


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + Z_PRIME.partition("\n")[2].replace("\n", "\r\n"),
        Z_PRIME.upper().replace(" = ", "="),
        Z_PRIME.replace(" = ", "\u00a0=\t").replace("\n", "  # why not\n\n"),
        Z_PRIME.replace("13000", "1.3e4").replace("MPI = off", "MPI false"),
        Z_PRIME.replace("Beams:", "Beams::"),
        Z_PRIME + "/*\nHardQCD:all = on\n*/\nMain:numberOfEvents = 5\nRandom:seed = 1\n",
        Z_PRIME.encode() + "! 2 °C\n".encode("latin-1"),
    ],
)
def test_files_as_users_type_them_name_the_same_sample(text, own):
    assert own(text).cache_name() == own(Z_PRIME).cache_name()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Zprime:gmZmod = 3", "does not know"),
        ("9999:m0 = 3", "does not know"),
        ("32:mass = 3", "does not know"),
        ('"HardQCD:all = on",', "leave out the quotes"),
        ("HardQCD:all = yse", "neither on nor off"),
        ("HardQCD::all = yse", "neither on nor off"),
        ("Beams:eCM = 13,000", "plain number"),
        ("Beams:eCM = 13 TeV", "plain number"),
        ("Tune:pp = 14.5", "whole number"),
        ("Tune:pp = 99", "does not allow"),
        ("24:onIfAny = 1,2,3", "spaces between"),
        ("Main:subrun = 1", "one run"),
        ("JetMatching:merge = on", "main program"),
    ],
)
def test_a_line_that_pythia_would_misread_is_named(line, cause, own):
    with pytest.raises(
        JaxtagError, match=rf"process\.cmnd: line 11, .{re.escape(line)}.: .*{cause}"
    ):
        own(Z_PRIME + line)


def test_settings_that_would_repeat_or_mix_events_are_refused(own):
    with pytest.raises(JaxtagError, match="with --lhe"):
        own("Beams:frameType = 4\nBeams:LHEF = events.lhe")
    with pytest.raises(JaxtagError, match="mix with those of top"):
        own(Z_PRIME, process="top")
    with pytest.raises(JaxtagError, match="no settings"):
        own(Z_PRIME.encode("utf-16"))


def test_pythias_reason_is_passed_on(own):
    with pytest.raises(JaxtagError, match="no process switched on"):
        first_jets(own("Beams:eCM = 13000"), 1)


def test_a_spectrum_file_is_found_beside_the_commands_and_names_the_sample(tmp_path):
    folder = tmp_path / "my models"
    folder.mkdir()
    (folder / "run.cmnd").write_text(
        "Top:gg2ttbar = on\nPartonLevel:all = off\nSLHA:file = heavy.slha"
    )

    def sample(mass):
        (folder / "heavy.slha").write_text(f"BLOCK MASS\n 1000022 {mass}\n")
        return Sample(pythia=folder / "run.cmnd", pt=PtWindow(100, 200), detector="none", jets=1)

    assert sample(250).cache_name() != (heavy := sample(300)).cache_name()
    assert make_generator(Shard(heavy, "train", 0)).pythia.particleData.m0(1000022) == 300


@pytest.mark.slow
def test_too_few_jets_are_blamed_on_the_right_cut(own):
    with pytest.raises(JaxtagError, match=r"0 of the .* matched to a particle with the PDG id 25"):
        simulate([Request(own(Z_PRIME, match=25), 50)])
    with pytest.raises(JaxtagError, match="set PhaseSpace:pTHatMin"):
        simulate([Request(own("Top:all = on\nPartonLevel:MPI = off", match=6), 50)])


@pytest.mark.parametrize(
    ("setting", "options", "cause"),
    [
        ("25:m0 = 200", {"mass": 60}, "mass is given twice"),
        ("25:onIfAny = 4", {"decay": "gg"}, "decay is given twice"),
        ("PhaseSpace:pTHatMin = 5", {"cuts": GenerationCuts()}, "cut is given twice"),
        ("HadronLevel:all = off", {}, "bare partons"),
    ],
)
def test_settings_cannot_undo_other_options(setting, options, cause):
    with pytest.raises(JaxtagError, match=cause):
        Sample("higgs", PtWindow(500, 700), pythia=[setting], **options)


@pytest.mark.slow
def test_weighted_events_keep_their_weights_and_their_cross_section_through_the_vetoes():
    def jets(*settings):
        sample = Sample(
            "qcd", PtWindow(500, 1500), detector="none", pythia=["HadronLevel:all = off", *settings]
        )
        return simulate([Request(sample, 600)], workers=1)[0]

    plain, biased = (
        jets(),
        jets("PhaseSpace:bias2Selection = on", "PhaseSpace:bias2SelectionPow = 3"),
    )
    assert biased.columns["weight"].max() > 5 * biased.columns["weight"].min()
    sigmas = (x.provenance["effective_cross_section"] for x in (plain, biased))
    assert next(sigmas) == pytest.approx(next(sigmas), rel=0.25)
