import gzip
import re

import numpy as np
import pytest

from jaxtag import JaxtagError
from jaxtag.cli import main
from jaxtag.data import read_jets
from jaxtag.simulation import SPLITS, PtWindow, QuarkGluonSample, Request, simulate
from jaxtag.simulation.events import Particles
from jaxtag.simulation.lhe import deal
from jaxtag.simulation.particle_flow import Candidates, reconstruct_particles
from jaxtag.simulation.quark_gluon_jets import is_dijet, is_z_plus_jet, make_generator
from jaxtag.simulation.shards import Shard
from validation.particle_flow import feature_means

BIN = PtWindow(200, 220)


def lone_particles(pid, charge, pt, eta, count=4000):
    momentum = np.tile([[pt], [0], [pt * np.sinh(eta)], [pt * np.cosh(eta)]], count)
    return Particles(
        np.arange(count),
        np.full(count, pid),
        np.full(count, charge),
        momentum,
        np.zeros((3, count)),
        np.zeros(count),
    )


@pytest.mark.parametrize(
    ("pid", "charge", "eta", "shares"),
    [
        (211, 1, 0.2, {211: 0.95}),
        (211, 1, 2.0, {211: 0.85}),
        (211, 1, 2.8, {211: 0, 130: 1}),
        (22, 0, 0.2, {22: 1, 130: 0}),
        (2112, 0, 0.2, {130: 1}),
        (13, -1, 0.2, {13: 0.99, 130: 0}),
        (12, 0, 0.2, {130: 0}),
    ],
)
def test_each_particle_becomes_what_the_card_says(pid, charge, eta, shares, rng):
    found = reconstruct_particles(lone_particles(pid, charge, 50.0, eta), rng)
    for kind, share in shares.items():
        assert (found.pid == kind).sum() / 4000 == pytest.approx(share, abs=0.02)
    if pid not in (12, 13):
        assert found.pt.sum() / 4000 == pytest.approx(50, rel=0.06)


def test_the_dijet_selection():
    # Per event: good; a hard third jet; not back to back; too forward; one jet only.
    pt = [[200, 180, 56], [200, 180, 58], [200, 180, 0], [200, 180, 0], [200, 0, 0]]
    eta = [[0, 2.3, 4], [0, 0, 0], [0, 0, 0], [0, 2.5, 0], [0, 0, 0]]
    phi = [[3, -0.6, 0], [3, 0, 0], [3, 0.6, 0], [3, 0, 0], [3, 0, 0]]
    assert is_dijet(np.array([pt, eta, phi], float)).tolist() == [True, False, False, False, False]


def test_the_z_plus_jet_selection():
    # Per event: good; equal charges; too light; a hard second jet; the jet beside the Z; a soft muon.
    opening = np.repeat([0.9, 0.9, 0.6, 0.9, 0.9, 2.0], 2) * np.tile([0.5, -0.5], 6)
    pt, pid = np.r_[[100.0] * 11, 19], np.r_[13, -13, 13, 13, [13, -13] * 4]
    muons = Candidates(np.arange(12) // 2, pt, opening, np.zeros(12), np.zeros(12), pid)
    leading = np.zeros((3, 6, 3))
    leading[0, :, :2], leading[2, :, 0] = [200, 59], [3, 3, 3, 3, 2, 3]
    leading[0, 3, 1] = 61
    assert is_z_plus_jet(leading, muons).tolist() == [True] + [False] * 5


@pytest.mark.slow
def test_jets_resemble_those_of_delphes(pf):
    tables = simulate(
        [Request(QuarkGluonSample(x, BIN, paper_cuts=False), 600) for x in ("qq", "gg")]
    )
    for table, label in zip(tables, (1, 0), strict=True):
        assert 163.7 < table.columns["jet_pt"].min() < table.columns["jet_pt"].max() < 224.7
        assert (table.columns["quark"] == label).all()
        for ours, delphes in zip(
            *(feature_means(x).values() for x in (table.to_jets(), pf.of_class(label))), strict=True
        ):
            assert abs(ours.value - delphes.value) < 3 * ours.minus(delphes).error


def test_the_heavy_quark_veto_lowers_the_cross_section():
    def run(paper_cuts):
        sample = QuarkGluonSample("zq", BIN, paper_cuts=paper_cuts)
        generator = make_generator(Shard(sample, "test", 0), sample)
        generator.pythia.readString("PartonLevel:all = off")
        generator.pythia.init()
        heavy = [
            generator.pythia.next() and generator.pythia.process[6].idAbs() in (4, 5)
            for _ in range(6000)
        ]
        return generator.cross_section(), np.mean(heavy)

    (vetoed, none), (whole, heavy) = run(paper_cuts=True), run(paper_cuts=False)
    assert none == 0 < 0.05 < heavy
    assert vetoed / whole == pytest.approx(1 - heavy, abs=0.025)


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
        (les_houches([1]), "too few"),
        (les_houches([1] * 9)[:-40] + les_houches([1] * 9), "one of them is cut short"),
        (les_houches([1] * 9) + les_houches([1] * 9).replace(b"6500", b"7000"), "different beams"),
        (les_houches([1] * 9) + les_houches([1] * 9).replace(b"1.0 0.1", b"5.0 0.1"), "1 and 5 pb"),
        (les_houches([1] * 9).replace(b"<init>", b" 1 = ickkw ! MLM\n<init>"), "need matching"),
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
        b"\xef\xbb\xbf" + WHOLE.replace(b"\n", b"\r\n\r\n"),
    ],
    ids=["joined", "joined in one line", "compressed and joined", "empty lines"],
)
def test_les_houches_files_as_users_save_them_give_all_their_events(content, tmp_path):
    def shards(name, content):
        (tmp_path / name).write_bytes(content)
        dealt = deal(tmp_path / name, QuarkGluonSample("gg", BIN), tmp_path / f"{name}-shards")
        assert dealt.events == {"train": [12], "validation": [4], "test": [4]}
        return [x.read_bytes() for split in SPLITS for x in dealt.files[split]]

    assert shards("EVENTS.LHE", content) == shards("plain.lhe", WHOLE)


def test_rejected_events_and_ignored_weights_are_said(tmp_path, capsys):
    head, *events = les_houches(range(1, 31)).replace(b" -4 1", b" 3 1").split(b"<event>")
    for index in (0, 8, 9):
        events[index] = events[index].replace(b"504 503", b"507 508")  # colours that lead nowhere
    (tmp_path / "events.lhe").write_bytes(b"<event>".join([head, *events]))
    (table,) = simulate([Request(QuarkGluonSample("gg", BIN, lhe=tmp_path / "events.lhe"), 1000)])
    assert (table.provenance["lhe_events"], table.provenance["rejected_events"]) == (18, 3)
    assert set(table.columns["weight"]) == {1}
    assert re.search(r"given 18 events, and rejected 3.*\n.*strategy 3", capsys.readouterr().out)
