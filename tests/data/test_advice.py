"""A refusal says what the file holds, and any command in it gives the right jets."""

import shlex

import awkward as ak
import numpy as np
import pytest
import uproot

from benchmarks import experiment_files as layouts
from benchmarks import files
from jaxtag import JaxtagError
from jaxtag.cli import main
from jaxtag.data import Reader, read_jets
from jaxtag.data.formats import delphes
from jaxtag.jets.kinematics import host_axes


def refusal(path):
    with pytest.raises(JaxtagError) as error:
        read_jets(path)
    assert len(str(error.value)) < 1000
    return str(error.value)


def assert_advice_works(path, data):
    _, _, *arguments = shlex.split(refusal(path).rpartition("as in: ")[2])
    output = path.with_name("own.h5")
    assert main(["convert", *arguments, "-o", str(output)]) == 0
    pt = read_jets(output).jet_pt_eta()[0]
    np.testing.assert_allclose(np.sort(pt), np.sort(host_axes(data.jets)[0]), rtol=1e-4)
    output.unlink()


@pytest.mark.parametrize(
    "order",
    ["px py pz energy", "energy px py pz", "pt eta phi mass", "pt eta phi energy", "eta phi pt"],
)
def test_the_order_on_a_last_axis_is_found(order, data, tmp_path):
    columns, path = files.polar(data.jets) | files.cartesian(data.jets), tmp_path / "my $jets.npz"
    cube = np.stack([columns[name] for name in order.split()], axis=2)
    np.savez(path, X=cube, y=data.labels)
    assert f"X {cube.shape}" in refusal(path)
    assert f"--columns {order.replace(' ', ',')}=X label=y" in refusal(path)
    assert_advice_works(path, data)


def test_advice_for_prefixes_units_links_and_events(data, tmp_path):
    jets, path = data.jets, tmp_path / "jets.npz"
    np.savez(path, clus_pt=1000 * jets.pt, clus_eta=jets.eta, clus_phi=jets.phi)
    assert_advice_works(path, data)
    eta = host_axes(jets)[1]
    np.savez(path, pt=jets.pt, deta=jets.eta - eta[:, None], phi=jets.phi, jet_eta=eta)
    assert_advice_works(path, data)
    layouts.write_hepmc(path, data)
    assert_advice_works(path, data)

    branches, path = layouts.pfnano_branches(data), tmp_path / "events.root"
    own = {
        f"trk_{x}": branches[f"PFCands_{x}"][:, ::-1] for x in ("pt", "eta", "phi", "puppiWeight")
    }
    own |= {
        "trk_pt": own["trk_pt"] * own["trk_puppiWeight"],
        "trk_jetIdx": branches["FatJetPFCands_jetIdx"],
    }
    layouts.write_events(
        path, own | {f"jet_{x}": branches[f"FatJet_{x}"] for x in ("pt", "eta", "phi")}
    )
    assert_advice_works(path, data)


def test_rows_of_whole_events_are_pointed_to_clustering(pf, tmp_path):
    columns = {name: x[:60].reshape(6, -1) for name, x in files.polar(pf.jets).items()}
    np.savez(tmp_path / "events.npz", **columns)
    assert refusal(tmp_path / "events.npz").endswith("events.npz --cluster 0.8")


def test_no_option_is_advised_where_there_are_no_constituents(data, tmp_path):
    branches = {x: y for x, y in layouts.pfnano_branches(data).items() if "PFCands" not in x}
    branches |= {f"HLT_{x}": branches["run"] for x in range(100)}
    layouts.write_events(tmp_path / "nano.root", branches)
    assert "NanoAOD" in (text := refusal(tmp_path / "nano.root"))
    assert "--" not in text
    assert "HLT" not in text
    with uproot.recreate(tmp_path / "flat.root") as file:
        file["tree"] = {"mass": np.ones(3), "name": ak.Array(["a", "b", "c"])}
    assert "a table of mass, name, without constituents" in refusal(tmp_path / "flat.root")


def test_a_delphes_file_without_jets_is_complete(data_folder, monkeypatch):
    def without_jets(self, tree, original=delphes._Tree.__init__):
        original(self, tree)
        self.classes = {name: x for name, x in self.classes.items() if x != "Jet"}

    monkeypatch.setattr(delphes._Tree, "__init__", without_jets)
    text = refusal(data_folder / "delphes_gluons.root")
    assert "complete Delphes file of 24 events, but has no jet branch" in text
    assert text.endswith("--cluster 0.8")


def test_folders_and_patterns_stand_for_their_files(data, tmp_path, capsys):
    names = ["a/part10.npz", "a/part9.npz", "b[1].npz"]
    (tmp_path / "a").mkdir()
    for name in (*names, ".hidden.npz", "log.txt"):
        files.write_npz(tmp_path / name, data)
    paths = [tmp_path / name for name in names]
    assert Reader(tmp_path).paths() == paths
    assert "such as log.txt" in capsys.readouterr().out
    assert Reader(signal=[f"{tmp_path}/*/part*", paths[2]]).paths() == paths
    assert len(read_jets(tmp_path / "a")) == 98
    with pytest.raises(JaxtagError, match="no file matches"):
        Reader(tmp_path / "*.root")
