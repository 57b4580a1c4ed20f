"""From collisions to DeepTop's fat jets."""

import fastjet
import numpy as np

from jaxtag.data.table import JetTable
from jaxtag.simulation.detector import Towers, detect
from jaxtag.simulation.events import Events, Generator, Particles
from jaxtag.simulation.fat_jet_samples import PROCESSES, Sample
from jaxtag.simulation.finder import Groups, axis, cluster, distance, same_event
from jaxtag.simulation.shards import Shard
from jaxtag.simulation.veto import ConeVeto

# Reclustering can only shed towers, so an anti-kT jet well below the window cannot enter it.
PRESELECTION = 0.9
# A hard-process particle's last copy, after all recoils, has this status in the event record.
LAST_COPY_STATUS = -62


def make_generator(shard: Shard, sample: Sample) -> Generator:
    resonance = PROCESSES[sample.process].match_to
    return Generator(
        shard,
        ConeVeto(sample) if sample.cuts.cone > 0 else None,
        lambda pid, status: (status == LAST_COPY_STATUS) & (np.abs(pid) == (resonance or 0)),
    )


def reconstruct(events: Events, sample: Sample, rng: np.random.Generator) -> JetTable:
    """The selected jets, with ``event`` counted from 0."""
    towers = detect(events.stable, sample.detector, rng)
    jets = find_fat_jets(towers, events.hard, sample)
    return JetTable(
        count=jets.size,
        constituents={
            name: getattr(towers, name)[jets.member].astype(np.float32)
            for name in ("pt", "eta", "phi")
        },
        columns={
            "label": np.full(len(jets.size), PROCESSES[sample.process].label, np.int8),
            "event": towers.event[jets.first()].astype(np.int64),
        },
    )


def find_fat_jets(towers: Towers, truth: Particles, sample: Sample) -> Groups:
    """The towers of each jet that passes the sample's cuts, hardest tower first."""
    cuts, min_pt = sample.selection, PRESELECTION * sample.pt.low
    pt, eta, phi = towers.pt, towers.eta, towers.phi
    momentum = pt * np.array([np.cos(phi), np.sin(phi), np.sinh(eta), np.cosh(eta)])

    events = Groups(np.arange(len(pt)), np.bincount(towers.event))
    jets, _ = cluster(momentum, events, fastjet.antikt_algorithm, cuts.radius, min_pt)
    jets, parent = cluster(momentum, jets, fastjet.cambridge_algorithm, cuts.radius, min_pt)

    jet_pt, jet_eta, _ = axes = axis(jets.total(momentum))
    hardest = np.zeros(parent.max(initial=0) + 1)
    np.maximum.at(hardest, parent, jet_pt)
    keep = (jet_pt == hardest[parent]) & (sample.pt.low <= jet_pt) & (jet_pt < sample.pt.high)
    keep &= (cuts.min_eta <= np.abs(jet_eta)) & (np.abs(jet_eta) < cuts.max_eta)

    if PROCESSES[sample.process].match_to is not None:
        jet, particle = same_event(towers.event[jets.first()], truth.event)
        close = distance(axes[:, jet], axis(truth.momentum)[:, particle]) < cuts.match_radius
        keep &= np.isin(np.arange(len(keep)), jet[close])

    return jets.select(keep).hardest_first(pt)
