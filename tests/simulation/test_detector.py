import numpy as np
import pytest

from jaxtag.simulation import Calorimeter, Layer
from jaxtag.simulation.detector import detect, measure, propagate
from jaxtag.simulation.events import Particles

PERFECT = Layer(0, 0, 0, 0)


def particles(pt, eta, phi, pid=211, charge=0, vertex=0):
    pt, eta, phi, pid, charge = np.broadcast_arrays(pt, eta, phi, pid, charge)
    momentum = pt * np.array([np.cos(phi), np.sin(phi), np.sinh(eta), np.cosh(eta)])
    vertex = np.broadcast_to(vertex, (3, len(pt)))
    return Particles(
        np.zeros(len(pt), int),
        pid,
        *(x.astype(np.float32) for x in (charge, momentum, vertex, 0 * pt)),
    )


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
    eta, phi = propagate(start, Calorimeter())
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
