"""From collisions to a sample's jets: the detector, the clustering, the selection and the truth matching."""

from collections import Counter
from typing import NamedTuple

import fastjet
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxtag.data.finder import Groups, axis, cluster, rank_in_event
from jaxtag.data.table import JetTable
from jaxtag.simulation import quark_gluon
from jaxtag.simulation.detectors import Calorimeter, Detector, ParticleFlow
from jaxtag.simulation.events import Events, Particles
from jaxtag.simulation.jet_cuts import JetDefinition, QuarkGluonSelection, Selection
from jaxtag.simulation.response.candidates import Candidates, true_particles
from jaxtag.simulation.response.cards import CARDS
from jaxtag.simulation.response.particle_flow import reconstruct_particles
from jaxtag.simulation.response.towers import lit_towers
from jaxtag.simulation.samples import Sample
from jaxtag.simulation.truth import is_matched

# Reclustering can only shed constituents, so an anti-kT jet well below the window cannot enter it.
PRESELECTION = 0.9


class Found(NamedTuple):
    """The jets of many events, ordered by event."""

    members: Groups
    event: Int[np.ndarray, " jets"]
    momentum: Float[np.ndarray, "4 jets"]


def detect(particles: Particles, detector: Detector, rng: np.random.Generator) -> Candidates:
    """What jets are clustered from, ordered by event."""
    if isinstance(detector, Calorimeter):
        return lit_towers(particles, detector, rng)
    if isinstance(detector, ParticleFlow):
        return reconstruct_particles(particles, CARDS[detector.card], rng)
    return true_particles(particles)


def find_jets(candidates: Candidates, definition: JetDefinition, min_pt: float) -> Found:
    momentum, radius = candidates.momentum(), definition.radius
    events = Groups(np.arange(len(candidates.pt)), np.bincount(candidates.event))
    jets, event = cluster(momentum, events, fastjet.antikt_algorithm, radius, min_pt)
    if definition.recluster:
        jets, parent = cluster(momentum, jets, fastjet.cambridge_algorithm, radius, min_pt)
        is_hardest = rank_in_event(parent, axis(jets.total(momentum))[0]) == 0
        jets, event = jets.select(is_hardest), event[parent[is_hardest]]
    return Found(jets, event, jets.total(momentum))


def is_selected(jets: Found, selection: Selection) -> Bool[np.ndarray, " jets"]:
    """The cuts on η and on a jet's rank in its event."""
    pt, eta, _ = axis(jets.momentum)
    forward = np.abs(np.arctanh(jets.momentum[2] / jets.momentum[3]) if selection.rapidity else eta)
    is_leading = rank_in_event(jets.event, pt) < (selection.leading or np.inf)
    return (selection.min_eta <= forward) & (forward < selection.max_eta) & is_leading


def reconstruct(
    events: Events, sample: Sample, rng: np.random.Generator
) -> tuple[JetTable, Counter[str]]:
    """The selected jets with ``event`` counted from 0, and how many jets were left after the first two cuts."""
    parts, (low, high) = sample.parts, sample.jet_window()
    candidates = detect(events.stable, parts.detector, rng)
    if isinstance(parts.selection, QuarkGluonSelection):
        candidates, muons = quark_gluon.separate_muons(candidates, rng)
        jets = find_jets(candidates, parts.jets, quark_gluon.MIN_JET_PT)
        axes = axis(jets.momentum)
        if parts.detector == ParticleFlow("cms"):
            axes[0] *= quark_gluon.jet_energy_scale(axes[0], axes[1])
        selected = quark_gluon.is_selected(
            axes, jets.event, len(events.weight), muons, parts.selection
        )
        columns = quark_gluon.truth_columns(axes, jets.event, events.record)
    else:
        jets = find_jets(candidates, parts.jets, PRESELECTION * low)
        axes, selected, columns = axis(jets.momentum), is_selected(jets, parts.selection), {}

    in_window = (low <= axes[0]) & (axes[0] < high)
    keep = in_window & selected
    cutflow = Counter(in_window=int(in_window.sum()), selected=int(keep.sum()))
    if parts.match:
        keep &= is_matched(axes, jets.event, events.record, parts.match, parts.jets.radius)

    kept, event = jets.members.select(keep).hardest_first(candidates.pt), jets.event[keep]
    members = candidates.take(kept.member)
    # The named samples' events all weigh the same, but the quark/gluon paper needs their cross sections.
    is_weighted = bool(columns or sample.lhe or sample.commands)
    table = JetTable(
        kept.size,
        {name: members.stored(name) for name in parts.detector.columns},
        {
            "label": np.full(len(event), parts.label, np.int8),
            "event": event.astype(np.int64),
            **({"weight": events.weight[event]} if is_weighted else {}),
            **{name: values[keep] for name, values in columns.items()},
        },
    )
    return table, cutflow
