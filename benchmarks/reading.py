"""Reading each format into checked jets, beside the bare library's reading of the same columns."""

import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from benchmarks import experiment_files, files
from benchmarks.harness import Case, Contender, Work
from benchmarks.inputs import REFERENCE, flow_jets
from jaxtag.data import JetFile, ReadOptions

JETS, EVENTS, RADIUS = 200_000, 10_000, 0.8
DELPHES = REFERENCE.with_name("delphes_gluons.root")
WRITERS = files.WRITERS | experiment_files.WRITERS | experiment_files.EVENT_WRITERS


def _write(name: str, path: Path) -> None:
    count = EVENTS if name in experiment_files.EVENT_WRITERS else JETS
    WRITERS[name](path, flow_jets(count, distinct=True))


def _ours(path: Path, options: ReadOptions) -> Work:
    def read() -> list[int]:
        with JetFile(path, options) as file:
            return [sum(map(len, file))]

    return read


def _h5py(path: Path, names: list[str]) -> Any:
    import hdf5plugin  # noqa: F401

    with h5py.File(path) as file:
        items: dict[str, Any] = {}
        file.visititems(items.__setitem__)
        items.pop("tracks", None)  # of ATLAS's two kinds of constituent, one is read
        return {
            name: x[:]
            for name, x in items.items()
            if isinstance(x, h5py.Dataset) and "_i_" not in name
        }


def _jets(events: Any) -> Any:
    import fastjet

    definition = fastjet.JetDefinition(fastjet.antikt_algorithm, RADIUS)
    return fastjet.ClusterSequence(events, definition).constituent_index(ReadOptions.cluster_min_pt)


def _h5py_and_fastjet(path: Path, names: list[str]) -> Any:
    import awkward as ak

    values = _h5py(path, names)["df/block0_values"]
    real = values[:, :-1:3] > 0
    pt, eta, phi = (values[:, place:-1:3][real] for place in range(3))
    vectors = pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), pt * np.cosh(eta)
    particles = ak.zip(dict(zip(("px", "py", "pz", "E"), vectors, strict=True)))
    return _jets(ak.unflatten(particles, real.sum(axis=1)))


def _pyhepmc_and_fastjet(path: Path, _: list[str]) -> Any:
    import awkward as ak
    import pyhepmc

    events = []
    with pyhepmc.open(path) as file:
        for event in file:
            own = event.numpy.particles
            events.append(np.array([own.px, own.py, own.pz, own.e, own.pid])[:, own.status == 1])
    vectors = np.concatenate(events, axis=1) / experiment_files.MEV
    particles = ak.zip(dict(zip(("px", "py", "pz", "E"), vectors, strict=False)))
    return _jets(ak.unflatten(particles, [x.shape[1] for x in events]))


def _numpy(path: Path, _: list[str]) -> Any:
    with np.load(path) as file:
        return dict(file)


def _uproot(path: Path, names: list[str]) -> Any:
    import uproot

    with uproot.open(path, array_cache=None) as file:
        if "tree" in file:
            return file["tree"].arrays(names)
        if "Events" in file:
            links = ["PFCands_puppiWeight", "FatJetPFCands_jetIdx", "FatJetPFCands_pFCandsIdx"]
            return file["Events"].arrays(filter_name=[*names, *links, "FatJet_pt"])
        leaves = r"/^(EFlow\w+\.(fUniqueID|PT|ET|Eta|Phi|Mass|PID)|Jet\.(Constituents|PT)|Event\.Weight)$/"
        return file["Delphes"].arrays(filter_name=leaves)


def _pyarrow(path: Path, names: list[str]) -> Any:
    import pyarrow.parquet

    return pyarrow.parquet.read_table(path, columns=names)


def _bare(read: Any, path: Path, options: ReadOptions) -> Work:
    with JetFile(path, options) as file:
        names = file.columns_read
    return lambda: [len(read(path, names))]


LIBRARIES = {
    "plain npz": _numpy,
    "EnergyFlow": _numpy,
    "JetClass": _uproot,
    "Parquet": _pyarrow,
    "Delphes": _uproot,
    "PFNano": _uproot,
    "PFNano as an RNTuple": _uproot,
    "LHC Olympics": _h5py_and_fastjet,
    "HepMC": _pyhepmc_and_fastjet,
}


def contenders(name: str, path: Path) -> tuple[Contender, Contender]:
    """Ours, and the bare library."""
    options = ReadOptions(cluster=RADIUS if name in experiment_files.EVENT_WRITERS else None)
    read = LIBRARIES.get(name, _h5py)
    peer = Contender(read.__name__.replace("_", " ").strip(), partial(_bare, read, path, options))
    return Contender("jaxtag", partial(_ours, path, options)), peer


def cases() -> Iterator[Case]:
    if not all(map(find_spec, ("pandas", "tables", "pyhepmc"))):
        return
    with tempfile.TemporaryDirectory() as folder:
        for name in (*WRITERS, "Delphes"):
            path = Path(folder, name) if name in WRITERS else DELPHES
            jets = EVENTS if name in experiment_files.EVENT_WRITERS else JETS
            writing = Contender("writing", partial(_write, name, path)) if name in WRITERS else None
            ours, peer = contenders(name, path)
            if name == "Delphes":
                jets = ours.prepare()()[0]
            yield Case(f"Reading {name}", jets, ours, [peer], None, before=writing)
