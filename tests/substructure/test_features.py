import jax
import numpy as np
import pytest

from jaxtag import JaxtagError, Jets
from jaxtag.substructure import features

NAMES = (
    "pt",
    "m",
    "pt_sd",
    "m_sd",
    "n_sd",
    "m_sd_r0",
    "m_mmdt",
    *(f"tau{n}{sd}" for n in range(1, 5) for sd in ("", "_sd")),
)


def assert_agree(ours, expected, share=0.995):
    for name, values in ours.items():
        in_gev = {"m", "pt"} & set(name.split("_"))
        close = np.isclose(values, expected[name], rtol=1e-3, atol=0.01 if in_gev else 1e-4)
        assert close.mean() >= share, name


@pytest.mark.parametrize(("sample", "radius"), [("fat", 1.5), ("pf", 0.4)])
def test_features_match_fastjet(request, data_folder, sample, radius):
    table = features(request.getfixturevalue(sample).jets, NAMES, radius=radius)
    assert table["m"].dtype == np.float32
    assert_agree(table, np.load(data_folder / f"{sample}_jets_expected.npz"))


def test_features_ignore_order_padding_rotation_and_boost(fat, scramble, rng):
    jets = fat.jets[:400]
    expected = features(jets, NAMES, radius=1.5)
    assert_agree(features(scramble(jets), NAMES, radius=1.5), expected, share=1)
    turn, boost = rng.uniform(-2 * np.pi, 2 * np.pi, (400, 1)), rng.uniform(-2, 2, (400, 1))
    moved = Jets.from_pt_eta_phi(jets.pt, jets.eta + boost, jets.phi + turn)
    assert_agree(features(moved, NAMES, radius=1.5), expected)


def test_the_smallest_jets():
    pt = [[0, 0, 0], [100, 0, 0], [300, 100, 0], [5, 5, 5]]
    phi = [[0, 0, 0], [1, 0, 0], [0.2, -0.2, 0], [2, 2, 2]]
    table = features(Jets.from_pt_eta_phi(pt, np.ones((4, 3)), phi), NAMES, radius=1.5)
    assert all(np.isfinite(values).all() for values in table.values())
    np.testing.assert_allclose(
        table["m"], [0, 0, np.sqrt(2 * 300 * 100 * (1 - np.cos(0.4))), 0], atol=1e-3
    )
    np.testing.assert_allclose(table["tau2"], 0, atol=1e-6)
    assert table["n_sd"][:3].tolist() == [0, 1, 2]


def test_features_work_inside_jit(fat):
    jets, names = fat.jets[:16], ["m_sd", "tau3"]
    assert_agree(
        jax.jit(lambda x: features(x, names, radius=1.5))(jets),
        features(jets, names, radius=1.5),
        1,
    )


def test_an_unknown_name_lists_the_known_ones(fat):
    with pytest.raises(JaxtagError, match="'mass': choose from pt, m,"):
        features(fat.jets, ["mass"], radius=1.5)
