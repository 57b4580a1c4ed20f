import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pytest
import uproot

from benchmarks import files
from jaxtag import JaxtagError, Labelled
from jaxtag.data import JetFile, Reader, ReadOptions, convert, read_jets
from jaxtag.jets.particle_types import charge_sign, particle_type

WRITERS = files.WRITERS | {
    "top reference, fixed": lambda path, data: files.write_top_reference(path, data, "fixed")
}

pytestmark = pytest.mark.usefixtures("small_batches")


def assert_jets(table, data, types=True):
    jets, real = data.jets, data.jets.pt > 0
    np.testing.assert_array_equal(table.count, real.sum(axis=1))
    np.testing.assert_allclose(table.constituents["pt"], jets.pt[real], rtol=1e-5)
    np.testing.assert_allclose(table.constituents["eta"], jets.eta[real], atol=1e-5)
    np.testing.assert_allclose(
        np.exp(1j * table.constituents["phi"]), np.exp(1j * jets.phi[real]), atol=1e-5
    )
    np.testing.assert_array_equal(table.columns["label"], data.labels)
    for quantity in (particle_type, charge_sign) if types else ():
        np.testing.assert_array_equal(quantity(table.constituents["pid"]), quantity(jets.pid[real]))


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_is_known_by_its_contents_and_keeps_its_last_jet(name, data, tmp_path):
    WRITERS[name](tmp_path / "jets: 1.dat", data)
    assert convert(Reader(tmp_path / "jets: 1.dat"), tmp_path / "own.h5") == 49
    for path in tmp_path.iterdir():
        assert_jets(read_jets(path), data, types="top" not in name)


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_is_cut_short_is_refused_by_name(name, data, tmp_path):
    path = tmp_path / "jets"
    WRITERS[name](path, data)
    whole = path.read_bytes()
    for length in (0, 3, len(whole) // 2, len(whole) - 30):
        path.write_bytes(whole[:length])
        with pytest.raises(JaxtagError, match=r"cannot read .*jets: it"):
            convert(Reader(path), tmp_path / "own.h5")
    assert list(tmp_path.iterdir()) == [path]


def test_pandas_slices_with_shuffled_and_fewer_columns(data, tmp_path):
    files.write_top_reference(tmp_path / "whole.h5", data)
    frame = pd.read_hdf(tmp_path / "whole.h5", "table")
    frame = frame[sorted(name for name in frame if not name[-3:].isdigit())].astype({"PX_1": float})
    for layout in ("fixed", "table"):
        frame[3:].to_hdf(tmp_path / f"{layout}.h5", key="df", format=layout)
        assert_jets(
            read_jets(tmp_path / f"{layout}.h5"), data.select(np.arange(3, 49)), types=False
        )


def test_other_names_units_and_byte_orders(data, tmp_path):
    jets, path = data.jets, tmp_path / "atlas.h5"
    energy = files.cartesian(jets)["energy"]
    with h5py.File(path, "w") as file:
        file.update(
            {
                "clus/pt": (1000 * jets.pt).astype(">f4"),
                "clus/E": 1000 * energy,
                "eta": jets.eta,
                "phi": jets.phi,
            }
        )
        file["is_top"] = np.eye(2)[data.labels]
    names = {"pt": "clus/pt", "energy": "clus/E", "label": "is_top"}
    table = read_jets(path, columns=names, mev=True)
    assert_jets(table, data, types=False)
    for options, cause in (
        ({}, "holds clus/E, clus/pt.*--columns pt=clus/pt .* --mev"),
        ({"columns": names}, "--mev"),
        ({"columns": {"pt": "x"}}, "no column 'x'"),
    ):
        with pytest.raises(JaxtagError, match=cause):
            read_jets(path, **options)


def test_transposed_arrays_and_charges_without_types(data, tmp_path):
    columns = {name: np.asfortranarray(x) for name, x in files.polar(data.jets).items()}
    charge = np.asarray(charge_sign(columns["pid"]))
    np.savez(
        tmp_path / "unsigned.npz",
        **columns | {"pid": abs(columns["pid"])},
        charge=charge,
        label=data.labels,
    )
    assert_jets(read_jets(tmp_path / "unsigned.npz"), data)
    del columns["pid"]
    np.savez(tmp_path / "charges.npz", **columns, charge=charge)
    np.testing.assert_array_equal(
        charge_sign(read_jets(tmp_path / "charges.npz").constituents["pid"]),
        charge[data.jets.pt > 0],
    )


def test_classes_and_cuts_count_what_they_leave_out(data, tmp_path):
    classes = np.arange(49) % 10
    files.write_jetclass(tmp_path / "jets.root", Labelled(data.jets, classes))
    convert(Reader(tmp_path / "jets.root"), tmp_path / "own.h5")
    chosen = np.isin(classes, (0, 1, 2, 8))
    hard = chosen & (np.abs((data.jets.pt * np.exp(1j * data.jets.phi)).sum(axis=1)) >= 195)
    for path in tmp_path.iterdir():
        with JetFile(
            path, ReadOptions(signal=("Tbqq", "1-2"), background="label_QCD", min_pt=195)
        ) as file:
            labels = np.concatenate([chunk.columns["label"] for chunk in file])
        np.testing.assert_array_equal(labels, classes[hard] != 0)
        assert list((+file.notes).values()) == [(~chosen).sum(), (chosen & ~hard).sum()]
        with pytest.raises(JaxtagError, match="no class 'top': choose from QCD, Hbb"):
            read_jets(path, signal="top")


def test_faults_in_the_values_name_the_jet(data, tmp_path):
    lists, path = files.weaver_lists(data.jets), tmp_path / "jets.parquet"
    rows = np.arange(49)
    for changes, cause in (
        (
            {"part_pz": lists["part_pz"] + np.where(rows == 37, np.nan, 0)},
            "jet 37, constituent 0: eta is nan",
        ),
        ({"part_pz": lists["part_pz"][:, 1:]}, "differ in length"),
        ({"weight": np.where(rows == 20, np.inf, 1)}, "jet 20, its weight is inf"),
        ({"label": rows / 2}, "jet 1, its label is 0.5"),
    ):
        ak.to_parquet(ak.Array(lists | changes), path)
        with pytest.raises(JaxtagError, match=f"jets.parquet: .*{cause}"):
            read_jets(path)


def test_a_file_whose_end_was_never_filled_is_refused(data, tmp_path):
    with h5py.File(tmp_path / "jets.h5", "w") as file:
        for name, values in files.polar(data.jets).items():
            file.create_dataset(name, (100, values.shape[1]), values.dtype)[:49] = values
    with pytest.raises(JaxtagError, match=r"last 51 of 100 jets are empty.*half-written"):
        read_jets(tmp_path / "jets.h5")


def test_joined_files_keep_all_that_any_of_them_has(data, tmp_path):
    plain = {name: getattr(data.jets, name) for name in ("pt", "eta", "phi")}
    np.savez(tmp_path / "a.npz", **plain)
    np.savez(tmp_path / "b.npz", **plain, mass=data.jets.mass, weight=np.full(49, -2.5))
    convert(Reader(signal=tmp_path / "a.npz", background=tmp_path / "b.npz"), tmp_path / "own.h5")
    table = read_jets(tmp_path / "own.h5")
    np.testing.assert_equal(
        table.columns, {"label": np.repeat([1, 0], 49), "weight": np.repeat([1, -2.5], 49)}
    )
    assert table.constituents["mass"].sum() == pytest.approx(data.jets.mass.sum())
    for reader, output, cause in (
        (Reader(tmp_path / "a.npz", tmp_path / "a.npz"), "x.h5", "a.npz has no label"),
        (Reader(tmp_path / "a.npz"), "a.npz", "is an input"),
    ):
        with pytest.raises(JaxtagError, match=cause):
            convert(reader, tmp_path / output)


def test_delphes_references_resolve_to_the_jets_own_particles(data_folder):
    path = data_folder / "delphes_gluons.root"
    table = read_jets(path)
    with uproot.open(path) as file:
        stored = {
            name: file["Delphes"][f"Jet.{name}"].array() for name in ("PT", "Eta", "NCharged")
        }
    pt, eta = table.jet_pt_eta()
    np.testing.assert_allclose(eta, ak.flatten(stored["Eta"]), atol=1e-4)
    np.testing.assert_allclose(
        pt * np.sqrt(1 + (2.5 - 0.15 * abs(eta)) ** 2 / pt), ak.flatten(stored["PT"]), rtol=1e-4
    )
    np.testing.assert_array_equal(
        np.count_nonzero(charge_sign(table.to_jets().pid), axis=1), ak.flatten(stored["NCharged"])
    )
    np.testing.assert_array_equal(np.bincount(table.columns["event"]), ak.num(stored["PT"]))
    assert {22, 130, 211} < set(table.constituents["pid"])


def test_unresolved_delphes_references_are_an_error(data_folder):
    for collection, cause in (
        ("GenJet", "references of GenJet .* are unresolved"),
        ("AK8", "choose from .*Jet"),
    ):
        with pytest.raises(JaxtagError, match=cause):
            read_jets(data_folder / "delphes_quarks.root", collection=collection)


def test_pandas_labels_as_booleans_objects_and_categories(data, tmp_path):
    files.write_top_reference(tmp_path / "whole.h5", data)
    frame, path = pd.read_hdf(tmp_path / "whole.h5", "table"), tmp_path / "slice.h5"
    for layout in ("fixed", "table"):
        frame.astype({"is_signal_new": bool}).to_hdf(path, key="df", format=layout, mode="w")
        assert_jets(read_jets(path), data, types=False)
    frame.assign(is_signal_new=pd.Categorical(data.labels, [1, 0])).to_hdf(
        path, key="df", format="table", mode="w"
    )
    with pytest.raises(JaxtagError, match="is_signal_new holds objects or categories"):
        read_jets(path)


def test_records_padded_with_none_are_read_but_missing_labels_are_not(data, tmp_path):
    lists, path = files.weaver_lists(data.jets), tmp_path / "jets"
    records = ak.pad_none(ak.zip({name.removeprefix("part_"): x for name, x in lists.items()}), 60)
    ak.to_parquet(ak.Array({"part": records, "label_top": data.labels}), path)
    assert_jets(read_jets(path), data)
    with uproot.recreate(path) as file:
        file.mkrntuple("tree", lists | {"label": ak.mask(data.labels > 0, np.arange(49) != 20)})
    with pytest.raises(JaxtagError, match="jet 20, its label is nan"):
        read_jets(path)
    assert (
        len(read_jets(path, check_labels=False))
        == sum(len(chunk) for _, chunk in Reader(signal=path))
        == 49
    )


def test_what_cannot_be_compared_is_not_joined_or_used(data, tmp_path, capsys):
    np.savez(tmp_path / "a.npz", **files.polar(data.jets), weights=np.full(49, 1e-9))
    np.savez(tmp_path / "b.npz", **files.polar(data.jets) | {"pid": particle_type(data.jets.pid)})
    paths = [tmp_path / "a.npz", tmp_path / "b.npz"]
    with pytest.raises(JaxtagError, match=r"a.npz has weights and .*b.npz has none"):
        convert(Reader(signal=paths), tmp_path / "own.h5")
    assert (
        convert(Reader(paths, options=ReadOptions(ignore=("weight", "pid"))), tmp_path / "own.h5")
        == 98
    )
    assert "pid" not in read_jets(paths[1]).constituents
    assert "holds no PDG ids" in capsys.readouterr().out
    with pytest.raises(JaxtagError, match="files with their own labels"):
        Reader(signal=paths, options=ReadOptions(signal=2))
