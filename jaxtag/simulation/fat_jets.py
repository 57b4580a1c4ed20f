"""From an event's towers to its selected fat jets, with FastJet."""

from typing import NamedTuple

import awkward as ak
import fastjet
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxtag.simulation.detector import Towers
from jaxtag.simulation.events import Particles
from jaxtag.simulation.samples import PROCESSES, Sample

# Reclustering can only shed towers, so an anti-kT jet well below the window cannot enter it.
PRESELECTION = 0.9


class Groups(NamedTuple):
    """Consecutive runs of tower indices: the events, or the jets."""

    tower: Int[np.ndarray, " members"]
    size: Int[np.ndarray, " groups"]

    def select(self, keep: Bool[np.ndarray, " groups"]) -> "Groups":
        return Groups(self.tower[np.repeat(keep, self.size)], self.size[keep])

    def starts(self) -> Int[np.ndarray, " groups"]:
        return np.cumsum(self.size) - self.size


def find_fat_jets(towers: Towers, truth: Particles, sample: Sample) -> Groups:
    """The towers of each jet that passes the sample's cuts, hardest tower first."""
    cuts, min_pt = sample.selection, PRESELECTION * sample.pt.low
    pt, eta, phi = towers.pt, towers.eta, towers.phi
    momentum = pt * np.array([np.cos(phi), np.sin(phi), np.sinh(eta), np.cosh(eta)])

    events = Groups(np.arange(len(pt)), np.bincount(towers.event))
    jets, _ = _cluster(momentum, events, fastjet.antikt_algorithm, cuts.radius, min_pt)
    jets, parent = _cluster(momentum, jets, fastjet.cambridge_algorithm, cuts.radius, min_pt)

    jet_pt, jet_eta, jet_phi = _axis(
        np.add.reduceat(momentum[:, jets.tower], jets.starts(), axis=1)
    )
    hardest = np.zeros(parent.max(initial=0) + 1)
    np.maximum.at(hardest, parent, jet_pt)
    keep = (jet_pt == hardest[parent]) & (np.abs(jet_eta) < cuts.max_eta)
    keep &= (sample.pt.low <= jet_pt) & (jet_pt < sample.pt.high)

    if PROCESSES[sample.process].match_to is not None:
        _, truth_eta, truth_phi = _axis(truth.momentum)
        jet, particle = np.nonzero(towers.event[jets.tower[jets.starts()], None] == truth.event)
        delta_phi = (jet_phi[jet] - truth_phi[particle] + np.pi) % (2 * np.pi) - np.pi
        close = np.hypot(jet_eta[jet] - truth_eta[particle], delta_phi) < cuts.match_radius
        keep &= np.isin(np.arange(len(keep)), jet[close])

    jets = jets.select(keep)
    owner = np.repeat(np.arange(len(jets.size)), jets.size)
    return Groups(jets.tower[np.lexsort((-pt[jets.tower], owner))], jets.size)


def _cluster(
    momentum: Float[np.ndarray, "4 towers"],
    groups: Groups,
    algorithm: int,
    radius: float,
    min_pt: float,
) -> tuple[Groups, Int[np.ndarray, " jets"]]:
    """The inclusive jets of every group, and the group that each came from."""
    if len(groups.tower) == 0:
        return Groups(groups.tower, groups.tower), groups.tower
    columns = dict(zip(("px", "py", "pz", "E"), momentum.take(groups.tower, axis=1), strict=True))
    inputs = ak.unflatten(ak.zip(columns), groups.size)
    sequence = fastjet.ClusterSequence(inputs, fastjet.JetDefinition(algorithm, radius))
    members = sequence.constituent_index(min_pt)
    parent = np.repeat(np.arange(len(groups.size)), ak.to_numpy(ak.num(members)))
    count = ak.to_numpy(ak.flatten(ak.num(members, axis=2)))
    position = ak.to_numpy(ak.ravel(members)) + np.repeat(groups.starts()[parent], count)
    return Groups(groups.tower[position], count), parent


def _axis(momentum: Float[np.ndarray, "4 n"]) -> Float[np.ndarray, "3 n"]:
    px, py, pz, _ = momentum
    pt = np.hypot(px, py)
    return np.array([pt, np.arcsinh(pz / pt), np.arctan2(py, px)])
