import numpy as np
import pytest

from jaxtag import JaxtagError
from jaxtag.simulation import PtWindow, Request, Sample, cache_folder, simulate
from jaxtag.simulation.detectors import DETECTORS
from jaxtag.simulation.events import Generator
from jaxtag.simulation.reconstruction import detect
from jaxtag.simulation.response import pileup
from tests.simulation.particles import particles

BEAMS = ["Beams:eCM = 13000", "Top:gg2ttbar = on", "PartonLevel:all = off"]
EVENTS, MEAN = 30, 40


@pytest.fixture(scope="module")
def small_pools(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAXTAG_DATA", str(tmp_path_factory.mktemp("pools")))
        patch.setattr(pileup, "POOL_EVENTS", 250)
        yield Generator(BEAMS, seed=1).pythia
        pileup._pool.cache_clear()


@pytest.fixture
def crowded(small_pools, rng):
    muons = particles(100.0, 0, 0, pid=13, charge=-1, event=np.arange(EVENTS))
    return pileup.overlay(muons, EVENTS, pileup.pool_for(small_pools, "train"), MEAN, rng)


@pytest.mark.slow
def test_the_pool_is_cached_and_each_split_has_its_own(small_pools):
    train, test = (pileup.pool_for(small_pools, split) for split in ("train", "test"))
    assert not np.isin(train.momentum[0], test.momentum[0]).mean() > 0.01
    assert len(list(cache_folder().glob("pileup-13000-*/*.npz"))) == 2
    pileup._pool.cache_clear()
    np.testing.assert_equal(tuple(pileup.pool_for(small_pools, "train")), tuple(train))


def test_each_event_gets_its_collisions_at_their_own_places(crowded):
    assert (np.diff(crowded.event) >= 0).all()
    assert (~crowded.is_pileup).sum() == EVENTS
    is_prompt = crowded.is_pileup & ~crowded.vertex[:2].any(axis=0)
    places = np.unique(crowded.vertex[2, is_prompt])
    assert len(places) / EVENTS == pytest.approx(MEAN, rel=0.1)
    assert places.std() == pytest.approx(0.053 * 2**0.5, rel=0.2)


@pytest.mark.parametrize("name", DETECTORS)
def test_charged_pileup_is_removed_and_the_rest_has_the_stated_density(name, crowded, rng):
    found = detect(crowded, DETECTORS[name], rng)
    is_hard = (found.pid == 13) & (found.pt > 50)
    central = (np.abs(found.eta) < 2) & ~is_hard
    density = found.pt[central].sum() / (EVENTS * MEAN * 8 * np.pi)
    assert density == pytest.approx(DETECTORS[name].pileup_density, rel=0.3)
    if name != "calorimeter":
        assert is_hard.sum() >= EVENTS - 2
        charged = (crowded.charge != 0) & (np.abs(crowded.pid) == 211)
        assert (np.abs(found.pid) == 211).sum() < 0.01 * charged.sum()


def test_lepton_beams_have_no_pileup():
    settings = ["Beams:idA = 11", "Beams:idB = -11", "Beams:eCM = 91", "WeakSingleBoson:all = on"]
    with pytest.raises(JaxtagError, match="proton beams"):
        pileup.pool_for(Generator(settings, seed=1).pythia, "train")


@pytest.mark.slow
def test_pileup_makes_jets_heavier_but_adds_few_tracks():
    samples = (
        Sample("qcd", PtWindow(500, 700), detector="cms", jets=0.8, pileup=mean) for mean in (0, 60)
    )
    clean, dirty = simulate([Request(sample, 150) for sample in samples])
    tracks = [np.count_nonzero(x.constituents["d0_error"]) / len(x) for x in (clean, dirty)]
    assert tracks[1] == pytest.approx(tracks[0], abs=4)
    assert dirty.count.mean() > clean.count.mean() + 10
