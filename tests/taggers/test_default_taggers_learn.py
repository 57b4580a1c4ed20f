"""Twelve ways in which other tools have failed their users. Those tested elsewhere are named at the end."""

import configparser
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import awkward as ak
import numpy as np
import pytest

import jaxtag
from benchmarks.files import weaver_lists, write_npz
from jaxtag.data import labelled, read_jets
from jaxtag.data.formats import source
from jaxtag.images import preprocess
from jaxtag.jets import batching
from jaxtag.substructure import features

NAMES = ("m", "m_sd", "tau3", "axis_major")


def table(jets):
    return np.array(list(features(jets, NAMES, radius=1.5).values()))


@pytest.mark.parametrize("edge", [0, np.pi, 2 * np.pi])
def test_1_jets_across_an_edge_of_azimuth_give_the_same(edge, fat):
    jets, cell = fat.jets[:60], np.pi / 36
    moved = replace(jets, phi=jets.phi + cell * np.round((edge - jets.phi[:, :1]) / cell))
    for phi in (moved.phi % (2 * np.pi), (moved.phi + np.pi) % (2 * np.pi) - np.pi):
        wrapped = replace(jets, phi=phi.astype(np.float32))
        np.testing.assert_allclose(table(wrapped), table(jets), rtol=1e-3, atol=1e-3)
        assert (
            np.isclose(preprocess(wrapped), preprocess(jets), atol=1e-3).all(axis=(1, 2)).sum()
            >= 59
        )


def test_2_selecting_before_or_after_gives_the_same(fat, data_folder):
    jets, tagger = fat.jets[:120], jaxtag.Tagger.load(data_folder / "v1" / "convnet.tagger")
    small = (jets.pt > 0).sum(axis=1) < 25
    np.testing.assert_allclose(table(jets[small]), table(jets)[:, small], rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(tagger.score(jets[small]), tagger.score(jets)[small], atol=1e-6)


def test_3_jets_with_fewer_constituents_than_axes_have_values(fat):
    jets = fat.jets[:4]
    few = replace(jets, pt=jets.pt * (np.arange(jets.pt.shape[1]) < np.arange(4)[:, None]))
    assert np.isfinite(table(few)).all()
    assert not table(few)[NAMES.index("tau3")].any()


def test_4_little_memory_changes_no_result(fat, data_folder, tmp_path, monkeypatch):
    write_npz(tmp_path / "jets.npz", fat.select(np.arange(100)))
    tagger = jaxtag.Tagger.load(data_folder / "v1" / "convnet.tagger")
    expected = tagger.score(fat.jets[:100])
    monkeypatch.setattr(source, "JETS_PER_BATCH", 7)
    monkeypatch.setattr(labelled, "JETS_PER_BLOCK", 30)
    monkeypatch.setattr(batching, "CPU_CHUNK", (2**9, 2**16))
    spooled = jaxtag.load_labelled(jaxtag.data.Reader(tmp_path / "jets.npz"))
    np.testing.assert_allclose(tagger.score(spooled.jets), expected, atol=1e-6)


def test_9_installing_asks_for_no_particular_jax():
    setup = configparser.ConfigParser()
    setup.read(Path(__file__).parents[2] / "setup.cfg")
    needs = [
        line
        for line in setup["options"]["install_requires"].splitlines()
        if line.startswith(("jax>", "jax=", "jax<", "jax[", "jaxlib"))
    ]
    assert needs == ["jax>=0.7.2"]


def test_12_awkward_arrays_of_option_type_are_read(pf, tmp_path):
    lists = {name: ak.mask(x, np.arange(20) != 7) for name, x in weaver_lists(pf.jets[:20]).items()}
    ak.to_parquet(ak.Array(lists), tmp_path / "jets.parquet")
    records = ak.zip({name.removeprefix("part_"): x for name, x in lists.items()})
    for jets in (read_jets(tmp_path / "jets.parquet").to_jets(), jaxtag.Jets.from_awkward(records)):
        np.testing.assert_allclose(
            jets.pt.sum(axis=1), pf.jets.pt[:20].sum(axis=1) * (np.arange(20) != 7), rtol=1e-5
        )


def test_help_loads_no_heavy_library():
    code = "import sys; from jaxtag.cli import main\ntry: main(['--help'])\nfinally: print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"jax", "numpy", "h5py", "matplotlib"} & set(loaded)


#  5. files/test_downloads.py: a half-downloaded file is not taken for a cached one
#  6. files/test_formats.py: every format keeps its last jet
#  7. files/test_formats.py: Delphes references resolve, or are an error
#  8. simulation/test_samples.py: shards share no seed
# 10. test_lowering.py: physics products ask for the highest precision
# 11. test_export.py: an exported model scores as the tagger does
