"""HEPTopTagger2 on jets far busier than the stored ones, against its definition written as loops."""

from itertools import combinations

import fastjet
import numpy as np
import pytest

from jaxtag import Jets
from jaxtag.substructure import heptoptagger

M_TOP, W_SHARE = 172.3, 80.4 / 172.3
SEQUENCES = []  # FastJet's jets are valid only while their sequence lives


def cambridge(particles, radius):
    SEQUENCES.append(
        fastjet.ClusterSequence(
            particles, fastjet.JetDefinition(fastjet.cambridge_algorithm, radius)
        )
    )
    return SEQUENCES[-1]


def children(node):
    pair = fastjet.PseudoJet(), fastjet.PseudoJet()
    return sorted(pair, key=lambda child: -child.m()) if node.has_parents(*pair) else None


def hard_substructures(node):
    if node.m() < 30 or not children(node):
        return [node]
    heavy, light = children(node)
    return hard_substructures(heavy) + (
        hard_substructures(light) if heavy.m() < 0.8 * node.m() else []
    )


def pieces(node, radius):
    pair = children(node)
    if not pair or pair[0].delta_R(pair[1]) < radius:
        return [node]
    return pieces(pair[0], radius) + pieces(pair[1], radius)


def candidate(triplet):
    radius = min(0.3, min(a.delta_R(b) for a, b in combinations(triplet, 2)) / 2)
    particles = [particle for node in triplet for particle in node.constituents()]
    kept = fastjet.sorted_by_pt(cambridge(particles, radius).inclusive_jets())[:5]
    if len(kept) < 3:
        return None
    a, b, c = fastjet.sorted_by_pt(cambridge(list(kept), 1000.0).exclusive_jets(3))
    top = a + b + c
    m12, m13, m23 = ((x + y).m() / top.m() for x, y in combinations((a, b, c), 2))
    low, high = 0.85 * W_SHARE, 1.15 * W_SHARE
    passes = (0.2 < np.arctan(m13 / m12) < 1.3 and low < m23 < high) or any(
        m23 > 0.35 and low**2 * (1 + ratio**2) < 1 - m23**2 < high**2 * (1 + ratio**2)
        for ratio in (m13 / m12, m12 / m13)
    )
    return (
        top.pt(),
        top.m(),
        min(abs(m / W_SHARE - 1) for m in (m12, m13, m23)),
        passes and top.pt() > 200,
        passes,
    )


def fixed_radius(node, is_open):
    hard = fastjet.sorted_by_pt(hard_substructures(node))[: 3 if is_open else None]
    found = [
        c
        for c in map(candidate, combinations(hard, 3))
        if c and (is_open or (c[4] and 150 <= c[1] <= 200))
    ]
    return min(found, key=lambda c: abs(c[1] - M_TOP), default=(0, 0, 0, False))[:4]


def optimal_r(jet, largest, is_open):
    results = []
    for radius in np.arange(largest, 0.45, -0.1):
        result = max(fixed_radius(piece, is_open) for piece in pieces(jet, radius))
        if results and (results[0][1] == 0 or result[1] < 0.8 * results[0][1]):
            break
        results.append((*result, radius))
    return results[-1]


@pytest.fixture(scope="module")
def busy(fat):
    """Pairs of real jets side by side, one shrunk and harder, which smaller radii take apart."""
    tops, count = fat.of_class(1), 50
    a, b = tops[:count], tops[count : 2 * count]
    eta_a, eta_b = (x.eta - x.eta[:, :1] for x in (a, b))
    phi_a, phi_b = (np.angle(np.exp(1j * (x.phi - x.phi[:, :1]))) for x in (a, b))
    scale = np.linspace(1, 6, count)[:, None]
    return Jets.from_pt_eta_phi(
        np.hstack([2 * a.pt, 2 * scale * b.pt]),
        np.hstack([eta_a / 2, eta_b / 2 + 0.8 / scale**0.5]),
        np.hstack([phi_a / 2, phi_b / 2]),
    )


@pytest.mark.parametrize(("configuration", "radius"), [("default", 1.5), ("open", 1.2)])
@pytest.mark.slow
def test_busy_jets_match_the_definition(busy, pseudojets, configuration, radius):
    ours = heptoptagger(busy, radius=radius, configuration=configuration)
    jets = [
        fastjet.sorted_by_pt(cambridge(pseudojets(busy[i]), radius).inclusive_jets())[0]
        for i in range(len(busy))
    ]
    assert max(len(hard_substructures(jet)) for jet in jets) > 9
    expected = [optimal_r(jet, radius, configuration == "open") for jet in jets]
    np.testing.assert_allclose(
        np.transpose([ours.pt_rec, ours.m_rec, ours.f_rec, ours.tagged, ours.r_opt]),
        expected,
        rtol=1e-4,
        atol=1e-4,
    )
    assert len(set(ours.r_opt[ours.candidate])) > 3
