"""Results that go back into an analysis of events."""

import shutil

import awkward as ak
import distributed
import h5py
import numpy as np
import pandas as pd
import pytest
import uproot

import jaxtag
from benchmarks import experiment_files as layouts
from benchmarks import files
from jaxtag.cli import main
from jaxtag.jets.kinematics import host_axes

JETS = 40
COUNT = layouts.jets_per_event(JETS)


@pytest.fixture
def data(pf):
    return pf.select(np.arange(JETS))


@pytest.fixture(autouse=True)
def inputs(data, tmp_path, monkeypatch):
    """Two files of the same events, with one between them that has no jets."""
    monkeypatch.chdir(tmp_path)
    branches = layouts.pfnano_branches(data)
    layouts.write_events(tmp_path / "1.root", branches)
    layouts.write_events(tmp_path / "2.root", {name: x[COUNT == 0] for name, x in branches.items()})
    shutil.copy("1.root", "3.root")


def features(*arguments):
    assert main(["features", *arguments, "--radius", "0.4", "--features", "pt", "m"]) == 0


def test_a_friend_tree_lines_up_with_every_event(data):
    features("[123].root", "-o", "friend.root")
    features("[123].root", "-o", "friend.parquet", "--per-event")
    original = uproot.concatenate(
        [f"{x}.root:Events" for x in "123"], ["run", "luminosityBlock", "event", "FatJet_pt"]
    )
    with uproot.open("friend.root") as file:
        assert file["Events"].classname == "TTree"
        friends = file["Events"].arrays(), ak.from_parquet("friend.parquet")
    for friend in friends:
        assert ak.all(abs(friend.pt / original.FatJet_pt - 0.9) < 1e-5)
        for name in ("run", "luminosityBlock", "event"):
            assert friend[name].tolist() == original[name].tolist()
        sizes = {"1.root": len(COUNT), "2.root": (COUNT == 0).sum(), "3.root": len(COUNT)}
        places = [(name, entry) for name, size in sizes.items() for entry in range(size)]
        assert list(zip(friend.file.tolist(), friend.entry.tolist(), strict=True)) == places


def test_rows_of_jets_say_where_they_came_from_in_every_format(data, refused):
    odd = '=1+1, "ü".root'
    shutil.copy("1.root", odd)
    entry = np.tile(np.repeat(np.arange(len(COUNT)), COUNT), 2)
    for suffix, read in {
        "npz": np.load,
        "h5": lambda x: {k: v.asstr()[:] if k == "file" else v[:] for k, v in h5py.File(x).items()},
        "csv": pd.read_csv,
        "parquet": pd.read_parquet,
    }.items():
        features("1.root", "2.root", odd, "-o", f"table.{suffix}")
        table = read(f"table.{suffix}")
        assert list(table["file"]) == ["1.root"] * JETS + ["./" * (suffix == "csv") + odd] * JETS
        assert list(table["entry"]) == list(entry)
        assert list(table["event"]) == list(layouts.FIRST_EVENT + entry)
        assert list(table["jet_index"]) == 2 * [x for jets in COUNT for x in range(jets)]
    assert "a row for each event" in refused(
        main, "features", "1.root", "--radius=1", "--per-event", "-o", "x.csv"
    )


def test_a_file_without_any_jet_still_gets_its_friend(data_folder):
    assert (
        main(["score", str(data_folder / "v1" / "pfn.tagger"), "2.root", "-o", "friend.root"]) == 0
    )
    with uproot.open("friend.root") as file:
        assert file["Events/score"].array().tolist() == [[]] * (COUNT == 0).sum()


def test_a_tree_of_jets_gets_a_friend_of_jets(data, tmp_path):
    files.write_jetclass(tmp_path / "jets.root", data)
    features("jets.root", "-o", "friend.root")
    with uproot.open("friend.root") as file:
        np.testing.assert_allclose(file["Events/pt"].array(), host_axes(data.jets)[0], rtol=1e-5)


def test_events_of_jets_in_awkward_arrays_come_back_as_lists(data, data_folder):
    tagger, real = jaxtag.Tagger.load(data_folder / "v1" / "pfn.tagger"), data.jets.pt > 0
    records = ak.zip({name: x[real] for name, x in files.polar(data.jets).items()})
    events = ak.unflatten(ak.unflatten(records, real.sum(axis=1)), COUNT)
    expected = ak.unflatten(tagger.score(data.jets), COUNT)
    kept = np.arange(len(COUNT)) != 2
    for form in (events, ak.Array({name: events[name] for name in events.fields})):
        assert ak.almost_equal(tagger.score(form), expected, atol=1e-5)
    assert ak.is_none(tagger.score(ak.mask(events, kept))).tolist() == (~kept).tolist()
    assert tagger.score(events[COUNT == 0]).tolist() == expected[COUNT == 0].tolist()
    pt = jaxtag.substructure.features(events, ["pt", "m"], radius=0.4)["pt"]
    assert ak.almost_equal(pt, ak.unflatten(np.float32(host_axes(data.jets)[0]), COUNT), rtol=1e-5)


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_scores(data_folder, capsys):
    command = ["score", str(data_folder / "v1" / "pfn.tagger"), "[123].root"]
    assert main([*command, "-o", "here.npz"]) == 0
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        dask = ["--dask", cluster.scheduler_address]
        assert main([*command, "-o", "there.npz", *dask]) == 0
        assert "3.root: momenta are multiplied" in capsys.readouterr().out
        np.testing.assert_equal(*(dict(np.load(f"{x}.npz")) for x in ("here", "there")))
        assert main([*command, "-o", "none.npz", "--collection", "Jet", *dask]) != 0
        assert "no jet collection 'Jet'" in capsys.readouterr().err
