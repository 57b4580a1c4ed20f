"""Real jets written in each format that jaxtag reads. The tests use these too."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import jaxtag
from jaxtag.jets.pdg_ids import masses

JETCLASS = ("QCD", "Hbb", "Hcc", "Hgg", "H4q", "Hqql", "Zqq", "Wqq", "Tbqq", "Tbl")
TOP_SLOTS = 200


def polar(jets: jaxtag.Jets) -> dict[str, Any]:
    return (
        {name: x for name, x in vars(jets).items() if isinstance(x, np.ndarray)}
        | jets.particle_inputs
        | jets.jet_inputs
    )


def cartesian(jets: jaxtag.Jets) -> dict[str, np.ndarray]:
    pt, eta, phi, mass = (np.asarray(x, float) for x in (jets.pt, jets.eta, jets.phi, jets.mass))
    return {
        "energy": np.hypot(pt * np.cosh(eta), mass),
        "px": pt * np.cos(phi),
        "py": pt * np.sin(phi),
        "pz": pt * np.sinh(eta),
    }


def write_npz(path: Path, data: jaxtag.Labelled) -> None:
    with path.open("wb") as file:
        np.savez_compressed(file, **polar(data.jets), label=data.labels)


def write_hdf5(path: Path, data: jaxtag.Labelled) -> None:
    with h5py.File(path, "w") as file:
        file.update(polar(data.jets), label=data.labels)


def write_own(path: Path, data: jaxtag.Labelled) -> None:
    table = jaxtag.data.JetTable.from_jets(data.jets)
    jaxtag.data.write_jets(path, replace(table, columns={"label": data.labels}))


def write_top_reference(path: Path, data: jaxtag.Labelled, layout: str = "table") -> None:
    import pandas as pd

    values = np.zeros((len(data.jets), TOP_SLOTS + 1, 4), np.float32)
    values[:, : data.jets.pt.shape[1]] = np.stack(list(cartesian(data.jets).values()), axis=2)
    values[:, -1] = 400  # the truth top, which is no constituent
    parts = ("E", "PX", "PY", "PZ")
    names = [
        *(f"{x}_{slot}" for slot in range(TOP_SLOTS) for x in parts),
        *(f"truth{x}" for x in parts),
    ]
    frame = pd.DataFrame(values.reshape(len(values), -1), columns=names).assign(
        ttv=0, is_signal_new=data.labels.astype(np.int64)
    )
    frame.to_hdf(path, key="table", mode="w", format=layout, complib="blosc", complevel=9)


def write_energyflow(path: Path, data: jaxtag.Labelled) -> None:
    jets = data.jets
    with np.errstate(invalid="ignore"):
        rapidity = np.nan_to_num(
            np.arcsinh(jets.pt * np.sinh(jets.eta) / np.hypot(jets.pt, masses(jets.pid)))
        )
    phi = np.where(jets.pt > 0, (jets.phi + 0.5) % (2 * np.pi) - 0.5, 0)
    with path.open("wb") as file:
        np.savez_compressed(
            file,
            X=np.stack([jets.pt, rapidity, phi, jets.pid], axis=2, dtype=float),
            y=data.labels.astype(float),
        )


def weaver_lists(jets: jaxtag.Jets) -> dict[str, Any]:
    import awkward as ak

    from jaxtag.jets.particle_types import charge_sign, particle_type

    real = np.asarray(jets.pt) > 0
    pid = np.asarray(jets.pid)[real]
    flat = {name: x[real].astype(np.float32) for name, x in cartesian(jets).items()}
    flat["charge"], kind = np.asarray(charge_sign(pid), np.float32), np.asarray(particle_type(pid))  # type: ignore[arg-type]
    flags = ("ChargedHadron", "NeutralHadron", "Electron", "Muon", "Photon")
    flat |= {f"is{name}": (kind == index).astype(np.int32) for index, name in enumerate(flags)}
    flat |= {name: np.asarray(x)[real] for name, x in jets.particle_inputs.items()}
    return {f"part_{name}": ak.unflatten(x, real.sum(axis=1)) for name, x in flat.items()}


def write_jetclass(path: Path, data: jaxtag.Labelled) -> None:
    """The labels are class numbers, or 1 for Hbb and 0 for QCD."""
    import uproot

    labels = {
        f"label_{name}": (data.labels == index).astype((np.float32, bool, np.int32)[index % 3])
        for index, name in enumerate(JETCLASS)
    }
    columns = weaver_lists(data.jets) | labels
    with uproot.recreate(path, compression=uproot.LZ4(4)) as file:
        tree = file.mktree(
            "tree",
            {name: x.dtype if name in labels else x.type.content for name, x in columns.items()},
        )
        for start in range(0, len(data.jets), 2000):
            tree.extend({name: x[start : start + 2000] for name, x in columns.items()})


def write_parquet(path: Path, data: jaxtag.Labelled) -> None:
    import awkward as ak

    ak.to_parquet(
        ak.Array(weaver_lists(data.jets) | {"label": data.labels}), path, compression="LZ4"
    )


WRITERS: dict[str, Any] = {
    "jaxtag": write_own,
    "plain HDF5": write_hdf5,
    "plain npz": write_npz,
    "top reference": write_top_reference,
    "EnergyFlow": write_energyflow,
    "JetClass": write_jetclass,
    "Parquet": write_parquet,
}
