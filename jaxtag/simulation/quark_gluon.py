"""The quark/gluon paper's event selections (its section III), with the muons and jets of Delphes's CMS card."""

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxtag.data.finder import axis, rank_in_event
from jaxtag.simulation.events import Record
from jaxtag.simulation.jet_cuts import QuarkGluonSelection
from jaxtag.simulation.matching import azimuth_between, distance, same_event
from jaxtag.simulation.response.candidates import Candidates
from jaxtag.simulation.response.cards import ELECTRON, MUON
from jaxtag.simulation.truth import outgoing

BOTTOM, GLUON = 5, 21
# The card's:
MIN_JET_PT = 20.0
MUON_EFFICIENCY, MUON_MIN_PT, MUON_MAX_ETA = 0.95, 10.0, 2.4
ISOLATION_RADIUS, ISOLATION_MIN_PT, ISOLATION_RATIO = 0.5, 0.5, 0.25
# The paper's:
MIN_PT, MAX_ETA, EXTRA_JET_SHARE = 30.0, 2.4, 0.3
DIJET_ANGLE, Z_JET_ANGLE = 2.5, 2.1
Z_MASS, Z_WINDOW, MIN_MUON_PT = 91.1876, 20.0, 20.0

Axes = Float[np.ndarray, "3 jets"]
Leading = Float[np.ndarray, "3 events 3"]
"""pT, η and φ of each event's three leading jets, with zeros for those that it lacks."""


def jet_energy_scale(
    pt: Float[np.ndarray, " jets"], eta: Float[np.ndarray, " jets"]
) -> Float[np.ndarray, " jets"]:
    return np.sqrt(1 + (2.5 - 0.15 * np.abs(eta)) ** 2 / pt)


def separate_muons(
    candidates: Candidates, rng: np.random.Generator
) -> tuple[Candidates, Candidates]:
    """What goes into jets; and the identified muons with little around them, which can make a Z."""
    pt, species, axes = candidates.pt, np.abs(candidates.pid), candidates.axes()
    muons = np.flatnonzero(
        (species == MUON) & (pt > MUON_MIN_PT) & (np.abs(candidates.eta) <= MUON_MAX_ETA)
    )
    muon, other = same_event(candidates.event[muons], candidates.event)
    near = distance(axes[:, muons[muon]], axes[:, other]) <= ISOLATION_RADIUS
    near &= (pt[other] > ISOLATION_MIN_PT) & ~np.isin(species[other], (ELECTRON, MUON))
    isolated = np.bincount(muon, pt[other] * near, len(muons)) <= ISOLATION_RATIO * pt[muons]
    identified = rng.random(len(muons)) < MUON_EFFICIENCY
    is_muon = np.isin(np.arange(len(pt)), muons[isolated & identified])
    return candidates.take(~is_muon), candidates.take(is_muon)


def is_selected(
    axes: Axes,
    event: Int[np.ndarray, " jets"],
    events: int,
    muons: Candidates,
    selection: QuarkGluonSelection,
) -> Bool[np.ndarray, " jets"]:
    """The central leading jet of a Z+jet event, or the two of a dijet event."""
    rank = rank_in_event(event, axes[0])
    keep = (rank < (1 if selection.z_plus_jet else 2)) & (np.abs(axes[1]) < MAX_ETA)
    if selection.paper_cuts:
        leading = _by_event(axes, event, rank, events, 3)
        keep &= (is_z_plus_jet(leading, muons) if selection.z_plus_jet else is_dijet(leading))[
            event
        ]
    return keep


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
    pair = _by_event(columns, muons.event, rank_in_event(muons.event, muons.pt), len(pt), 2)
    px, py, pz, energy = pair[:4].sum(axis=2)
    mass = np.sqrt((energy**2 - px**2 - py**2 - pz**2).clip(0))
    return (
        (pair[4].prod(axis=1) < 0)
        & (np.abs(mass - Z_MASS) < Z_WINDOW)
        & (pt[:, 0] >= MIN_PT)
        & (pt[:, 1] < EXTRA_JET_SHARE * np.hypot(px, py))
        & (azimuth_between(np.arctan2(py, px), phi[:, 0]) > Z_JET_ANGLE)
    )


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


def truth_columns(
    axes: Axes, event: Int[np.ndarray, " jets"], record: Record
) -> dict[str, np.ndarray]:
    """The corrected pT, whether the nearest hard parton is a quark, and the quarks' share of those partons."""
    partons = outgoing(record)
    partons = partons[(np.abs(record.pid[partons]) <= BOTTOM) | (record.pid[partons] == GLUON)]
    jet, parton = same_event(event, record.event[partons])
    is_quark = record.pid[partons[parton]] != GLUON
    apart = distance(axes[:, jet], axis(record.momentum(partons[parton])))
    nearest = rank_in_event(jet, -apart) == 0
    share = np.bincount(jet, is_quark, len(event)) / np.bincount(jet, minlength=len(event)).clip(1)
    return {
        "jet_pt": axes[0].astype(np.float32),
        "quark": np.bincount(jet, is_quark & nearest, len(event)).astype(np.int8),
        "quark_share": share.astype(np.float32),
    }
