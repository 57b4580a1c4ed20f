"""From collisions to the jets that pass the quark/gluon paper's event selections (its section III)."""

import fastjet
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxtag.data.table import JetTable
from jaxtag.simulation import cms_card
from jaxtag.simulation.events import Events, Generator, Particles
from jaxtag.simulation.finder import Groups, axis, azimuth_between, cluster, distance, same_event
from jaxtag.simulation.particle_flow import Candidates, reconstruct_particles
from jaxtag.simulation.quark_gluon_samples import PROCESSES, QUARK_GLUON_RADIUS, QuarkGluonSample
from jaxtag.simulation.shards import Shard
from jaxtag.simulation.veto import HeavyQuarkVeto

OUTGOING_STATUS, GLUON = 23, 21
MIN_PT, MAX_ETA, EXTRA_JET_SHARE = 30.0, 2.4, 0.3
DIJET_ANGLE, Z_JET_ANGLE = 2.5, 2.1
Z_MASS, Z_WINDOW, MIN_MUON_PT = 91.1876, 20.0, 20.0

Leading = Float[np.ndarray, "3 events 3"]
"""pT, η and φ of each event's three leading jets, with zeros for those that it lacks."""


def make_generator(shard: Shard, sample: QuarkGluonSample) -> Generator:
    return Generator(
        shard,
        HeavyQuarkVeto() if sample.paper_cuts and not sample.lhe else None,
        lambda pid, status: (
            (np.abs(status) == OUTGOING_STATUS) & ((np.abs(pid) <= 5) | (pid == GLUON))
        ),
    )


def reconstruct(events: Events, sample: QuarkGluonSample, rng: np.random.Generator) -> JetTable:
    """The selected jets, with ``event`` counted from 0."""
    process, count = PROCESSES[sample.process], len(events.weight)
    candidates = reconstruct_particles(events.stable, rng)
    is_muon = isolated_muons(candidates, rng)
    muons, candidates = candidates.take(is_muon), candidates.take(~is_muon)

    momentum = candidates.momentum()
    whole = Groups(np.arange(len(candidates.pt)), np.bincount(candidates.event))
    jets, event = cluster(
        momentum, whole, fastjet.antikt_algorithm, QUARK_GLUON_RADIUS, cms_card.MIN_JET_PT
    )
    pt, eta, _ = axes = axis(jets.total(momentum))
    pt *= cms_card.jet_energy_scale(pt, eta)

    rank, (low, high) = _rank(event, pt), sample.jet_window()
    keep = (
        (rank < (1 if process.has_z else 2)) & (np.abs(eta) < MAX_ETA) & (low <= pt) & (pt < high)
    )
    if sample.paper_cuts:
        leading = _by_event(axes, event, rank, count, 3)
        keep &= (is_z_plus_jet(leading, muons) if process.has_z else is_dijet(leading))[event]

    jets, event = jets.select(keep).hardest_first(candidates.pt), event[keep]
    members = candidates.take(jets.member)
    return JetTable(
        jets.size,
        {name: getattr(members, name).astype(np.float32) for name in ("pt", "eta", "phi", "mass")}
        | {"pid": members.pid.astype(np.int32)},
        {
            "label": np.full(len(event), process.label, np.int8),
            "event": event.astype(np.int64),
            "weight": events.weight[event],
            "jet_pt": pt[keep].astype(np.float32),
            **_flavours(axes[:, keep], event, events.hard),
        },
    )


def isolated_muons(
    candidates: Candidates, rng: np.random.Generator
) -> Bool[np.ndarray, " candidates"]:
    """Identified muons with little around them. They can make a Z, and are in no jet."""
    pt, species, axes = candidates.pt, np.abs(candidates.pid), candidates.axes()
    muons = np.flatnonzero(
        (species == cms_card.MUON)
        & (pt > cms_card.MUON_MIN_PT)
        & (np.abs(candidates.eta) <= cms_card.MUON_MAX_ETA)
    )
    muon, other = same_event(candidates.event[muons], candidates.event)
    near = distance(axes[:, muons[muon]], axes[:, other]) <= cms_card.ISOLATION_RADIUS
    near &= pt[other] > cms_card.ISOLATION_MIN_PT
    near &= ~np.isin(species[other], (cms_card.ELECTRON, cms_card.MUON))
    isolated = (
        np.bincount(muon, pt[other] * near, len(muons)) <= cms_card.ISOLATION_RATIO * pt[muons]
    )
    identified = rng.random(len(muons)) < cms_card.MUON_EFFICIENCY
    return np.isin(np.arange(len(pt)), muons[isolated & identified])


def is_dijet(leading: Leading) -> Bool[np.ndarray, " events"]:
    """Two central jets, back to back, and no hard third one."""
    pt, eta, phi = leading
    return (
        ((pt[:, :2] > MIN_PT) & (np.abs(eta[:, :2]) < MAX_ETA)).all(axis=1)
        & (azimuth_between(phi[:, 0], phi[:, 1]) > DIJET_ANGLE)
        & (pt[:, 2] < EXTRA_JET_SHARE * pt[:, :2].mean(axis=1))
    )


def is_z_plus_jet(leading: Leading, muons: Candidates) -> Bool[np.ndarray, " events"]:
    """The two leading muons make a Z, which recoils against one jet and no hard second one."""
    pt, _, phi = leading
    muons = muons.take(muons.pt > MIN_MUON_PT)
    columns = np.vstack([muons.momentum(), np.sign(muons.pid)])
    pair = _by_event(columns, muons.event, _rank(muons.event, muons.pt), len(pt), 2)
    px, py, pz, energy = pair[:4].sum(axis=2)
    mass = np.sqrt((energy**2 - px**2 - py**2 - pz**2).clip(0))
    return (
        (pair[4].prod(axis=1) < 0)
        & (np.abs(mass - Z_MASS) < Z_WINDOW)
        & (pt[:, 0] >= MIN_PT)
        & (pt[:, 1] < EXTRA_JET_SHARE * np.hypot(px, py))
        & (azimuth_between(np.arctan2(py, px), phi[:, 0]) > Z_JET_ANGLE)
    )


def _rank(event: Int[np.ndarray, " n"], value: Float[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
    """0 for the largest value of each event, and so on. The items are ordered by event."""
    return np.argsort(np.lexsort((-value, event))) - np.searchsorted(event, event)


def _by_event(
    columns: Float[np.ndarray, "columns n"],
    event: Int[np.ndarray, " n"],
    rank: Int[np.ndarray, " n"],
    events: int,
    first: int,
) -> Float[np.ndarray, "columns events first"]:
    table, kept = np.zeros((len(columns), events, first)), rank < first
    table[:, event[kept], rank[kept]] = columns[:, kept]
    return table


def _flavours(
    axes: Float[np.ndarray, "3 jets"], event: Int[np.ndarray, " jets"], partons: Particles
) -> dict[str, np.ndarray]:
    """Truth: whether the nearest hard parton is a quark, and the quarks' share of those partons."""
    jet, parton = same_event(event, partons.event)
    is_quark = partons.pid[parton] != GLUON
    nearest = _rank(jet, -distance(axes[:, jet], axis(partons.momentum)[:, parton])) == 0
    share = np.bincount(jet, is_quark, len(event)) / np.bincount(jet, minlength=len(event)).clip(1)
    return {
        "quark": np.bincount(jet, is_quark & nearest, len(event)).astype(np.int8),
        "quark_share": share.astype(np.float32),
    }
