import awkward as ak
import fastjet
import numpy as np
import pytest

from jaxtag import JaxtagError, Jets
from jaxtag.clustering import exclusive_jets, inclusive_jets, merge_history
from jaxtag.simulation import GenerationCuts, PtWindow, Sample
from jaxtag.simulation.shards import Shard
from jaxtag.simulation.worker import make_generator

DEFINITIONS = {
    "kt": (fastjet.kt_algorithm,),
    "ca": (fastjet.cambridge_algorithm,),
    "antikt": (fastjet.antikt_algorithm,),
    0.5: (fastjet.genkt_algorithm, 0.5),
}


def sequence(particles, algorithm, radius):
    kind, *power = DEFINITIONS[algorithm]
    return fastjet.ClusterSequence(particles, fastjet.JetDefinition(kind, radius, *power))


def assert_same_jets(ours, index, theirs):
    theirs = fastjet.sorted_by_pt(theirs)
    count, label = len(theirs), np.full(ours.label.shape[1], -1)
    for number, jet in enumerate(theirs):
        label[[particle.user_index() for particle in jet.constituents()]] = number
    assert ours.number[index] == count
    np.testing.assert_array_equal(ours.label[index], label)
    pt, y, phi, mass = np.reshape(
        [(jet.pt(), jet.rap(), jet.phi(), jet.m()) for jet in theirs], (-1, 4)
    ).T
    np.testing.assert_allclose(ours.pt[index], np.pad(pt, (0, ours.pt.shape[1] - count)), rtol=1e-5)
    np.testing.assert_allclose(ours.y[index, :count], y, atol=1e-5)
    np.testing.assert_allclose(np.exp(1j * ours.phi[index, :count]), np.exp(1j * phi), atol=1e-5)
    np.testing.assert_allclose(ours.mass[index, :count], mass, rtol=1e-3, atol=0.01)


@pytest.mark.parametrize("algorithm", DEFINITIONS)
def test_inclusive_jets_match_fastjet(mixed, pseudojets, algorithm):
    ours = inclusive_jets(mixed, algorithm, 0.15, min_pt=2.0)
    for index in range(len(mixed)):
        theirs = sequence(pseudojets(mixed[index]), algorithm, 0.15)
        assert_same_jets(ours, index, theirs.inclusive_jets(2.0))


@pytest.mark.parametrize(("algorithm", "radius"), [("kt", 1000.0), ("kt", 0.2), ("ca", 1000.0)])
def test_exclusive_jets_and_distances_match_fastjet(mixed, pseudojets, algorithm, radius):
    ours, history = (
        exclusive_jets(mixed, 4, algorithm, radius),
        merge_history(mixed, algorithm, radius),
    )
    for index in range(len(mixed)):
        particles = pseudojets(mixed[index])
        theirs = sequence(particles, algorithm, radius)
        assert_same_jets(ours, index, theirs.exclusive_jets_up_to(4))
        distances = [theirs.exclusive_dmerge(left) for left in reversed(range(len(particles)))]
        resolved = ((history.delta_r > 1e-3) | (history.harder == -1))[index, : len(particles)]
        # In float32, a rapidity is good to 3e-7: no relative error can be asked of the tiniest ΔR.
        np.testing.assert_allclose(
            history.distance[index, : len(particles)][resolved],
            np.array(distances)[resolved],
            rtol=2e-3,
        )
        assert (history.softer[index, len(particles) :] == -1).all()


def test_whole_events_match_fastjet(pseudojets):
    sample = Sample("qcd", PtWindow(1000, 1100), cuts=GenerationCuts(1, 0))
    stable = make_generator(Shard(sample, "test", 0)).generate(4).stable
    px, py, pz, _ = stable.momentum.astype(float)
    vectors = ak.zip({"px": px, "py": py, "pz": pz, "E": np.sqrt(px**2 + py**2 + pz**2 + 0.02)})
    events = Jets.from_awkward(ak.unflatten(vectors, np.bincount(stable.event)))
    ours = inclusive_jets(events, "antikt", 1.0, min_pt=5.0, leading=30)
    for index in range(len(events)):
        theirs = sequence(pseudojets(events[index]), "antikt", 1.0)
        assert_same_jets(ours, index, theirs.inclusive_jets(5.0))


def test_too_few_constituents_for_the_jets_asked():
    found = exclusive_jets(
        Jets.from_pt_eta_phi([[0, 0], [1, 2]], [[0, 0], [0, 1]], [[0, 0], [0, 1]]), 3
    )
    np.testing.assert_allclose(found.pt, [[0, 0, 0], [2, 1, 0]], rtol=1e-6)
    assert found.number.tolist() == [0, 2]
    assert found.label.tolist() == [[-1, -1], [1, 0]]


@pytest.mark.parametrize(("algorithm", "radius"), [("siscone", 0.4), ("kt", 0), ("kt", np.nan)])
def test_bad_definitions_are_refused(fat, algorithm, radius):
    with pytest.raises(JaxtagError):
        inclusive_jets(fat.jets[:1], algorithm, radius)
