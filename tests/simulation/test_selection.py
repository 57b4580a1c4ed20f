import numpy as np
import pytest
import pythia8mc

from jaxtag.simulation import JetDefinition, Match, PtWindow, Sample, Selection
from jaxtag.simulation.events import Generator
from jaxtag.simulation.reconstruction import detect, find_jets, is_selected
from jaxtag.simulation.response.candidates import Candidates, true_particles
from jaxtag.simulation.shards import Shard
from jaxtag.simulation.truth import is_matched, targets, visible_products
from jaxtag.simulation.worker import make_generator
from tests.simulation.particles import first_jets, particles

TOPS = ["Top:gg2ttbar = on", "PhaseSpace:pTHatMin = 450", "PartonLevel:MPI = off"]


def test_cuts_on_eta_rapidity_and_rank():
    # The first event's harder jet is forward. The second has one jet of two particles, whose rapidity is below its η.
    pt, eta = np.array([300, 400, 200, 200.0]), np.array([0, 2.5, 2.05, 2.05])
    candidates = Candidates.untracked(
        np.array([0, 0, 1, 1]), pt, eta, np.array([0, 3, -0.39, 0.39])
    )
    jets = find_jets(candidates, JetDefinition(0.8), 100)
    order = np.argsort(jets.members.member[jets.members.starts()])

    def kept(**cuts):
        return is_selected(jets, Selection(**cuts))[order].tolist()

    assert kept(max_eta=2.1) == [True, False, False]
    assert kept(max_eta=2.1, rapidity=True) == [True, False, True]
    assert kept(max_eta=2.1, leading=1) == [False, False, False]
    assert kept(max_eta=3, min_eta=1, leading=1) == [False, True, True]


@pytest.mark.parametrize("detector", ["atlas", "cms", "jetclass", "calorimeter", "none"])
def test_an_event_of_neutrinos_has_no_jets(detector, rng):
    parts = Sample("qcd", PtWindow(200, 300), detector=detector).parts
    found = detect(particles([250.0], 0, 0, pid=12), parts.detector, rng)
    assert len(find_jets(found, parts.jets, 100).event) == 0


def test_matching_agrees_with_pythias_own_walk_through_its_record():
    events = Generator(TOPS, seed=1).generate(40)
    jets = find_jets(true_particles(events.stable), JetDefinition(0.8), 100)
    px, py, pz, _ = jets.momentum
    axes = np.array([np.hypot(px, py), np.arcsinh(pz / np.hypot(px, py)), np.arctan2(py, px)])

    pythia, expected = Generator(TOPS, seed=1).pythia, []
    for index in range(40):
        pythia.next()
        record = pythia.event
        tops = [record[record[row].iBotCopyId()] for row in (5, 6)]
        for jet in jets.momentum[:, jets.event == index].T:

            def is_close(particle, jet=jet):
                return pythia8mc.REtaPhi(pythia8mc.Vec4(*jet), particle.p()) < 0.8

            found = np.zeros(3, bool)
            for top in tops:
                w, b = (
                    record[x] for x in sorted(top.daughterList(), key=lambda x: -record[x].idAbs())
                )
                w = record[w.iBotCopyId()]
                products = [b, *(record[x] for x in w.daughterList() if record[x].isVisible())]
                found |= [
                    is_close(top),
                    is_close(top) and all(map(is_close, products)),
                    is_close(w),
                ]
            expected.append(found)
    matches = Match(6), Match(6, contained=True), Match(24)
    for match, wanted in zip(matches, np.transpose(expected), strict=True):
        assert 10 < wanted.sum() < len(wanted)
        assert (is_matched(axes, jets.event, events.record, match, 0.8) == wanted).all()


def test_new_invisible_particles_are_in_no_jet_and_need_not_be_contained():
    settings = [
        "HiggsSM:ffbar2HZ = on",
        "PhaseSpace:pTHatMin = 300",
        "PartonLevel:MPI = off",
        "1000022:m0 = 10",
        "25:oneChannel = 1 1.0 100 1000022 1000022",
        "23:onMode = off",
        "23:onIfAny = 13",
    ]
    events = Generator(settings, seed=1).generate(5)
    assert (np.abs(events.record.pid) == 1000022).sum() >= 10
    assert 1000022 not in true_particles(events.stable).pid
    assert len(visible_products(events.record, targets(events.record, 25))[0]) == 0
    assert len(visible_products(events.record, targets(events.record, 23))[0]) == 10


def test_particle_level_jets_are_those_of_pythias_own_finder():
    sample = Sample(pythia=TOPS, pt=PtWindow(300, 900), detector="none", jets=0.6)
    table = first_jets(sample, 20)
    pythia = make_generator(Shard(sample, "train", 0)).pythia
    finder, expected = pythia8mc.SlowJet(-1, 0.6, 300, 25, 2, 2), []
    for _ in range(20):
        pythia.next()
        finder.analyze(pythia.event)
        expected += [
            (finder.pT(i), finder.multiplicity(i))
            for i in range(finder.sizeJet())
            if finder.pT(i) < 900 and abs(finder.p(i).eta()) < 2
        ]
    ours = sorted(zip(table.jet_pt_eta()[0], table.count, strict=True))
    np.testing.assert_allclose(ours, sorted(expected), rtol=1e-5)
