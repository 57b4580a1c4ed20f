import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from jaxtag import JaxtagError
from jaxtag.simulation import (
    SPLITS,
    Calorimeter,
    FatJetSelection,
    PtWindow,
    Request,
    Sample,
    cache_folder,
    simulate,
)
from jaxtag.simulation.detector import Towers
from jaxtag.simulation.events import Particles
from jaxtag.simulation.fat_jets import find_fat_jets
from jaxtag.simulation.shards import MAX_SHARDS, Shard
from jaxtag.substructure import features
from validation.comparison import means

WINDOW = PtWindow(350, 450)
TOP = Sample("top", WINDOW)


@pytest.mark.parametrize("text", ["350-450", " 350 - 450 ", "350.0-450.", "350–450 GeV"])
def test_windows_as_people_type_them_name_one_cache(text):
    assert Sample("top", PtWindow.parse(text)).cache_name() == TOP.cache_name()


@pytest.mark.parametrize(
    "text",
    [
        "",
        "350",
        "450-350",
        "350-350",
        "a-b",
        "nan-inf",
        "0-50",
        "7000-8000",
        "1,000-1,100",
        "350-450000",
    ],
)
def test_malformed_and_impossible_windows_are_refused(text):
    with pytest.raises(JaxtagError, match="pT window"):
        PtWindow.parse(text)


def test_shards_share_neither_seeds_nor_event_numbers():
    indices = [*range(30), MAX_SHARDS - 1]
    samples = [
        Sample(process, WINDOW, seed) for process in ("top", "qcd") for seed in (0, 1, 2, 29_998)
    ]
    shards = [
        Shard(sample, split, index) for sample in samples for split in SPLITS for index in indices
    ]
    assert len({shard.seed for shard in shards}) == len(shards)
    assert all(1 <= shard.seed <= 900_000_000 for shard in shards)
    own = shards[: len(SPLITS) * len(indices)]
    assert all(a.first_event + a.events <= b.first_event for a, b in pairwise(own))


def test_selection_cuts_on_pt_eta_and_truth():
    # Per event: a good jet, one too far from the top, one too forward, and one too soft.
    pt, eta = np.array([100, 300, 400, 400, 340.0]), np.array([0, 0.1, 0, 1.1, 0])
    towers = Towers(np.array([0, 0, 1, 2, 3]), pt, eta, np.array([3.1, -3.1, 1.8, 3.1, 3.1]))
    momentum = np.tile([[-400], [0], [0], [436.0]], 4)
    tops = Particles(
        np.arange(4), np.full(4, 6), np.zeros(4), momentum, np.zeros((3, 4)), np.zeros(4)
    )
    assert find_fat_jets(towers, tops, TOP).member.tolist() == [1, 0]
    assert find_fat_jets(towers, tops, Sample("qcd", WINDOW)).member.tolist() == [1, 0, 2]
    assert len(find_fat_jets(towers, tops, Sample("top", PtWindow(900, 950))).size) == 0


@pytest.mark.slow
def test_jets_depend_on_neither_workers_nor_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXTAG_DATA", str(tmp_path / "at once"))
    (expected,) = simulate([Request(TOP, 250)], workers=2)

    monkeypatch.setenv("JAXTAG_DATA", str(tmp_path / "in steps"))
    (small,) = simulate([Request(TOP, 20)], workers=1)
    (first,) = cache_folder().glob("*/*.h5")
    written = first.stat().st_mtime_ns
    (large,) = simulate([Request(TOP, 250)], workers=1)
    assert first.stat().st_mtime_ns == written
    np.testing.assert_equal(vars(large), vars(expected))
    np.testing.assert_equal(small.constituents, expected.slice(0, 20).constituents)

    first.write_bytes(first.read_bytes()[:-100])
    with pytest.raises(JaxtagError, match=f"{first.name}: it is damaged.*delete it"):
        simulate([Request(TOP, 250)])


@pytest.mark.slow
def test_a_window_that_no_jet_reaches_is_refused():
    with pytest.raises(JaxtagError, match="widen it"):
        simulate([Request(Sample("qcd", PtWindow(350, 350.01)), 1000)])


@pytest.mark.parametrize(("process", "label"), [("top", 1), ("qcd", 0)])
@pytest.mark.slow
def test_jets_resemble_those_of_delphes(fat, process, label):
    (table,) = simulate(
        [Request(Sample(process, WINDOW, detector=Calorimeter(min_tower_energy=0)), 600)]
    )
    jets = table.to_jets()
    pt = features(jets, ["pt"], radius=1.5)["pt"]
    assert 349.99 < pt.min() < pt.max() < 450.01
    assert (table.columns["label"] == label).all()
    for ours, delphes in zip(
        means(jets).values(), means(fat.of_class(label)).values(), strict=True
    ):
        assert abs(ours.value - delphes.value) < 0.03 * delphes.value + 3 * np.hypot(
            ours.error, delphes.error
        )


def test_workers_never_load_jax():
    code = "import sys, jaxtag.simulation.pool, jaxtag.simulation.worker; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.slow
def test_other_resonances_have_their_masses_and_prongs():
    samples = Sample("wprime", WINDOW), Sample("top", WINDOW, mass=130), TOP
    jets = [table.to_jets() for table in simulate([Request(sample, 120) for sample in samples])]
    wprime, light, top = (features(x, ["m", "tau2", "tau3"], radius=1.5) for x in jets)
    assert np.median(wprime["m"]) == pytest.approx(173, abs=15)
    assert np.median(top["m"]) - np.median(light["m"]) == pytest.approx(173 - 130, abs=20)
    assert np.median(wprime["tau2"]) < 0.75 * np.median(top["tau2"])


def test_forward_jets_are_forward_or_refused():
    forward = {
        "detector": Calorimeter(max_eta=5, eta_cells=100),
        "selection": FatJetSelection(min_eta=2, max_eta=3.5),
    }
    (table,) = simulate([Request(Sample("qcd", WINDOW, **forward), 20)])
    assert (np.abs(table.jet_pt_eta()[1]) > 2).all()
    with pytest.raises(JaxtagError, match="too rare"):
        Sample("qcd", PtWindow(1500, 1600), **forward)


def test_the_first_releases_samples_keep_their_seeds():
    assert Sample("top", WINDOW, 100).cache_name() == "top-350-450-seed100-c62991b612a6"
