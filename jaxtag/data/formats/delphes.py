"""Delphes's tree. A jet's constituents are references to the unique ids of other branches' entries."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import awkward as ak
import numpy as np
from jaxtyping import Int

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.source import Batch, Ragged, Source, choose_one
from jaxtag.jets.pdg_ids import MUON, NEUTRAL_HADRON, PHOTON

ID_BITS = 24  # ROOT keeps a process number above them
IDS_PER_BATCH, EVENTS_PER_BATCH = 2**21, 2**12
# The classes that a reference may point at, searched in this order until all are found.
TARGETS = ("ParticleFlowCandidate", "Track", "Tower", "Muon", "GenParticle")
QUANTITIES = ("pt", "eta", "phi", "mass", "pid")
# Extra columns, under Delphes's own names. Constituents that are not tracks get 0.
OF_TRACKS, OF_JETS = ("D0", "DZ", "ErrorD0", "ErrorDZ"), ("Flavor", "BTag", "TauTag")


def ragged(lists: Any) -> Ragged:
    return Ragged(ak.to_numpy(ak.num(lists)), ak.to_numpy(ak.flatten(lists)))


def delphes_source(tree: Any, collection: str | None) -> Source:
    classes = {
        branch.name: branch.member("fClonesName", none_if_missing=True) for branch in tree.branches
    }
    collections = [name for name, kind in classes.items() if kind == "Jet"]
    events = _Events(tree, choose_one("jet collection", collections, collection, "Jet"), classes)
    jets = events.sizes(events.collection)
    widest = np.max([events.sizes(name) for name in events.targets] or [jets], axis=0)
    cost = (
        np.cumsum(np.maximum(widest, IDS_PER_BATCH // EVENTS_PER_BATCH), dtype=np.int64)
        // IDS_PER_BATCH
    )
    edges = np.flatnonzero(np.diff(cost, prepend=-1, append=-1)).tolist()

    def read(names: list[str]) -> Iterator[Batch]:
        for start, stop in pairwise(edges):
            if jets[start:stop].any():
                yield events.jets(start, stop, names)

    # Calorimeter towers have no type. The first event with a jet shows what these jets are made of.
    first = int(np.argmax(jets > 0)) if jets.any() else None
    typed = first is None or events.jets(first, first + 1)["pid"].flat.all()
    per_jet = ["event", "jet_pt", *(["weight"] if events.has("Event", "Weight") else [])]
    per_jet += [leaf for leaf in OF_JETS if events.has(events.collection, leaf)]
    of_tracks = [
        x for x in OF_TRACKS if typed and any(events.has(name, x) for name in events.targets)
    ]
    provenance = {"collection": events.collection, "collections": collections, "events": len(jets)}
    return Source(
        "Delphes",
        int(jets.sum()),
        [*(QUANTITIES if typed else QUANTITIES[:4]), *of_tracks],
        per_jet,
        read,
        ["jet_pt"],
        provenance,
    )


class _Events:
    def __init__(self, tree: Any, collection: str, classes: dict[str, str | None]) -> None:
        self.collection, self.classes = collection, classes
        self.leaves = {
            leaf.name: leaf for branch in tree.branches for leaf in (branch, *branch.branches)
        }
        self.targets = sorted(
            (
                name
                for name, kind in classes.items()
                if kind in TARGETS and self.has(name, "fUniqueID")
            ),
            key=lambda name: (not name.startswith("EFlow"), TARGETS.index(str(classes[name]))),
        )
        if not self.has(collection, "Constituents"):
            raise JaxtagError(f"its {collection} branch was saved without Constituents")

    def has(self, branch: str, leaf: str) -> bool:
        return f"{branch}.{leaf}" in self.leaves

    def sizes(self, branch: str) -> Int[np.ndarray, " events"]:
        return np.asarray(self.leaves[f"{branch}_size"].array(library="np"))

    def jets(self, start: int, stop: int, names: Sequence[str] = ()) -> Batch:
        def read(branch: str, leaf: str) -> Any:
            return self.leaves[f"{branch}.{leaf}"].array(entry_start=start, entry_stop=stop)

        extras = [name for name in OF_TRACKS if name in names]
        references = read(self.collection, "Constituents").refs
        event = np.repeat(np.arange(stop - start), ak.to_numpy(ak.num(references)))
        sizes, ids = ragged(ak.flatten(references))
        wanted = _keys(np.repeat(event, sizes), ids)
        values = {
            name: np.zeros(len(ids), np.int32 if name == "pid" else np.float32)
            for name in (*QUANTITIES, *extras)
        }

        missing = np.arange(len(ids))
        for target in self.targets:
            if not len(missing):
                break
            entries, own_ids = ragged(read(target, "fUniqueID"))
            found, rows = _look_up(
                wanted[missing], _keys(np.repeat(np.arange(stop - start), entries), own_ids)
            )
            if found.any():
                for name, column in self._quantities(
                    target, extras, lambda leaf, x=target, at=rows: ragged(read(x, leaf)).flat[at]
                ).items():
                    values[name][missing[found]] = column
                missing = missing[~found]
        if len(missing):
            raise JaxtagError(
                f"{len(missing):,} of the {len(ids):,} constituent references of {self.collection} in a batch of "
                f"events from {start} are unresolved in {', '.join(self.targets) or 'its branches'}: save that "
                "collection's inputs in the card, or choose another with --collection"
            )
        batch: Batch = {name: Ragged(sizes, x) for name, x in values.items()}
        batch |= {x: ragged(read(self.collection, x)).flat for x in OF_JETS if x in names}
        if self.has("Event", "Weight"):
            batch["weight"] = ak.to_numpy(read("Event", "Weight")[:, 0])[event]
        return batch | {"event": start + event, "jet_pt": ragged(read(self.collection, "PT")).flat}

    def _quantities(self, target: str, extras: Sequence[str], read: Any) -> dict[str, Any]:
        values = {
            "pt": read("PT" if self.has(target, "PT") else "ET"),
            "eta": read("Eta"),
            "phi": read("Phi"),
        }
        if self.has(target, "Mass"):
            values["mass"] = read("Mass")
        if self.has(target, "PID"):
            pid = read("PID")
            values["pid"] = np.where(pid == 0, NEUTRAL_HADRON, pid)
        elif self.classes[target] == "Muon":
            values["pid"] = -MUON * read("Charge")
        elif "Photon" in target or "NeutralHadron" in target:
            values["pid"] = PHOTON if "Photon" in target else NEUTRAL_HADRON
        return values | {leaf: read(leaf) for leaf in extras if self.has(target, leaf)}


def _keys(event: Int[np.ndarray, " n"], ids: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
    """Ids start afresh in each event."""
    return event.astype(np.int64) << ID_BITS | ids.astype(np.int64) & (2**ID_BITS - 1)


def _look_up(
    wanted: Int[np.ndarray, " n"], offered: Int[np.ndarray, " m"]
) -> tuple[np.ndarray, np.ndarray]:
    """Which of the wanted keys are offered, and at what rows."""
    order = np.argsort(offered, kind="stable")
    ordered = np.append(offered[order], -1)
    places = np.searchsorted(ordered[:-1], wanted)
    found = ordered[places] == wanted
    return found, order[places[found]]
