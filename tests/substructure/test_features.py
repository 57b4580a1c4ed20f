import numpy as np
import pytest

from jaxtag import JaxtagError, Jets
from jaxtag.substructure import features
from jaxtag.substructure.table import FEATURES, NEED_PID

NAMES = (
    *(name for name in FEATURES if name not in (*NEED_PID, "eta")),
    *(f"tau{n}{sd}" for n in range(1, 5) for sd in ("", "_sd")),
)


def assert_agree(ours, expected, share=0.995):
    for name in expected:
        in_gev = {"m", "pt"} & set(name.split("_"))
        close = np.isclose(ours[name], expected[name], rtol=1e-3, atol=0.01 if in_gev else 1e-4)
        assert close.mean() >= share, name


@pytest.fixture(scope="module")
def table(fat):
    return features(fat.jets, NAMES, radius=1.5)


def test_fat_jets_match_fastjet_and_heptoptagger(table, data_folder):
    assert table["m"].dtype == np.float32
    assert_agree(table, np.load(data_folder / "fat_jets_expected.npz"))


def test_particle_flow_jets_match_fastjet(pf, data_folder):
    expected = np.load(data_folder / "pf_jets_expected.npz")
    assert_agree(features(pf.jets, list(expected), radius=0.4), expected)


@pytest.mark.slow
def test_features_ignore_order_padding_and_the_other_jets(fat, table, scramble):
    rows = np.arange(200)[::-1]
    expected = {name: values[rows] for name, values in table.items()}
    assert_agree(features(scramble(fat.jets[rows]), NAMES, radius=1.5), expected, share=1)
    assert_agree(
        features(fat.jets[199], NAMES, radius=1.5),
        {name: x[0] for name, x in expected.items()},
        share=1,
    )


def test_features_ignore_rotations_and_boosts(fat, table, rng):
    jets = fat.jets
    turn, boost = (
        rng.uniform(-2 * np.pi, 2 * np.pi, (len(jets), 1)),
        rng.uniform(-2, 2, (len(jets), 1)),
    )
    assert_agree(
        features(
            Jets.from_pt_eta_phi(jets.pt, jets.eta + boost, jets.phi + turn), NAMES, radius=1.5
        ),
        table,
    )


@pytest.mark.slow
def test_exact_ties_do_not_depend_on_order(scramble, rng):
    eta, phi = rng.integers(-2, 3, (2, 200, 20)) / 4
    jets = Jets.from_pt_eta_phi(rng.choice([16, 32], (200, 20)), eta, phi)
    assert_agree(features(scramble(jets), NAMES, radius=1.5), features(jets, NAMES, radius=1.5))


@pytest.mark.slow
def test_the_smallest_jets():
    pt = [[0, 0, 0], [100, 0, 0], [300, 100, 0], [5, 5, 5], [100, 100, 100], [50, 50, 0]]
    phi = [[0, 0, 0], [1, 0, 0], [0.2, -0.2, 0], [2, 2, 2], [-0.5, 0, 0.6], [0, np.pi, 0]]
    table = features(Jets.from_pt_eta_phi(pt, np.ones((6, 3)), phi), NAMES, radius=1.5)
    assert all(np.isfinite(values).all() for values in table.values())
    pairs = np.einsum(
        "ji,jk,jik->j",
        pt,
        pt,
        1 - np.cos(np.subtract(np.expand_dims(phi, 1), np.expand_dims(phi, 2))),
    )
    np.testing.assert_allclose(table["m"], np.sqrt(pairs), rtol=1e-5, atol=1e-3)
    np.testing.assert_allclose(table["htt_open_m_rec"], table["m"] * (np.arange(6) == 4), rtol=1e-5)
    assert not table["tau3"].any()
    assert table["n_sd"][:3].tolist() == [0, 1, 2]


def test_an_unknown_name_lists_the_known_ones(fat):
    with pytest.raises(JaxtagError, match="'mass': choose from pt, m,"):
        features(fat.jets, ["mass"], radius=1.5)


def test_tau21_and_tau32_are_ratios(fat, data_folder):
    fastjet = np.load(data_folder / "fat_jets_expected.npz")
    table = features(fat.jets[:60], ["tau21", "tau32", "tau42_sd", "tau_21", "tau10"], radius=1.5)
    for name, above, below in (
        ("tau21", "tau2", "tau1"),
        ("tau32", "tau3", "tau2"),
        ("tau42_sd", "tau4_sd", "tau2_sd"),
    ):
        denominator = np.where(fastjet[below][:60] > 1e-6, fastjet[below][:60], np.inf)
        np.testing.assert_allclose(table[name], fastjet[above][:60] / denominator, atol=2e-3)
    assert (table["tau_21"] <= table["tau10"]).all()
    assert 0 < table["tau_21"].max() < 0.05
