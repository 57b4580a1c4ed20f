"""Delphes's tree. A jet's constituents are references to the unique ids of other branches' entries."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.lists import from_awkward
from jaxtag.data.formats.source import EVENTS, Batch, Events, Ragged, Shape, Source, choose_one
from jaxtag.data.options import NotUnderstoodError, ReadOptions
from jaxtag.jets.pdg_ids import MUON, NEUTRAL_HADRON, PHOTON

ID_BITS = 24  # ROOT keeps a process number above them
IDS_PER_BATCH, EVENTS_PER_BATCH = 2**21, 2**12
# The classes that a reference may point at, searched in this order until all are found.
TARGETS = ("ParticleFlowCandidate", "Track", "Tower", "Muon", "GenParticle")
FLOW, FINAL = ("EFlowTrack", "EFlowPhoton", "EFlowNeutralHadron"), 1
QUANTITIES = ("pt", "eta", "phi", "mass", "pid")
# Extra columns, under Delphes's own names. Constituents that are not tracks get 0.
OF_TRACKS, OF_JETS = ("D0", "DZ", "ErrorD0", "ErrorDZ"), ("Flavor", "BTag", "TauTag")


def delphes_source(tree: Any, options: ReadOptions) -> Source:
    events = _Tree(tree)
    if options.cluster:
        return _whole_events(events, options.collection)
    collections = [name for name, kind in events.classes.items() if kind == "Jet"]
    if not collections:
        branches = ", ".join(name for name, kind in events.classes.items() if kind)
        raise NotUnderstoodError(
            f"it is a complete Delphes file of {events.entries:,} events, but has no jet branch, only {branches}"
        )
    collection = choose_one("jet collection", collections, options.collection, "Jet")
    if not events.has(collection, "Constituents"):
        raise JaxtagError(f"its {collection} branch was saved without Constituents")

    def read(names: list[str], most: int) -> Iterator[Batch]:
        for start, stop in events.batches(most):
            yield events.jets(collection, start, stop, names)

    # Calorimeter towers have no type. The first event with a jet shows what these jets are made of.
    jets = events.sizes(collection)
    first = int(np.argmax(jets > 0)) if jets.any() else None
    typed = first is None or events.is_typed(collection, first)
    per_jet = ["jet_pt", *(leaf for leaf in OF_JETS if events.has(collection, leaf))]
    provenance = {"collection": collection, "collections": collections, "events": events.entries}
    shapes = events.shapes(events.targets, typed) | dict.fromkeys(per_jet, (None,))
    return Source("Delphes", events.entries, shapes, read, ["jet_pt"], provenance, of_events=True)


def _whole_events(events: "_Tree", collection: str | None) -> Source:
    """Rows of all the particle-flow objects, or else of one branch."""
    flow = [name for name in events.targets if name in FLOW]
    usual = ("ParticleFlowCandidate", "Tower", "Particle")
    branches = (
        flow
        if len(flow) == len(FLOW) and not collection
        else [choose_one("branch of particles", events.targets, collection, *usual)]
    )

    def read(names: list[str], most: int) -> Iterator[Batch]:
        for start, stop in events.batches(most):
            yield events.particles(branches, start, stop, names)

    typed = branches == flow or events.classes[branches[0]] != "Tower"
    provenance = {"collection": " + ".join(branches), "events": events.entries}
    shapes = events.shapes(branches, typed)
    return Source("Delphes", events.entries, shapes, read, provenance=provenance)


class _Tree:
    def __init__(self, tree: Any) -> None:
        self.entries = tree.num_entries
        self.classes = {
            branch.name: branch.member("fClonesName", none_if_missing=True)
            for branch in tree.branches
        }
        self.leaves = {
            leaf.name: leaf for branch in tree.branches for leaf in (branch, *branch.branches)
        }
        self.targets = sorted(
            (
                name
                for name, kind in self.classes.items()
                if kind in TARGETS and self.has(name, "fUniqueID")
            ),
            key=lambda name: (not name.startswith("EFlow"), TARGETS.index(self.classes[name])),
        )

    def has(self, branch: str, leaf: str) -> bool:
        return f"{branch}.{leaf}" in self.leaves

    def sizes(self, branch: str) -> Int[np.ndarray, " events"]:
        return np.asarray(self.leaves[f"{branch}_size"].array(library="np"))

    def shapes(self, branches: Sequence[str], typed: bool) -> dict[str, Shape]:
        of_tracks = [x for x in OF_TRACKS if any(self.has(name, x) for name in branches)]
        lists = [*QUANTITIES, *of_tracks] if typed else QUANTITIES[:4]
        shapes: dict[str, Shape] = dict.fromkeys(lists, (None, None))
        return shapes | dict.fromkeys(["event", *["weight"] * self.has("Event", "Weight")], (None,))

    def batches(self, most: int) -> list[tuple[int, int]]:
        """The first event of each, and the one after its last."""
        widest = np.max([np.zeros(self.entries, int), *map(self.sizes, self.targets)], axis=0)
        least = -(-IDS_PER_BATCH // min(most, EVENTS_PER_BATCH))
        cost = np.cumsum(np.maximum(widest, least), dtype=np.int64) // IDS_PER_BATCH
        return list(pairwise(np.flatnonzero(np.diff(cost, prepend=-1, append=-1)).tolist()))

    def read(self, branch: str, leaf: str, start: int, stop: int) -> Ragged:
        array = self.leaves[f"{branch}.{leaf}"].array(entry_start=start, entry_stop=stop)
        return from_awkward(array.refs if leaf == "Constituents" else array)

    def of_events(self, start: int, stop: int) -> Batch:
        columns = {"event": np.arange(start, stop)}
        if self.has("Event", "Weight"):
            sizes, weights = self.read("Event", "Weight", start, stop)
            columns["weight"] = weights[np.cumsum(sizes) - sizes]
        return columns

    def particles(
        self, branches: Sequence[str], start: int, stop: int, names: Sequence[str]
    ) -> Batch:
        extras, parts, owners = [name for name in OF_TRACKS if name in names], [], []
        for branch in branches:
            sizes, eta = self.read(branch, "Eta", start, stop)
            kept = np.ones(len(eta), bool)
            if self.classes[branch] == "GenParticle":
                kept = self.read(branch, "Status", start, stop).flat == FINAL
            found = self._quantities(branch, extras, start, stop, kept)
            parts.append(_zeros(kept.sum(), extras))
            for name, values in found.items():
                parts[-1][name][:] = values
            owners.append(np.repeat(np.arange(stop - start), sizes)[kept])
        event = np.concatenate(owners)
        sizes, order = np.bincount(event, minlength=stop - start), np.argsort(event, kind="stable")
        lists = {
            x: Ragged(sizes, np.concatenate([part[x] for part in parts])[order]) for x in parts[0]
        }
        return lists | self.of_events(start, stop)

    def is_typed(self, collection: str, event: int) -> bool:
        references = self.read(collection, "Constituents", event, event + 1)
        return all(
            self.classes[target] == "Muon" or self.has(target, "PID") or _id_by_name(target)
            for target, _, _ in self._resolved(collection, references, event, event + 1)
        )

    def jets(self, collection: str, start: int, stop: int, names: Sequence[str]) -> Batch:
        extras = [name for name in OF_TRACKS if name in names]
        references = self.read(collection, "Constituents", start, stop)
        jets, (sizes, ids) = references
        values = _zeros(len(ids), extras)
        for target, places, rows in self._resolved(collection, references, start, stop):
            for name, column in self._quantities(target, extras, start, stop, rows).items():
                values[name][places] = column
        events = Events(jets, self.of_events(start, stop))
        leaves = {"jet_pt": "PT"} | {x: x for x in OF_JETS if x in names}
        return (
            {name: Ragged(sizes, x) for name, x in values.items()}
            | {name: self.read(collection, x, start, stop).flat for name, x in leaves.items()}
            | {name: np.repeat(x, jets) for name, x in events.columns.items()}
            | {EVENTS: events}
        )

    def _resolved(
        self, collection: str, references: Ragged, start: int, stop: int
    ) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Each branch that references point at, with their places among all the references, and its rows."""
        jets, (sizes, ids) = references
        events = np.arange(stop - start)
        wanted, missing = _keys(np.repeat(np.repeat(events, jets), sizes), ids), np.arange(len(ids))
        for target in self.targets:
            if not len(missing):
                break
            entries, own_ids = self.read(target, "fUniqueID", start, stop)
            found, rows = _look_up(wanted[missing], _keys(np.repeat(events, entries), own_ids))
            if found.any():
                yield target, missing[found], rows
                missing = missing[~found]
        if len(missing):
            raise JaxtagError(
                f"{len(missing):,} of the {len(ids):,} constituent references of {collection} in a batch of "
                f"events from {start} are unresolved in {', '.join(self.targets) or 'its branches'}: save that "
                "collection's inputs in the card, or choose another with --collection"
            )

    def _quantities(
        self, target: str, extras: Sequence[str], start: int, stop: int, rows: np.ndarray
    ) -> dict[str, Any]:
        def read(leaf: str) -> Any:
            return self.read(target, leaf, start, stop).flat[rows]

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
        else:
            values["pid"] = _id_by_name(target)
        return values | {leaf: read(leaf) for leaf in extras if self.has(target, leaf)}


def _id_by_name(branch: str) -> int:
    return PHOTON if "Photon" in branch else NEUTRAL_HADRON if "NeutralHadron" in branch else 0


def _zeros(length: int, extras: Sequence[str]) -> dict[str, np.ndarray]:
    return {
        name: np.zeros(length, np.int32 if name == "pid" else np.float32)
        for name in (*QUANTITIES, *extras)
    }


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
