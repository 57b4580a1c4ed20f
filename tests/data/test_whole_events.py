import bz2
import gzip
import lzma

import awkward as ak
import fastjet
import numpy as np
import pyarrow
import pytest
import uproot

from benchmarks import experiment_files as layouts
from benchmarks import files
from jaxtag import JaxtagError
from jaxtag.data import read_jets

pytestmark = pytest.mark.usefixtures("small_batches")
WIDE = {"cluster": 1.5, "cluster_min_pt": 50}  # which finds each of these narrow jets whole


def assert_are_the_jets(table, data):
    jets = data.jets
    np.testing.assert_array_equal(table.count, np.count_nonzero(jets.pt, axis=1))
    np.testing.assert_allclose(table.to_jets().pt, -np.sort(-jets.pt)[:, : table.count.max()], 1e-5)


@pytest.mark.parametrize("version", ["HepMC2", "HepMC3"])
def test_hepmc_in_its_own_units_without_neutrinos_however_it_is_packed(version, data, tmp_path):
    layouts.write_hepmc(path := tmp_path / "events", data, version)
    text = path.read_bytes()
    for content in (
        *(x.compress(text) for x in (gzip, bz2, lzma)),
        pyarrow.compress(text, "zstd", asbytes=True),
        text.replace(b"\n", b"\r\n"),
        text,
    ):
        path.write_bytes(content)
        assert_are_the_jets(table := read_jets(path, **WIDE), data)
        np.testing.assert_array_equal(table.columns["event"], 100 + np.arange(49))
        np.testing.assert_array_equal(table.columns["weight"], 1 + np.arange(49) % 3)
    path.write_bytes(text + text)
    assert len(read_jets(path, **WIDE)) == 98
    last = text.rindex(b"\nE ")
    for content, cause in (
        (text[:last], "cut short"),
        (gzip.compress(text)[:-99], "damaged"),
        (text[: last + 5] + text[last + 300 :], "damaged"),
    ):
        path.write_bytes(content)
        with pytest.raises(JaxtagError, match=cause):
            read_jets(path, **WIDE)


@pytest.mark.parametrize("layout", ["fixed", "table"])
def test_lhc_olympics_tables_keep_their_labels(layout, data, tmp_path):
    layouts.write_lhc_olympics(tmp_path / "events.h5", data, layout)
    assert_are_the_jets(table := read_jets(tmp_path / "events.h5", **WIDE), data)
    np.testing.assert_array_equal(table.columns["label"], data.labels)


def test_rows_of_any_length_give_fastjets_jets_hardest_first(pf, tmp_path):
    jets = pf.jets[:400]
    real = jets.pt > 0
    particles = {name: x[real] for name, x in files.cartesian(jets).items()}
    sizes = [60, 0, 4200, 1, 300]
    events = ak.unflatten(ak.zip(particles)[: sum(sizes)], sizes)
    ak.to_parquet(ak.Array({"part": events}), tmp_path / "events")
    table = read_jets(tmp_path / "events", cluster=0.4, any_jets=True)
    expected = []
    for entry, event in enumerate(events.tolist()):
        inputs = [fastjet.PseudoJet(x["px"], x["py"], x["pz"], x["energy"]) for x in event]
        if inputs:
            sequence = fastjet.ClusterSequence(
                inputs, fastjet.JetDefinition(fastjet.antikt_algorithm, 0.4)
            )
            found = enumerate(fastjet.sorted_by_pt(sequence.inclusive_jets(20)))
            expected += [(entry, index, x.pt(), len(x.constituents())) for index, x in found]
    ours = table.columns["event"], table.columns["jet_index"], table.jet_pt_eta()[0], table.count
    np.testing.assert_allclose(np.transpose(ours), expected, rtol=1e-5)
    with pytest.raises(JaxtagError, match=r"no event .* has a jet"):
        read_jets(tmp_path / "events", cluster=0.4, cluster_min_pt=1e5, any_jets=True)


def test_clustering_a_delphes_files_particle_flow_gives_delphess_own_jets(data_folder):
    path = data_folder / "delphes_gluons.root"
    stored, found = read_jets(path), read_jets(path, cluster=0.4)
    with uproot.open(path) as file:
        assert found.provenance["events"] == file["Delphes"].num_entries
    hard = [x.select(x.jet_pt_eta()[0] > 50) for x in (stored, found)]
    np.testing.assert_allclose(*(np.sort(x.jet_pt_eta()[0]) for x in hard), rtol=1e-5)
