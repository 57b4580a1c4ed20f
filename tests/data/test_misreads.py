"""Files as users save them give the clean result, or a refusal that names the cause."""

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pytest

import jaxtag
from benchmarks import files
from jaxtag import JaxtagError
from jaxtag.cli import main
from jaxtag.data import Reader, ReadOptions, convert, read_jets
from jaxtag.jets.particle_types import charge_sign


@pytest.fixture
def clean(pf):
    return files.polar(pf.jets[:60]) | {"label": pf.labels[:60]}


@pytest.fixture
def read(tmp_path):
    def written_and_read(columns, /, **options):
        np.savez(tmp_path / "jets.npz", **columns)
        return read_jets(tmp_path / "jets.npz", **options)

    return written_and_read


def assert_same(a, b):
    np.testing.assert_equal(vars(a), vars(b))


def renamed(columns, **names):
    return {names.get(name, name): values for name, values in columns.items()}


@pytest.mark.parametrize(
    "names",
    [
        {
            "pt": "PT",
            "eta": "Eta",
            "mass": "Mass",
            "pid": "PID",
            "weight": "Weight",
            "event": "Event",
        },
        {
            "pt": "Part_pT",
            "pid": "pdgid",
            "weight": "event_weight",
            "event": "eventNumber",
            "label": "Labels",
        },
    ],
)
def test_letter_case_and_usual_spellings_do_not_matter(clean, read, names, capsys):
    clean |= {"weight": np.linspace(1, 2, 60), "event": np.arange(60) // 2}
    assert_same(read(renamed(clean, **names)), read(clean))
    assert not capsys.readouterr().out


def test_unread_columns_are_listed_and_rival_ones_need_a_choice(clean, read, tmp_path, capsys):
    extra = {"d0": clean["eta"], "n_sv": np.ones(60), "images": np.ones((60, 2, 2))}
    jets = read(clean | extra).to_jets()
    assert (list(jets.particle_inputs), list(jets.jet_inputs)) == (["d0"], ["n_sv"])
    assert "columns not read: images" in capsys.readouterr().out
    assert main(["info", str(tmp_path / "jets.npz")]) == 0
    assert "not read         images" in capsys.readouterr().out
    rivals = clean | {"genWeight": np.ones(60), "Weight": np.full(60, 2.0)}
    with pytest.raises(JaxtagError, match="genWeight and Weight could be the weight"):
        read(rivals)
    assert read(rivals, columns={"weight": "Weight"}).columns["weight"].sum() == 120


@pytest.mark.parametrize("name", ["mask", "Valid"])
def test_a_mask_hides_whatever_the_padding_holds(clean, read, name):
    real = clean["pt"] > 0
    dirty = clean | {key: np.where(real, clean[key], 7) for key in ("pt", "eta", "phi", "pid")}
    assert_same(read(dirty | {name: real}), read(clean))
    for columns in (clean, dirty):
        with pytest.raises(JaxtagError, match="seems to mark the padding"):
            read(columns | {name: ~real})
    with pytest.raises(JaxtagError, match="must hold 1 or 0"):
        read(clean | {name: clean["pt"]})
    assert_same(read(dirty | {name: real[..., None]}), read(clean))
    jets = np.arange(60) % 7 > 0
    for mask in (jets, jets[:, None], np.arange(60) < 40):
        np.testing.assert_array_equal(
            read(clean | {name: mask}).count, real.sum(axis=1) * mask.ravel()
        )


@pytest.mark.parametrize("filler", [np.nan, -999, -1])
def test_placeholders_are_padding_in_arrays_and_lists(clean, read, pf, filler, tmp_path):
    real = clean["pt"] > 0
    for columns in (files.polar(pf.jets[:60]), files.cartesian(pf.jets[:60])):
        expected = read(columns)
        filled = {name: np.where(real, x, filler) for name, x in columns.items()}
        ak.to_parquet(
            ak.Array({name: ak.from_regular(x) for name, x in filled.items()}), tmp_path / "lists"
        )
        assert_same(read(filled), expected)
        assert_same(read_jets(tmp_path / "lists"), expected)


def test_own_type_codes_are_left_out_and_forward_ids_are_neutral(clean, read, rng, capsys):
    real = clean["pt"] > 0
    assert "pid" not in read(clean | {"pid": rng.integers(13, size=real.shape) * real}).constituents
    assert "holds no PDG ids" in capsys.readouterr().out
    forward = np.select([clean["pid"] == 130, clean["pid"] == 22], [1, 2], clean["pid"])
    for charge in ({}, {"charge": charge_sign(clean["pid"])}):
        ids = read(clean | {"pid": forward} | charge).constituents["pid"]
        np.testing.assert_array_equal(charge_sign(ids), charge_sign(clean["pid"][real]))
    with pytest.raises(JaxtagError, match="pid and charge disagree"):
        read(clean | {"charge": np.zeros(real.shape)})


@pytest.mark.parametrize(
    ("name", "is_signal"), [("label_QCD", False), ("Label_isBkg", False), ("label_Tbqq", True)]
)
def test_a_lone_flag_of_the_background_does_not_make_it_signal(clean, read, name, is_signal):
    labels = read(renamed(clean, label=name)).columns["label"]
    np.testing.assert_array_equal(labels, clean["label"] == is_signal)


def test_mev_applies_only_to_the_files_that_are_in_mev(clean, tmp_path, capsys):
    np.savez(tmp_path / "mev.npz", **clean | {name: 1000 * clean[name] for name in ("pt", "mass")})
    np.savez(tmp_path / "gev.npz", **clean)
    convert(Reader(tmp_path / "gev.npz"), tmp_path / "own.h5")
    paths = [tmp_path / name for name in ("mev.npz", "gev.npz", "own.h5")]
    convert(Reader(paths, options=ReadOptions(mev=True)), tmp_path / "all.h5")
    pt = read_jets(tmp_path / "all.h5").constituents["pt"]
    np.testing.assert_allclose(pt, np.tile(clean["pt"][clean["pt"] > 0], 3), rtol=1e-6)
    assert capsys.readouterr().out.count("--mev was not applied") == 2


def test_transposed_arrays_and_whole_events_are_not_jets(pf, read, rng):
    pt, eta, phi = (x[:60] for x in (pf.jets.pt, pf.jets.eta, pf.jets.phi))
    local = {"pt": pt, "eta": eta - eta[:, :1], "phi": np.sin(phi - phi[:, :1])}
    shuffled = np.argsort(rng.random(pt.shape) + (pt == 0), axis=1)
    for columns in (
        {"pt": pt, "eta": eta, "phi": phi},
        files.cartesian(jaxtag.Jets.from_pt_eta_phi(**local)),
        {name: x[:, :5] for name, x in local.items()},
        {name: np.take_along_axis(x, shuffled, axis=1) for name, x in local.items()},
    ):
        assert len(read(columns)) == 60
        with pytest.raises(JaxtagError, match=r"\(constituents, jets\)"):
            read({name: x.T for name, x in columns.items()})
    events = {name: x.reshape(6, -1) for name, x in {"pt": pt, "eta": eta, "phi": phi}.items()}
    with pytest.raises(JaxtagError, match=r"not jets.*whole events"):
        read(events)
    assert len(read(events, any_jets=True)) == 6


def test_missing_sources_and_links_are_named(clean, read, tmp_path):
    for part, rows in enumerate((slice(30), slice(30, 60))):
        with h5py.File(tmp_path / f"part{part}.h5", "w") as file:
            file.update({name: x[rows] for name, x in clean.items()})
    with h5py.File(tmp_path / "labels.h5", "w") as file:
        file["label"] = clean["label"]
    with h5py.File(tmp_path / "whole.h5", "w") as file:
        file["label"] = h5py.ExternalLink("labels.h5", "label")
        for name in set(clean) - {"label"}:
            layout = h5py.VirtualLayout(clean[name].shape, clean[name].dtype)
            for part in range(2):
                source = h5py.VirtualSource(f"part{part}.h5", name, clean[name][:30].shape)
                layout[30 * part : 30 * part + 30] = source
            file.create_virtual_dataset(name, layout)
    assert_same(read_jets(tmp_path / "whole.h5"), read(clean))
    for missing in ("part0.h5", "labels.h5"):
        (tmp_path / missing).unlink()
        with pytest.raises(JaxtagError, match=f"{missing}, which is missing"):
            read_jets(tmp_path / "whole.h5")


def test_event_numbers_of_any_integer_types_stay_distinct(clean, tmp_path):
    expected = 2**62 + np.arange(120)
    paths = [tmp_path / "a.npz", tmp_path / "b.npz"]
    np.savez(paths[0], **clean, event=expected[:60].astype(np.uint64))
    np.savez(paths[1], **clean, event=expected[60:])
    convert(Reader(paths), tmp_path / "own.h5")
    table = [
        "features",
        *map(str, paths),
        "--radius",
        "1",
        "--features",
        "pt",
        "m",
        "-o",
        str(tmp_path / "x.npz"),
    ]
    assert main(table) == 0
    for events in (
        read_jets(tmp_path / "own.h5").columns["event"],
        np.load(tmp_path / "x.npz")["event"],
        jaxtag.load_labelled(Reader(paths)).events,
    ):
        assert events.tolist() == expected.tolist()


def test_a_pair_of_flags_gives_the_signal_1_in_either_order(clean, read):
    label = clean.pop("label")
    flags = {"label_top": label, "label_qcd": 1 - label}
    for columns in (flags, dict(reversed(flags.items()))):
        np.testing.assert_array_equal(read(clean | columns).columns["label"], label)


def test_masses_cannot_tell_files_apart_or_have_their_own_unit(clean, read, tmp_path):
    with pytest.raises(JaxtagError, match="in the unit of the momenta"):
        read(clean | {"mass": 1000 * clean["mass"]})
    np.savez(tmp_path / "a.npz", **clean)
    np.savez(tmp_path / "b.npz", **renamed(clean, mass="unread"))
    for names, has_masses in (("aa", True), ("ab", False)):
        data = jaxtag.load_labelled(Reader([tmp_path / f"{x}.npz" for x in names]))
        assert next(data.jets.blocks(200))[1].mass.any() == has_masses


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float16])
def test_charges_can_be_of_any_type_of_number(pf, read, dtype):
    jets = pf.jets[:60]
    charged = jets.pid == 211
    ids = read(files.cartesian(jets) | {"charge": charged.astype(dtype)}).constituents["pid"]
    np.testing.assert_array_equal(charge_sign(ids), charged[jets.pt > 0])


def test_notes_about_a_file_are_neither_identifiers_nor_a_known_set(clean, read, tmp_path):
    plain = {name: x for name, x in clean.items() if name != "label"}
    notes = {"run": np.full(60, "2018A"), "lumi_block": [5], "X": np.ones((60, 9, 4))}
    table = read({f"part_{name}": x for name, x in plain.items()} | notes)
    np.testing.assert_equal((table.constituents, table.columns), (read(plain).constituents, {}))
    with h5py.File(tmp_path / "jets.h5", "w") as file:
        file.update(clean, note=np.array([b"caf\xe9"]))
    assert_same(read_jets(tmp_path / "jets.h5"), read(clean))


def test_a_tables_columns_are_all_read_but_for_its_row_numbers(rng, read, tmp_path):
    frame = pd.DataFrame(rng.random((50, 3)), columns=["mass", "tau_1", "tau_2"]).query(
        "mass > 0.3"
    )
    frame.to_parquet(tmp_path / "table.parquet")
    frame.to_hdf(tmp_path / "table.h5", key="df", format="table")
    for path in tmp_path.iterdir():
        np.testing.assert_equal(read_jets(path, tables=True).columns, frame.to_dict("list"))
    assert list(read({"names": list(frame)} | dict(frame), tables=True).columns) == list(frame)
