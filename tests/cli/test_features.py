import h5py
import numpy as np
import pyarrow.parquet
import pytest

from benchmarks import files
from jaxtag.cli import main
from jaxtag.data.formats import source
from jaxtag.substructure import features


def arguments(*files, output, names=("m", "n_sd")):
    return [
        "features",
        *map(str, files),
        "--radius",
        "0.4",
        "-o",
        str(output),
        "--features",
        *names,
    ]


def read(path):
    if path.suffix == ".csv":
        table = np.genfromtxt(path, delimiter=",", names=True, dtype=np.float32)
        return {name: table[name] for name in table.dtype.names}
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return {name: file[name][:] for name in file}
    return (
        pyarrow.parquet.read_table(path).to_pydict()
        if path.suffix == ".parquet"
        else dict(np.load(path))
    )


@pytest.fixture
def arrays(pf):
    return {name: values[:20].copy() for name, values in files.polar(pf.jets).items()} | {
        "label": pf.labels[:20]
    }


@pytest.mark.parametrize("suffix", [".npz", ".h5", ".csv", ".parquet"])
def test_every_layout_gives_the_same_table(arrays, pf, data_folder, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(source, "JETS_PER_BATCH", 7)
    np.savez(tmp_path / "polar.npz", **arrays)
    pt, eta, phi, mass = (arrays[name].astype(float) for name in ("pt", "eta", "phi", "mass"))
    with h5py.File(tmp_path / "cartesian.dat", "w") as file:
        file.update(
            px=pt * np.cos(phi),
            py=pt * np.sin(phi),
            pz=pt * np.sinh(eta),
            energy=np.hypot(pt * np.cosh(eta), mass),
            label=arrays["label"],
        )
    files = tmp_path / "polar.npz", tmp_path / "cartesian.dat", data_folder / "v1" / "jets.h5"
    assert main(arguments(*files, output=tmp_path / f"table{suffix}")) == 0
    table = read(tmp_path / f"table{suffix}")
    expected = features(pf.jets[:20], ["m", "n_sd"], radius=0.4) | {"label": arrays["label"]}
    assert {x.rstrip("_") for x in table} == {*expected, "file", "entry", "jet_index"}
    for name, values in expected.items():
        np.testing.assert_allclose(table[name], np.tile(values, 3), rtol=1e-5)


@pytest.mark.slow
def test_the_default_table_has_every_reference_quantity(python, data_folder, tmp_path):
    done = python(
        "jaxtag",
        "features",
        data_folder / "v1" / "jets.h5",
        "--radius",
        0.4,
        "-o",
        tmp_path / "table.npz",
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert set(read(tmp_path / "table.npz")) >= {
        *np.load(data_folder / "fat_jets_expected.npz"),
        "ptd",
        "n_charged",
    }


def test_bad_files_get_one_line_and_no_output(arrays, refused, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "JETS_PER_BATCH", 7)
    path, output = tmp_path / "jets.npz", tmp_path / "table.npz"
    negative = arrays["pt"].copy()
    negative[17, 0] = -1
    for changes, cause in (
        ({"pt": negative}, "jet 17, constituent 0: pt"),
        ({"label": arrays["label"][:5]}, "different numbers of jets"),
        ({"label": np.array(["=1+1"] * 20)}, "must hold numbers"),
        ({"pt": np.array([{}, None])}, "never unpickles"),
    ):
        np.savez(path, **arrays | changes)
        assert cause in refused(main, *arguments(path, output=output))
    path.write_bytes(path.read_bytes()[:500])
    assert "jets.npz: it is cut short" in refused(main, *arguments(path, output=output))
    assert "is an input" in refused(main, *arguments(path, output=path))
    assert "must end in" in refused(main, *arguments(path, output=tmp_path / "table.txt"))
    assert list(tmp_path.iterdir()) == [path]
