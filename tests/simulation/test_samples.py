import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from jaxtag import JaxtagError
from jaxtag.simulation import (
    SAMPLES,
    SPLITS,
    Calorimeter,
    GenerationCuts,
    JetDefinition,
    Match,
    PtWindow,
    QuarkGluonSample,
    Request,
    Sample,
    Selection,
    cache_folder,
    simulate,
)
from jaxtag.simulation.shards import MAX_SHARDS, Shard
from jaxtag.substructure import features
from tests.simulation.particles import first_jets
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
    with pytest.raises(JaxtagError, match="widen the window"):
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
        "selection": Selection(min_eta=2, max_eta=3.5),
    }
    (table,) = simulate([Request(Sample("qcd", WINDOW, **forward), 20)])
    assert (np.abs(table.jet_pt_eta()[1]) > 2).all()
    with pytest.raises(JaxtagError, match="too rare"):
        Sample("qcd", PtWindow(1500, 1600), **forward)


@pytest.mark.parametrize(
    ("kind", "name", "counts", "total_pt"),
    [
        (Sample, "top-350-450-seed100-c62991b612a6", [25, 26, 53, 33], 1701.1355),
        (Sample, "qcd-350-450-seed100-662f2ebbd6ed", [10], 351.4607),
        (Sample, "zjet-200-220-seed100-1eb55e08b6eb", [12, 23], 415.5865),
        (
            QuarkGluonSample,
            "dijet-200-220-seed100-28fcaca6bffa",
            [33, 10, 20, 17, 23, 34, 10],
            1337.3992,
        ),
    ],
)
def test_the_papers_samples_keep_their_seeds_and_their_jets(kind, name, counts, total_pt):
    process, low, high, *_ = name.split("-")
    sample = kind(process, PtWindow(int(low), int(high)), 100)
    jets = first_jets(sample, 8)
    assert (sample.cache_name(), jets.count.tolist()) == (name, counts)
    assert jets.constituents["pt"].sum() == pytest.approx(total_pt, rel=1e-5)


def test_every_part_changes_the_cache_name():
    changes = [
        {},
        {"detector": "cms"},
        {"detector": "atlas"},
        {"detector": "none"},
        {"jets": 1.0},
        {"jets": JetDefinition(1.5)},
        {"selection": Selection(1.0, leading=1)},
        {"match": 24},
        {"match": 0},
        {"match": Match(6, 0.8, contained=True)},
        {"decay": "blv"},
        {"mass": 180},
        {"pileup": 5},
        {"pythia": ["PartonLevel:MPI = on"]},
        {"label": 2},
    ]
    assert len({replace(TOP, **x).cache_name() for x in changes}) == len(changes)
    assert replace(TOP, jets=1.5, match=6, detector="calorimeter").cache_name() == TOP.cache_name()
    assert len({Sample(name, PtWindow(500, 550)).cache_name() for name in SAMPLES}) == len(SAMPLES)


@pytest.mark.parametrize(
    "change",
    [{"detector": "cms"}, {"jets": 1.0}, {"pt": PtWindow(300, 400)}, {"pileup": 10}, {"mass": 150}],
)
def test_a_changed_benchmark_gets_cuts_that_are_safe_for_any_jets(change):
    assert "PhaseSpace:pTHatMin = 500" in Sample("top-reference", label=3).pythia_settings()
    assert Sample("top-reference", **change).parts.cuts == GenerationCuts()


def test_the_products_of_a_heavy_resonance_get_no_cuts():
    assert Sample("higgs", PtWindow(150, 250), mass=400, match=5).parts.cuts is None


@pytest.mark.parametrize(
    ("process", "options", "mass"),
    [
        ("w", {}, 80.4),
        ("wprime", {"mass": 80.4}, 80.4),
        ("z", {"decay": "bb"}, 91.2),
        ("higgs", {"decay": "gg"}, 125),
        ("higgs", {"decay": "cc", "mass": 40}, 40),
        ("higgs", {"decay": "4q", "mass": 200}, 200),
    ],
)
def test_bosons_have_their_masses(process, options, mass):
    sample = Sample(process, PtWindow(600, 2000), detector="none", jets=0.8, **options)
    jets = first_jets(sample, 60).to_jets()
    assert len(jets) > 15
    assert np.median(features(jets, ["m"], radius=0.8)["m"]) == pytest.approx(
        mass, abs=3 + mass / 12
    )
