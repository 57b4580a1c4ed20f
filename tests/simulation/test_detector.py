import numpy as np
import pytest

from jaxtag.simulation import Calorimeter, Layer
from jaxtag.simulation.reconstruction import detect
from jaxtag.simulation.response.cards import ATLAS, CARDS, CMS
from jaxtag.simulation.response.particle_flow import reconstruct_particles
from jaxtag.simulation.response.propagation import closest_approach, propagate
from jaxtag.simulation.response.towers import measure
from tests.simulation.particles import particles

PERFECT = Layer(0, 0, 0, 0)
ALONE = np.arange(4000)  # one particle in each event


def test_propagation_matches_stepping_through_the_field(rng):
    count = 300
    pt, charge = np.exp(rng.uniform(-1, 7, count)), rng.integers(-1, 2, count)
    start = particles(
        pt,
        rng.uniform(0.5, 3, count) * rng.choice([-1, 1], count),
        rng.uniform(-3, 3, count),
        charge=charge,
        vertex=rng.uniform(-0.5, 0.5, (3, count)),
    )
    position, momentum = start.vertex.astype(float), start.momentum[:3].astype(float)
    for _ in range(16_000):
        inside = (np.hypot(*position[:2]) < 1.29) & (np.abs(position[2]) < 3)
        step = 5e-4 * inside * momentum / np.linalg.norm(momentum, axis=0)
        position += step
        momentum += 0.299792458 * charge * np.cross(step, [0, 0, 3.8], axis=0)
    eta, phi = propagate(start, CMS.solenoid)
    assert not inside.any()
    np.testing.assert_allclose(eta, np.arcsinh(position[2] / np.hypot(*position[:2])), atol=0.03)
    np.testing.assert_allclose(
        np.exp(1j * phi), np.exp(1j * np.arctan2(position[1], position[0])), atol=0.03
    )


def test_smearing_has_the_stated_mean_and_width(rng):
    energy = measure(np.full(100_000, 50.0), Calorimeter().hcal, rng)
    assert energy.mean() == pytest.approx(50, rel=0.003)
    assert energy.std() == pytest.approx(np.sqrt(2.5**2 + 1.5**2 * 50), rel=0.01)


def test_towers_sum_what_is_visible_and_above_threshold(rng):
    event = particles(
        pt=[10, 5, 7, 7, 7, 0.9],
        eta=[0.01, 0.09, 1, 1, 3.2, 0.01],
        phi=[0.01, 0.08, 1, 1, 1, 2],
        pid=[22, 130, 13, -14, 22, 22],
    )
    towers = detect(event, Calorimeter(ecal=PERFECT, hcal=PERFECT), rng)
    np.testing.assert_allclose(
        towers.pt * np.cosh(towers.eta), [event.momentum[3, :2].sum()], rtol=1e-6
    )
    assert 0 <= towers.eta[0] < 0.1
    assert 0 <= towers.phi[0] < np.radians(5)


@pytest.mark.parametrize("card", ["cms", "atlas"])
@pytest.mark.parametrize(
    ("pid", "charge", "eta", "shares"),
    [
        (211, 1, 0.2, {211: 0.95}),
        (211, 1, 2.0, {211: 0.85}),
        (211, 1, 2.9, {211: 0, 130: 1}),
        (22, 0, 0.2, {22: 1, 130: 0}),
        (2112, 0, 0.2, {130: 1}),
        (13, -1, 0.2, {13: 0.99, 130: 0}),
        (12, 0, 0.2, {130: 0}),
    ],
)
def test_each_particle_becomes_what_the_card_says(card, pid, charge, eta, shares, rng):
    found = reconstruct_particles(
        particles(50.0, eta, 0, pid, charge, event=ALONE), CARDS[card], rng
    )
    for kind, share in shares.items():
        assert (found.pid == kind).sum() / 4000 == pytest.approx(share, abs=0.02)
    if pid not in (12, 13):
        assert found.pt.sum() / 4000 == pytest.approx(50, rel=0.06)


def test_an_atlas_tower_gives_its_photon_and_its_hadron_one_direction(rng):
    found = reconstruct_particles(particles([50.0, 80], 1.03, 0.05, [22, 130]), ATLAS, rng)
    assert found.pid.tolist() == [22, 130]
    assert found.eta[0] == found.eta[1]
    assert found.phi[0] == found.phi[1]
    assert 1 < found.eta[0] < 1.1


def test_jetclass_tracks_take_their_energy_from_the_calorimeter(rng):
    def tracks(card, pt, pid):
        found = reconstruct_particles(particles(pt, 0.1, 0, pid, 1, event=ALONE), CARDS[card], rng)
        return found.pt[found.pid == pid]

    assert tracks("cms", 20.0, 211).std() < 1.5 < 4 < tracks("jetclass", 20.0, 211).std()
    assert len(tracks("jetclass", 1.2, 211)) < 1000 < 3600 < len(tracks("cms", 1.2, 211))
    np.testing.assert_allclose(tracks("jetclass", 20.0, -13), 20, rtol=1e-6)


def test_impact_parameters_match_stepping_back_through_the_field(rng):
    count = 200
    phi, flight = rng.uniform(-3, 3, count), rng.uniform(0, 0.05, count)
    vertex = flight * np.array([np.cos(phi), np.sin(phi), rng.normal(size=count)])
    start = particles(
        np.exp(rng.uniform(-1, 5, count)),
        rng.uniform(-2, 2, count),
        phi + rng.normal(0, 0.3, count),
        charge=rng.choice([-1, 1], count),
        vertex=vertex,
    )
    position, momentum = start.vertex.astype(float), start.momentum[:3].astype(float)
    for _ in range(12_000):
        is_receding = (position[:2] * momentum[:2]).sum(axis=0) > 0
        step = -5e-6 * is_receding * momentum / np.hypot(*momentum[:2])
        position += step
        momentum += 0.299792458 * start.charge * np.cross(step, [0, 0, 3.8], axis=0)
    assert not is_receding.any()
    (x, y, z), (px, py, _) = 1000 * position, momentum
    d0, dz = closest_approach(start, 3.8).T
    np.testing.assert_allclose(d0, (x * py - y * px) / np.hypot(px, py), atol=0.005)
    np.testing.assert_allclose(dz, z, atol=0.03)


@pytest.mark.parametrize(
    ("pt", "eta", "d0_error", "dz_error"),
    [(1.0, 0.2, 0.0753, 0.1113), (10.5, 1.1, 0.0214, 0.0511), (100.0, 2.0, 0.0130, 0.0820)],
)
def test_prompt_tracks_scatter_by_their_errors_which_are_jetclasss(
    pt, eta, d0_error, dz_error, rng
):
    found = reconstruct_particles(particles(pt, eta, 0, 211, 1, event=ALONE), CMS, rng)
    tracks = found.impact[found.pid == 211]
    np.testing.assert_allclose(tracks[0, 2:], [d0_error, dz_error], rtol=0.2)
    np.testing.assert_allclose((tracks[:, :2] / tracks[:, 2:]).std(axis=0), 1, atol=0.05)
    assert not found.impact[found.pid != 211].any()
