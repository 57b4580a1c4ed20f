import numpy as np
import pytest

from jaxtag.simulation import PtWindow, QuarkGluonSample, Request, simulate
from jaxtag.simulation.quark_gluon import is_dijet, is_z_plus_jet
from jaxtag.simulation.response.candidates import Candidates
from jaxtag.simulation.shards import Shard
from jaxtag.simulation.worker import make_generator
from validation.particle_flow import feature_means

BIN = PtWindow(200, 220)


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
    muons = Candidates.untracked(np.arange(12) // 2, pt, opening, np.zeros(12), pid=pid)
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
        generator = make_generator(Shard(sample, "test", 0))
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
