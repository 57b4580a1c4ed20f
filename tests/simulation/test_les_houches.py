import gzip
import re

import numpy as np
import pytest

from jaxtag import JaxtagError
from jaxtag.cli import main
from jaxtag.data import read_jets
from jaxtag.simulation import SPLITS, PtWindow, QuarkGluonSample, Request, Sample, simulate
from jaxtag.simulation.dealing import deal
from jaxtag.substructure import features

BIN = PtWindow(200, 220)


def les_houches(weights):
    """Gluon pairs of 210 GeV, back to back at η = 0."""
    lines = [
        '<LesHouchesEvents version="3.0">',
        "<init>",
        "2212 2212 6500 6500 0 0 0 0 -4 1",
        "1.0 0.1 1.0 1",
        "</init>",
    ]
    for weight in weights:
        lines += [
            "<event>",
            f"4 1 {weight} 210 0.0078 0.11",
            "21 -1 0 0 501 502 0 0 210 210 0 0 9",
            "21 -1 0 0 502 503 0 0 -210 210 0 0 9",
            "21 1 1 2 501 504 210 0 0 210 0 0 9",
            "21 1 1 2 504 503 -210 0 0 210 0 0 9",
            "</event>",
        ]
    return "\n".join([*lines, "</LesHouchesEvents>", ""]).encode()


@pytest.mark.slow
def test_a_les_houches_files_weights_reach_its_jets(tmp_path):
    weights = np.arange(1.0, 61) * np.resize([1, 1, -1], 60)
    path = tmp_path / "my events.lhe.gz"
    path.write_bytes(gzip.compress(les_houches(weights).replace(b"\n", b"\r\n")))
    tables = simulate(
        [Request(QuarkGluonSample("gg", BIN, lhe=path), 1000, split) for split in SPLITS]
    )
    for table, rows in zip(
        tables, (np.isin(np.arange(60) % 5, own) for own in ((0, 3, 4), 1, 2)), strict=True
    ):
        own, found = weights[rows], table.columns["weight"]
        np.testing.assert_allclose(found, own[table.columns["event"] % 1000])
        assert table.provenance["effective_cross_section"] == pytest.approx(found.sum() / len(own))

    assert (
        main(
            [
                "simulate",
                "gg",
                "--pt",
                "200-220",
                "--lhe",
                str(path),
                "-o",
                str(tmp_path / "jets.h5"),
            ]
        )
        == 0
    )
    assert len(read_jets(tmp_path / "jets.h5")) == sum(map(len, tables)) > 20


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (les_houches([1] * 9)[:-40], "cut short"),
        (b"pt,eta\n", "not a Les Houches"),
        (les_houches([]), "no events"),
        (les_houches([1] * 9)[:-40] + les_houches([1] * 9), "one of them is cut short"),
        (les_houches([1] * 9) + les_houches([1] * 9).replace(b"6500", b"7000"), "different beams"),
        (les_houches([1] * 9) + les_houches([1] * 9).replace(b"1.0 0.1", b"5.0 0.1"), "1 and 5 pb"),
        (les_houches([1] * 9).replace(b"<init>", b" 1 = ickkw ! MLM\n<init>"), "need matching"),
        (les_houches([1] * 9).replace(b"<init>", b" 3 = ickkw\n<init>"), "3 = ickkw"),
        (les_houches([1] * 9).replace(b"<init>", b" 30.0 = ktdurham\n<init>"), "need matching"),
        (les_houches([1] * 9).replace(b"<init>", b"  CKKW: 5.\n<init>"), "need matching"),
        (les_houches([1] * 9).replace(b"<init>", b"HERWIG6 = parton_shower\n<init>"), "HERWIG6"),
        (
            les_houches([1] * 9).replace(b"<init>", b"PYTHIA8 = parton_shower\n<init>"),
            "globalRecoil",
        ),
        (re.sub(rb"50\d 50\d", b"0 0", les_houches([1] * 9)), "incorrect colour assignment"),
    ],
)
def test_bad_les_houches_files_are_named(content, cause, tmp_path):
    (tmp_path / "events.lhe").write_bytes(content)
    with pytest.raises(JaxtagError, match=rf"events\.lhe.*{cause}"):
        simulate([Request(QuarkGluonSample("gg", BIN, lhe=tmp_path / "events.lhe"), 10)])


WHOLE = les_houches(range(1, 21))
HALVES = les_houches(range(1, 9)), les_houches(range(9, 21))


@pytest.mark.parametrize(
    "content",
    [
        b"".join(HALVES),
        HALVES[0].rstrip() + HALVES[1],
        b"".join(map(gzip.compress, HALVES)),
        WHOLE + b"\n",
        b"\xef\xbb\xbf" + WHOLE.replace(b"\n", b"\r\n\r\n"),
    ],
    ids=["joined", "joined in one line", "compressed and joined", "last line", "empty lines"],
)
def test_les_houches_files_as_users_save_them_give_all_their_events_and_the_same_seeds(
    content, tmp_path
):
    def shards(name, content):
        (tmp_path / name).write_bytes(content)
        sample, folder = (
            QuarkGluonSample("gg", BIN, lhe=tmp_path / name),
            tmp_path / f"{name}-shards",
        )
        assert deal(tmp_path / name, sample, folder) == {
            "train": [12],
            "validation": [4],
            "test": [4],
        }
        return sample.cache_name(), [x.read_bytes() for x in sorted(folder.glob("*.lhe"))]

    assert shards("EVENTS.LHE", content) == shards("plain.lhe", WHOLE)


def test_rejected_events_and_ignored_weights_are_said(tmp_path, capsys):
    head, *events = les_houches(range(1, 31)).replace(b" -4 1", b" 3 1").split(b"<event>")
    for index in (0, 8, 9):
        events[index] = events[index].replace(b"504 503", b"507 508")  # colours that lead nowhere
    (tmp_path / "events.lhe").write_bytes(b"<event>".join([head, *events]))
    (table,) = simulate([Request(QuarkGluonSample("gg", BIN, lhe=tmp_path / "events.lhe"), 1000)])
    assert (table.provenance["lhe_events"], table.provenance["rejected_events"]) == (18, 3)
    assert set(table.columns["weight"]) == {1}
    said = capsys.readouterr().out
    assert "p p beams of 6,500 and 6,500 GeV" in said
    assert re.search(r"given 18 events, and rejected 3.*colour.*\n.*strategy 3", said)


def test_the_seeds_follow_the_events_and_not_the_headers_comments(tmp_path):
    def name(content):
        (tmp_path / "events.lhe").write_bytes(content)
        return Sample("qcd", BIN, lhe=tmp_path / "events.lhe").cache_name()

    assert name(WHOLE) == name(WHOLE.replace(b"<init>", b"<!-- Tuesday -->\n<init>"))
    assert name(WHOLE) == name(WHOLE.replace(b" 0 0 9", b"  0\t0   9"))
    assert name(WHOLE) != name(WHOLE.replace(b"4 1 20 ", b"4 1 21 "))
    assert name(WHOLE) != name(WHOLE.replace(b"<init>", b"<slha>\nDECAY 25 1.0\n</slha>\n<init>"))


@pytest.mark.slow
def test_an_empty_split_costs_no_jets_and_the_same_events_are_pointed_out(tmp_path, capsys):
    (tmp_path / "two.lhe").write_bytes(les_houches([1, 1]))
    command = ["simulate", "--lhe", str(tmp_path / "two.lhe"), "--radius", "1", "--pt", "100-400"]
    assert main([*command, "--detector", "atlas", "-o", str(tmp_path / "a.h5")]) == 0
    jets = read_jets(tmp_path / "a.h5")
    assert (len(set(jets.columns["event"])), jets.provenance["lhe_events"]) == (2, 2)
    assert main([*command, "--detector", "none", "--seed", "1", "-o", str(tmp_path / "b.h5")]) == 0
    assert "repeats the events of" in capsys.readouterr().out


def test_a_file_without_jets_in_the_window_says_how_far_it_reaches(tmp_path):
    (tmp_path / "soft.lhe").write_bytes(WHOLE)
    sample = QuarkGluonSample("gg", PtWindow(1000, 1100), lhe=tmp_path / "soft.lhe")
    with pytest.raises(JaxtagError, match=r"20 events .* 0 jets of 824 to 1076 GeV.* pT of 2\d\d"):
        simulate([Request(sample, 10, split) for split in SPLITS])


def test_undecayed_bosons_from_lepton_beams_are_decayed_and_matched(tmp_path):
    event = """<event>
4 1 1.0 500 -1 0.118
-11 -1 0 0 0 0 0 0 250 250 0.000511 0 9
11 -1 0 0 0 0 0 0 -250 250 0.000511 0 9
24 1 1 2 0 0 236.712451 0 0 250 80.419 0 9
-24 1 1 2 0 0 -236.712451 0 0 250 80.419 0 9
</event>
"""
    head = '<LesHouchesEvents version="2.0">\n<init>\n-11 11 250 250 -1 -1 -1 -1 3 1\n7.2 0.1 1 1\n</init>\n'
    (tmp_path / "ww.lhe").write_text(f"{head}{event * 30}</LesHouchesEvents>\n")
    sample = Sample("w", PtWindow(220, 250), detector="none", lhe=tmp_path / "ww.lhe")
    (table,) = simulate([Request(sample, 100)])
    jets = table.to_jets()
    masses = features(jets, ["m"], radius=1.5)["m"]
    assert len(table) > 20
    assert np.median(masses) == pytest.approx(80.4, abs=1)


@pytest.mark.parametrize(
    "setting",
    ["HardQCD:all = on", "SoftQCD:all = on", "Beams:frameType = 1", "Beams:nSkipLHEFatInit = 3"],
)
def test_settings_that_would_dilute_or_skip_the_file_are_refused(setting, tmp_path):
    (tmp_path / "events.lhe").write_bytes(WHOLE)
    with pytest.raises(JaxtagError, match=r"events\.lhe"):
        Sample("qcd", BIN, lhe=tmp_path / "events.lhe", pythia=[setting])
