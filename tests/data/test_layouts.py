"""The layouts of the experiments and the public sets, and the general mechanisms behind them."""

from dataclasses import replace

import awkward as ak
import h5py
import numpy as np
import pytest
import uproot

from benchmarks import experiment_files as layouts
from benchmarks import files
from jaxtag import JaxtagError, Jets, Labelled
from jaxtag._ops.cpu import constituents
from jaxtag.data import JetFile, Reader, ReadOptions, convert, read_jets
from jaxtag.jets.conversions import polar
from jaxtag.jets.kinematics import host_axes
from jaxtag.jets.particle_types import charge_sign

pytestmark = pytest.mark.usefixtures("small_batches")


@pytest.fixture(autouse=True)
def small_baskets(monkeypatch):
    monkeypatch.setattr(layouts, "EVENTS_PER_BASKET", 7)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "jets"


def assert_momenta(table, jets, turned_by=0):
    real = jets.pt > 0
    np.testing.assert_array_equal(table.count, real.sum(axis=1))
    np.testing.assert_allclose(table.constituents["pt"], jets.pt[real], rtol=1e-5)
    np.testing.assert_allclose(table.constituents["eta"], jets.eta[real], atol=1e-5)
    phi = (jets.phi - turned_by)[real]
    np.testing.assert_allclose(np.exp(1j * table.constituents["phi"]), np.exp(1j * phi), atol=1e-5)


@pytest.mark.parametrize("name", layouts.WRITERS)
def test_known_sets_need_no_options_and_survive_conversion(name, data, path):
    layouts.WRITERS[name](path, data)
    convert(Reader(path), path.with_name("own.h5"))
    turned_by = host_axes(data.jets)[2][:, None] if name == "JetNet" else 0
    for table in map(read_jets, path.parent.iterdir()):
        assert_momenta(table, data.jets, turned_by)
        if name.startswith(("PFNano", "Aspen")):
            np.testing.assert_array_equal(
                table.constituents["pid"], data.jets.pid[data.jets.pt > 0]
            )
            assert table.columns["event"][0] == layouts.FIRST_EVENT
            assert table.columns["run"][0] == 7
        elif name != "JetNet":
            np.testing.assert_array_equal(table.columns["label"], data.labels)
        if name == "ATLAS top":
            np.testing.assert_array_equal(table.columns["weight"], 1 + data.labels)


def test_atlas_tracks_get_their_pt_and_charge_from_the_curvature(data, path):
    d0 = data.jets.eta * 2
    layouts.write_atlas_records(
        path, Labelled(replace(data.jets, particle_inputs={"d0": d0}), data.labels)
    )
    table, real = read_jets(path, collection="tracks", particle_inputs="d0"), data.jets.pt > 0
    assert_momenta(table, data.jets)
    np.testing.assert_array_equal(
        charge_sign(table.constituents["pid"]), np.sign(data.jets.pid[real])
    )
    np.testing.assert_array_equal(table.constituents["d0"], d0[real])
    np.testing.assert_array_equal(table.columns["event"], np.arange(49) // 2)
    assert table.provenance["classes"] == ["gjets", "qjets"]


def test_pfnano_offers_the_columns_of_candidates_jets_and_events(data, path):
    jets = replace(data.jets, particle_inputs={"d0": data.jets.eta * 2})
    branches = layouts.pfnano_branches(Labelled(jets, data.labels))
    count = layouts.jets_per_event(49)
    layouts.write_events(path, branches | {"PV_npvs": np.arange(len(count))})
    table = read_jets(
        path,
        particle_inputs="d0",
        jet_inputs=("rawFactor", "PV_npvs"),
        columns={"label": "FatJet_hadronFlavour"},
    )
    event = np.repeat(np.arange(len(count)), count)
    np.testing.assert_array_equal(table.constituents["d0"], 2 * table.constituents["eta"])
    np.testing.assert_allclose(table.columns["rawFactor"], 0.1)
    np.testing.assert_array_equal(table.columns["PV_npvs"], event)
    np.testing.assert_array_equal(table.columns["label"], data.labels)
    np.testing.assert_array_equal(table.columns["weight"], 1 + event % 3)
    np.testing.assert_array_equal(table.columns["jet_index"], np.concatenate([*map(range, count)]))


@pytest.mark.parametrize("collection", ["FatJet", "Jet"])
@pytest.mark.parametrize("are_puppi", [True, False])
def test_puppi_weights_are_applied_only_where_the_jets_were_made_with_them(
    collection, are_puppi, data, path
):
    unweighted = replace(data.jets, pt=data.jets.pt / layouts.puppi_weights(data.jets))
    jets, branches = data.jets if are_puppi else unweighted, layouts.pfnano_branches(data)
    branches["FatJet_pt"] = ak.unflatten(host_axes(jets)[0] / 0.9, layouts.jets_per_event(49))
    layouts.write_events(path, {x.replace("FatJet", collection): y for x, y in branches.items()})
    assert_momenta(read_jets(path, collection=collection), jets)
    assert_momenta(read_jets(path, ignore="puppi_weight"), unweighted)


def test_an_rntuple_of_nested_collections(data, path):
    branches = layouts.pfnano_branches(data)
    tables = {
        table: ak.zip(
            {x.partition("_")[2]: y for x, y in branches.items() if x.startswith(f"{table}_")}
        )
        for table in ("FatJet", "PFCands", "FatJetPFCands")
    }
    layouts.write_events(path, tables | {"event": branches["event"]}, rntuple=True)
    assert_momenta(read_jets(path), data.jets)


@pytest.mark.parametrize(("link", "shift"), [("jetIdx", 1), ("pFCandsIdx", 1), ("pFCandsIdx", -1)])
def test_a_link_never_reaches_into_another_event(link, shift, data, path):
    branches = layouts.pfnano_branches(data)
    branches[f"FatJetPFCands_{link}"] = branches[f"FatJetPFCands_{link}"] + shift
    layouts.write_events(path, branches)
    with pytest.raises(JaxtagError, match=f"FatJetPFCands_{link} is"):
        read_jets(path)


def by_event(data):
    """Events × jets × constituents."""
    real = data.jets.pt > 0
    records = ak.zip({name: x[real] for name, x in files.polar(data.jets).items()})
    return ak.unflatten(ak.unflatten(records, real.sum(axis=1)), layouts.jets_per_event(49))


def test_links_of_a_users_own(data, path):
    events = by_event(data)
    flat, sizes = ak.flatten(events, axis=2), ak.num(events, axis=2)
    jet = ak.flatten(ak.broadcast_arrays(ak.local_index(events, axis=1), events.pt)[0], axis=2)
    ends = ak.Array([np.cumsum(x, dtype=int).tolist() for x in sizes.tolist()])
    tables = {
        "hit": ak.with_field(flat, jet, "owner"),
        "ak4": ak.zip({"pt": ak.sum(events.pt, axis=2), "begin": ends - sizes, "end": ends}),
    }
    ak.to_parquet(ak.Array(tables), path)
    columns = {x: f"hit.{x}" for x in ("pt", "eta", "phi")}
    for links in (
        {"jet_link": "hit.owner", "jet_pt": "ak4.pt"},
        {"first_link": "ak4.begin", "end_link": "ak4.end"},
    ):
        with JetFile(path, ReadOptions(columns=columns | links)) as file:
            entries = np.concatenate([chunk.entries for chunk in file])
        np.testing.assert_array_equal(np.bincount(entries), ak.num(events)[:-1])
        assert_momenta(read_jets(path, columns=columns | links), data.jets)
    weight = ak.unflatten(np.arange(49.0), ak.num(events))
    ak.to_parquet(ak.Array({"part": events, "weight": weight}), path)
    assert_momenta(table := read_jets(path, columns={x: f"part.{x}" for x in columns}), data.jets)
    np.testing.assert_array_equal(table.columns["weight"], np.arange(49))


def test_edm4hep_follows_its_relations(data, path):
    events = by_event(data)
    flat, sizes = ak.flatten(events, axis=2)[:, ::-1], ak.num(events, axis=2)
    ends = ak.Array([np.cumsum(x, dtype=int).tolist() for x in sizes.tolist()])
    momentum = {
        "x": flat.pt * np.cos(flat.phi),
        "y": flat.pt * np.sin(flat.phi),
        "z": flat.pt * np.sinh(flat.eta),
    }
    index = ak.local_index(flat.pt)[:, ::-1]
    branches = {f"ReconstructedParticles.momentum.{x}": y for x, y in momentum.items()} | {
        "_ReconstructedParticles_particles.collectionID": index[:, :0],
        "_Jet_particles.index": index,
        "_Jet_particles.collectionID": 0 * index + 2071149774,  # as podio stores it
        "Jet.momentum.x": 1.0 * ends,
        "Jet.particles_begin": ends - sizes,
        "Jet.particles_end": ends,
        "EventHeader.eventNumber": ak.unflatten(5 + np.arange(len(events)), 1 + 0 * ak.num(events)),
    }
    with uproot.recreate(path) as file:
        file.mktree("events", {name: x.type.content for name, x in branches.items()}).extend(
            branches
        )
    table = read_jets(path)
    assert_momenta(table, data.jets)
    np.testing.assert_array_equal(np.bincount(table.columns["event"] - 5), ak.num(events)[:-1])


def test_last_axes_records_and_relative_coordinates_of_a_users_own(data, path):
    jets = data.jets
    pt, eta, phi = host_axes(jets)
    cube = np.stack(
        [jets.eta - eta[:, None], jets.phi - phi[:, None], jets.pt / pt[:, None], jets.mass], axis=2
    )
    cube[jets.pt == 0] = -999
    records = np.rec.fromarrays([pt, eta, phi], names="a,b,c")
    with h5py.File(path, "w") as file:
        file.update(cube=cube, axes=records)
    np.savez(path, cube=cube, axes=records)
    columns = {
        "deta,dphi,pt_share": "cube",
        "jet_pt": "axes.a",
        "jet_eta": "axes.b",
        "jet_phi": "axes.c",
    }
    for table in (read_jets(x, columns=columns) for x in path.parent.iterdir()):
        assert_momenta(table, jets)
        np.testing.assert_array_equal(table.constituents["cube.3"], jets.mass[jets.pt > 0])
    for wrong, cause in (
        ({"pt,eta,phi,mass,pid": "cube"}, "no last axis for 5 names"),
        ({"deta,dphi,pt_share": "cube"}, "only with --columns jet_pt="),
        ({"pt,pt,phi": "cube"}, "a name twice"),
    ):
        with pytest.raises(JaxtagError, match=cause):
            read_jets(path, columns=wrong)


def test_every_usual_set_of_coordinates_from_files_and_awkward_arrays(data, path):
    jets, real = data.jets, data.jets.pt > 0
    vectors = files.cartesian(jets)
    energy = vectors.pop("energy")
    with np.errstate(invalid="ignore"):
        rapidity = np.nan_to_num(np.arctanh(vectors["pz"] / energy))
    for columns in (
        vectors | {"mass": jets.mass},
        vectors,
        {"pt": jets.pt, "y": rapidity, "phi": jets.phi, "m": jets.mass},
        {"pt": jets.pt, "rapidity": rapidity, "phi": jets.phi, "E": energy},
    ):
        np.savez(path, **columns)
        table = read_jets(path.with_suffix(".npz"))
        array = ak.unflatten(ak.zip({x: y[real] for x, y in columns.items()}), real.sum(axis=1))
        for found in (table, type(table).from_jets(Jets.from_awkward(array))):
            assert_momenta(found, jets)
            expected = jets.mass[real] * (len(columns) == 4)
            np.testing.assert_allclose(found.constituents.get("mass", 0), expected, atol=0.02)


def test_half_precision_does_not_bias_the_jets_masses(fat, path):
    def masses(jets):
        energy, *momentum = (x.sum(axis=1) for x in files.cartesian(jets).values())
        return np.sqrt(energy**2 - sum(x**2 for x in momentum))

    jets = fat.jets[:200]
    vectors = {name: x.astype(np.float16) for name, x in files.cartesian(jets).items()}
    np.savez(path, **vectors)
    for found in (read_jets(path.with_suffix(".npz")).to_jets(), Jets.from_four_vectors(**vectors)):
        assert np.abs(masses(found) / masses(jets) - 1).mean() < 5e-4


@pytest.mark.parametrize("dtype", ["f4", ">f8"])
def test_the_fused_conversion_rounds_as_numpy_does(dtype, rng):
    momenta = rng.standard_cauchy((3, 20_000)) * (rng.random((3, 20_000)) > 0.02)
    momenta[2] *= momenta[:2].any(axis=0)
    vectors = np.array(
        [*momenta, np.linalg.norm(momenta, axis=0) * rng.uniform(1, 2, 20_000)], dtype
    )
    expected = np.float32(list(polar(*vectors.astype(float)).values()))
    found = constituents.polar(*vectors)
    np.testing.assert_allclose(found[[0, 1, 3]], expected[[0, 1, 3]], rtol=2e-7, atol=1e-12)
    np.testing.assert_allclose(np.exp(1j * found[2]), np.exp(1j * expected[2]), atol=4e-7)
    for part, value in (0, np.nan), (2, np.inf), (3, np.nan), (slice(2), 0):
        faulty = np.array([[3.0], [4], [5], [9]])
        faulty[part] = value
        assert constituents.polar(*faulty) is None
