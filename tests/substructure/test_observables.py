"""The observables that have no stored answer, against the fastjet package or their definition."""

import fastjet
import numpy as np
import pytest
import pythia8mc

from benchmarks import files
from benchmarks.substructure import to_awkward
from jaxtag import JaxtagError, substructure
from jaxtag.jets.particle_types import charge_sign


@pytest.fixture(scope="module")
def whole(mixed):
    return fastjet.ClusterSequence(
        to_awkward(mixed), fastjet.JetDefinition(fastjet.cambridge_algorithm, 1000.0)
    )


def assert_close(ours, theirs, atol=1e-6):
    np.testing.assert_allclose(ours, np.asarray(theirs), rtol=1e-3, atol=atol)


@pytest.mark.parametrize(("z_cut", "beta"), [(0.1, 2.0), (0.1, 0.0)])
def test_soft_drop(mixed, whole, z_cut, beta):
    ours = (
        substructure.soft_drop(mixed, z_cut=z_cut, beta=beta, r0=0.8)
        if beta
        else substructure.mmdt(mixed)
    )
    theirs = whole.exclusive_jets_softdrop_grooming(beta=beta, symmetry_cut=z_cut, R0=0.8)
    assert_close(ours.mass, theirs.msoftdrop, atol=0.01)
    assert_close(ours.pt, theirs.ptsoftdrop)
    assert_close(ours.z_g, np.maximum(theirs.symmetrysoftdrop, 0))
    assert_close(ours.r_g, np.maximum(theirs.deltaRsoftdrop, 0))
    assert ours.kept.sum(axis=1).tolist() == list(map(len, theirs.constituents))


def test_filtering_and_trimming(mixed, pseudojets):
    filtered, trimmed = (
        substructure.filter_subjets(mixed, radius=0.1, n=3),
        substructure.trim(mixed, radius=0.1, pt_fraction=0.05),
    )
    for index in range(len(mixed)):
        particles = pseudojets(mixed[index])
        ca, kt = (
            fastjet.ClusterSequence(particles, fastjet.JetDefinition(kind, 0.1))
            for kind in (fastjet.cambridge_algorithm, fastjet.kt_algorithm)
        )
        jet_pt = sum(particles[1:], particles[0]).pt()
        for ours, subjets in (
            (filtered, fastjet.sorted_by_pt(ca.inclusive_jets())[:3]),
            (trimmed, kt.inclusive_jets(0.05 * jet_pt)),
        ):
            kept = sorted(
                particle.user_index() for subjet in subjets for particle in subjet.constituents()
            )
            jet = sum(subjets[1:], subjets[0])
            assert np.flatnonzero(ours.kept[index]).tolist() == kept
            assert_close(
                [ours.pt[index], ours.y[index], ours.mass[index]],
                [jet.pt(), jet.rap(), jet.m()],
                atol=0.01,
            )


@pytest.mark.parametrize(
    ("n", "beta", "axes"),
    [
        (6, 2.0, "kt"),
        (3, 0.5, "kt"),
        (1, 1.0, "one_pass_kt"),
        (3, 1.0, "one_pass_kt"),
        (2, 2.0, "one_pass_kt"),
    ],
)
def test_nsubjettiness(mixed, whole, n, beta, axes):
    definition = {"kt": "KT_Axes", "one_pass_kt": "OnePass_KT_Axes"}[axes]
    theirs = np.ravel(whole.njettiness(axes_definition=definition, njets=[n], beta=beta, R0=0.8))
    assert_close(substructure.nsubjettiness(mixed, n, radius=0.8, beta=beta, axes=axes), theirs)


@pytest.mark.parametrize("beta", [1.0, 2.0])
def test_energy_correlators(mixed, whole, beta):
    ours = substructure.energy_correlators(mixed, beta=beta)
    for name, function, points in (
        ("c2", "c2", 0),
        ("d2", "d2", 0),
        ("n2", "n2", 0),
        ("e2", "generalized", 2),
        ("e3", "generalized", 3),
    ):
        assert_close(
            getattr(ours, name),
            whole.exclusive_jets_energy_correlator(beta=beta, func=function, npoint=points),
            atol=0,
        )


def test_lund_declusterings(mixed, whole):
    ours = substructure.lund_declusterings(mixed)
    for index, theirs in enumerate(whole.exclusive_jets_lund_declusterings(1)[:, 0]):
        assert ours.number[index] == len(theirs)
        assert_close(ours.delta_r[index, : len(theirs)], theirs.Delta)
        assert_close(ours.kt[index, : len(theirs)], theirs.kt, atol=1e-4)
        assert not ours.kt[index, len(theirs) :].any()
    assert_close(ours.mass[:, 0], substructure.features(mixed, ["m"], radius=1)["m"])
    first_hard = ours.z[np.arange(len(mixed)), (ours.z > 0.1).argmax(axis=1)]
    assert_close(first_hard * (first_hard > 0.1), substructure.mmdt(mixed).z_g)


def test_shapes(pf, narrow):
    for jets in (pf.jets[:40], narrow):
        ours = substructure.jet_shapes(jets)
        for index in range(len(jets)):
            pt, eta, phi, _, pid = (
                x[index, jets.pt[index] > 0].astype(float) for x in files.polar(jets).values()
            )
            spread = np.cov([eta, np.angle(np.exp(1j * (phi - phi[0])))], aweights=pt**2, ddof=0)
            minor, major = np.sqrt(np.linalg.eigvalsh(spread))
            neutral = np.isin(pid, [22, 130]).sum()
            assert_close(
                [x[index] for x in ours],
                [np.linalg.norm(pt) / pt.sum(), major, minor, len(pt) - neutral, neutral],
            )


def test_charges_match_pythias_table():
    table = pythia8mc.Pythia("", False).particleData
    pids = [
        pid
        for pid in range(11, 6000)
        if table.isParticle(pid) and (table.isHadron(pid) or pid < 17 or pid == 22)
    ]
    assert len(pids) > 100
    pids += [-pid for pid in pids]
    assert charge_sign(np.array(pids)).tolist() == [np.sign(table.chargeType(pid)) for pid in pids]


def test_multiplicities_need_particle_types(fat):
    with pytest.raises(JaxtagError, match="no pid"):
        substructure.features(fat.jets[:2], ["n_charged"], radius=1.5)
