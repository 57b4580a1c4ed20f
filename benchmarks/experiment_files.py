"""Real jets in the layouts of CMS, ATLAS, the public sets and the event generators. The tests use these too."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

import jaxtag
from benchmarks.files import cartesian
from jaxtag.jets.kinematics import host_axes
from jaxtag.jets.particle_types import charge_sign

MEV, FIRST_EVENT, EVENTS_PER_BASKET, LHCO_PARTICLES = 1000, 2**33, 1000, 700
JETS_OF_EVENTS = (2, 0, 1, 3)  # over and over


def jets_per_event(jets: int) -> np.ndarray:
    """The last event has none."""
    ends = np.minimum(np.cumsum(np.resize(JETS_OF_EVENTS, 4 * (jets // 6 + 1))), jets)
    return np.diff(ends[: np.argmax(ends == jets) + 1], prepend=0, append=jets)


def puppi_weights(jets: jaxtag.Jets) -> np.ndarray:
    """Made up, and exact in binary."""
    return np.where(charge_sign(np.asarray(jets.pid)) == 0, 0.5, 1).astype(np.float32)


def _relative(jets: jaxtag.Jets) -> tuple[Any, ...]:
    """The jets' pT, η and φ, and their constituents' offsets."""
    pt, eta, phi = host_axes(jets)
    return pt, eta, phi, jets.eta - eta[:, None], np.angle(np.exp(1j * (jets.phi - phi[:, None])))


def pfnano_branches(data: jaxtag.Labelled) -> dict[str, Any]:
    """Candidates are stored backwards and without their PUPPI weights."""
    import awkward as ak

    jets, real = data.jets, data.jets.pt > 0
    count, weight = jets_per_event(len(jets)), puppi_weights(jets)
    event = np.repeat(np.arange(len(count)), count)
    sizes = np.bincount(event, real.sum(axis=1), len(count)).astype(int)
    candidates = {
        "pt": jets.pt / weight,
        "eta": jets.eta,
        "phi": jets.phi,
        "mass": jets.mass / weight,
        "pdgId": jets.pid,
        "charge": np.asarray(charge_sign(jets.pid), np.int32),
        "puppiWeight": weight,
    } | jets.particle_inputs
    branches = {
        f"PFCands_{x}": ak.unflatten(y[real], sizes)[:, ::-1] for x, y in candidates.items()
    }
    jet = np.repeat(np.arange(len(jets)) - np.searchsorted(event, event), real.sum(axis=1))
    links = {
        "jetIdx": ak.unflatten(jet, sizes),
        "pFCandsIdx": ak.local_index(branches["PFCands_pt"])[:, ::-1],
    }
    branches |= {f"FatJetPFCands_{x}": ak.values_astype(y, np.int32) for x, y in links.items()}
    pt, eta, phi = host_axes(jets)
    own = {
        "pt": pt / 0.9,
        "eta": eta,
        "phi": phi,
        "mass": 0 * pt,
        "rawFactor": np.full(len(pt), 0.1),
    }
    branches |= {f"FatJet_{x}": ak.unflatten(np.float32(y), count) for x, y in own.items()}
    branches["FatJet_nConstituents"] = ak.unflatten(real.sum(axis=1, dtype=np.int32), count)
    branches["FatJet_hadronFlavour"] = ak.unflatten(data.labels, count)
    numbers = np.arange(len(count), dtype=np.uint32)
    return branches | {
        "run": 7 + 0 * numbers,
        "luminosityBlock": 1 + numbers // 5,
        "event": FIRST_EVENT + numbers.astype(np.uint64),
        "genWeight": np.float32(1 + numbers % 3),
    }


def write_events(path: Path, branches: dict[str, Any], *, rntuple: bool = False) -> None:
    import awkward as ak
    import uproot

    with uproot.recreate(path) as file:
        types = {name: ak.type(x).content for name, x in branches.items()}
        if rntuple:
            tree = file.mkrntuple("Events", ak.to_packed(ak.Array(branches)).layout.form)
        else:
            tree = file.mktree("Events", types, counter_name=lambda x: "n" + x.split("_")[0])
        for start in range(0, len(next(iter(branches.values()))), EVENTS_PER_BASKET):
            rows = slice(start, start + EVENTS_PER_BASKET)
            tree.extend({name: ak.to_packed(x[rows]) for name, x in branches.items()})


def write_pfnano(path: Path, data: jaxtag.Labelled) -> None:
    write_events(path, pfnano_branches(data))


def write_pfnano_rntuple(path: Path, data: jaxtag.Labelled) -> None:
    write_events(path, pfnano_branches(data), rntuple=True)


def _write_arrays(path: Path, arrays: dict[str, Any], compression: str = "gzip") -> None:
    """In chunks of whole jets."""
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            chunks = (min(len(values), 100), *values.shape[1:])
            file.create_dataset(name, data=values, chunks=chunks, compression=compression)


def _records(fields: dict[str, np.ndarray]) -> np.ndarray:
    kinds = [(name, "f4" if x.dtype.kind == "f" else x.dtype) for name, x in fields.items()]
    return np.rec.fromarrays(list(fields.values()), dtype=kinds)


def write_atlas_records(path: Path, data: jaxtag.Labelled) -> None:
    jets, real = data.jets, data.jets.pt > 0
    pt, eta, phi, deta, dphi = _relative(jets)
    with np.errstate(divide="ignore"):
        q_over_p = np.where(jets.pid > 0, 1, -1) / (MEV * jets.pt * np.cosh(jets.eta))

    def constituents(**fields: Any) -> np.ndarray:
        fields |= {"deta": deta, "dphi": dphi}
        return _records({x: np.where(real, y, np.nan) for x, y in fields.items()} | {"valid": real})

    own = {"pt": MEV * pt, "eta": eta, "phi": phi, "eventNumber": np.arange(len(pt)) // 2}
    arrays = {
        "jets": _records(own | {"flavour_label": data.labels}),
        "flows": constituents(pt=MEV * jets.pt, energy=MEV * cartesian(jets)["energy"]),
        "tracks": constituents(qOverP=q_over_p, **jets.particle_inputs),
    }
    _write_arrays(path, arrays, "lzf")
    with h5py.File(path, "a") as file:
        file["jets"].attrs["flavour_label"] = ["gjets", "qjets"]


def write_atlas_top(path: Path, data: jaxtag.Labelled) -> None:
    jets = data.jets
    columns = {
        "pt": MEV * jets.pt,
        "eta": jets.eta,
        "phi": jets.phi,
        "E": MEV * cartesian(jets)["energy"],
    }
    arrays = {f"fjet_clus_{name}": np.float32(x) for name, x in columns.items()}
    _write_arrays(path, arrays | {"labels": data.labels, "training_weights": 1.0 + data.labels})


def write_aspen(path: Path, data: jaxtag.Labelled) -> None:
    jets, weight = data.jets, puppi_weights(data.jets)
    energy, *momentum = (x / weight for x in cartesian(jets).values())
    parts = [*momentum, energy, *[0 * weight] * 4, charge_sign(jets.pid), jets.pid, weight]
    number = np.arange(len(jets)) // 2
    arrays = {
        "PFCands": np.stack(parts, axis=2, dtype=np.float32) * (jets.pt > 0)[..., None],
        "event_info": np.stack([7 + 0 * number, number // 5, FIRST_EVENT + number], axis=1),
        "jet_kinematics": np.stack([*host_axes(jets), 0 * number], axis=1, dtype=np.float32),
    }
    _write_arrays(path, arrays)


def write_jetnet(path: Path, data: jaxtag.Labelled) -> None:
    jets, real = data.jets, data.jets.pt > 0
    pt, eta, _, deta, dphi = _relative(jets)
    parts = np.stack([deta, dphi, jets.pt / pt[:, None], real], axis=2) * real[..., None]
    own = np.stack([pt, eta, 0 * pt, real.sum(axis=1)], axis=1)
    _write_arrays(path, {"particle_features": np.float32(parts), "jet_features": np.float32(own)})


def write_hls4ml(path: Path, data: jaxtag.Labelled) -> None:
    """With the first few of its columns. Its last particle name has no values, as in the published files."""
    jets = data.jets
    energy, *momentum = cartesian(jets).values()
    classes = np.eye(6)[data.labels]
    arrays = {
        "jetConstituentList": np.stack([*momentum, energy, jets.pt, jets.eta, jets.phi], axis=2),
        "particleFeatureNames": np.array(
            [f"j1_{x}" for x in ("px", "py", "pz", "e", "pt", "eta", "phi", "pdgid")], "S"
        ),
        "jets": np.column_stack([host_axes(jets)[0], classes]),
        "jetFeatureNames": np.array([f"j_{x}" for x in ("pt", *"gqwzt", "undef")], "S"),
    }
    _write_arrays(path, arrays)


def write_pelican(path: Path, data: jaxtag.Labelled) -> None:
    """With the two beams that its converter can add."""
    beams = np.broadcast_to([[1.0, 0, 0, 1], [1, 0, 0, -1]], (len(data.jets), 2, 4))
    arrays = {
        "Pmu": np.concatenate(
            [np.stack(list(cartesian(data.jets).values()), axis=2), beams], axis=1
        ),
        "label": np.pad(np.int16(data.jets.pt > 0), ((0, 0), (0, 2)), constant_values=-1),
        "is_signal": data.labels,
    }
    _write_arrays(path, arrays)


def write_lhc_olympics(path: Path, data: jaxtag.Labelled, layout: str = "fixed") -> None:
    """Each of the jets stands for an event."""
    import pandas as pd

    jets, values = data.jets, np.zeros((len(data.jets), LHCO_PARTICLES, 3))
    values[:, : jets.pt.shape[1]] = np.stack([jets.pt, jets.eta, jets.phi], axis=2)
    frame = pd.DataFrame(np.column_stack([values.reshape(len(jets), -1), data.labels]))
    frame.to_hdf(path, key="df", mode="w", format=layout, complib="blosc", complevel=9)


def write_hepmc(path: Path, data: jaxtag.Labelled, version: str = "HepMC3") -> None:
    """Each of the jets stands for an event, in MeV. It gets a neutrino and a remnant along the beam."""
    import pyhepmc

    vectors, real = cartesian(data.jets), data.jets.pt > 0
    momenta = MEV * np.stack([vectors[x] for x in ("px", "py", "pz", "energy")], axis=2)

    def particle(momentum: Any, pid: int, status: int) -> Any:
        return pyhepmc.GenParticle(tuple(momentum), pid, status)

    with pyhepmc.open(path, "w", format=version) as file:
        for number, (own, pid, is_real) in enumerate(
            zip(momenta, data.jets.pid, real, strict=True)
        ):
            event, vertex = (
                pyhepmc.GenEvent(pyhepmc.Units.MEV, pyhepmc.Units.MM),
                pyhepmc.GenVertex(),
            )
            for sign in (1, -1):
                vertex.add_particle_in(particle((0, 0, sign * 7e6, 7e6), 2212, 4))
            final = [
                *zip(own[is_real], pid[is_real], strict=True),
                (own[0], -14),
                ((0, 0, 1e6, 1e6), 22),
            ]
            for momentum, code in final:
                vertex.add_particle_out(particle(momentum, code, 1))
            event.add_vertex(vertex)
            event.event_number, event.weights = 100 + number, [1.0 + number % 3]
            file.write(event)


WRITERS: dict[str, Any] = {
    "PFNano": write_pfnano,
    "PFNano as an RNTuple": write_pfnano_rntuple,
    "ATLAS records": write_atlas_records,
    "ATLAS top": write_atlas_top,
    "Aspen": write_aspen,
    "JetNet": write_jetnet,
    "hls4ml": write_hls4ml,
    "PELICAN": write_pelican,
}
EVENT_WRITERS: dict[str, Any] = {"LHC Olympics": write_lhc_olympics, "HepMC": write_hepmc}
