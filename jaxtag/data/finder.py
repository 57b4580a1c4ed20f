"""Clustering many events at once with FastJet, on flat arrays."""

from typing import NamedTuple

import awkward as ak
import fastjet
import numpy as np
from jaxtyping import Bool, Float, Int


class Groups(NamedTuple):
    """Consecutive runs of particle indices: the events, or the jets."""

    member: Int[np.ndarray, " members"]
    size: Int[np.ndarray, " groups"]

    def select(self, keep: Bool[np.ndarray, " groups"]) -> "Groups":
        return Groups(self.member[np.repeat(keep, self.size)], self.size[keep])

    def starts(self) -> Int[np.ndarray, " groups"]:
        return np.cumsum(self.size) - self.size

    def total(self, momentum: Float[np.ndarray, "4 particles"]) -> Float[np.ndarray, "4 groups"]:
        return np.add.reduceat(momentum[:, self.member], self.starts(), axis=1)

    def hardest_first(self, pt: Float[np.ndarray, " particles"]) -> "Groups":
        owner = np.repeat(np.arange(len(self.size)), self.size)
        return Groups(self.member[np.lexsort((-pt[self.member], owner))], self.size)


def cluster(
    momentum: Float[np.ndarray, "4 particles"],
    groups: Groups,
    algorithm: int,
    radius: float,
    min_pt: float,
) -> tuple[Groups, Int[np.ndarray, " jets"]]:
    """The inclusive jets of every group, and the group that each came from."""
    if len(groups.member) == 0:
        return Groups(groups.member, groups.member), groups.member
    columns = dict(zip(("px", "py", "pz", "E"), momentum.take(groups.member, axis=1), strict=True))
    inputs = ak.unflatten(ak.zip(columns), groups.size)
    sequence = fastjet.ClusterSequence(inputs, fastjet.JetDefinition(algorithm, radius))
    members = sequence.constituent_index(min_pt)
    parent = np.repeat(np.arange(len(groups.size)), ak.to_numpy(ak.num(members)))
    count = ak.to_numpy(ak.flatten(ak.num(members, axis=2)))
    position = ak.to_numpy(ak.ravel(members)) + np.repeat(groups.starts()[parent], count)
    return Groups(groups.member[position], count), parent


def axis(momentum: Float[np.ndarray, "4 n"]) -> Float[np.ndarray, "3 n"]:
    """pT, η and φ."""
    px, py, pz, _ = momentum
    pt = np.hypot(px, py)
    with np.errstate(divide="ignore", invalid="ignore"):  # along the beam
        return np.array([pt, np.arcsinh(pz / pt), np.arctan2(py, px)])


def rank_in_event(
    event: Int[np.ndarray, " n"], value: Float[np.ndarray, " n"]
) -> Int[np.ndarray, " n"]:
    """0 for the largest value of each event, and so on. The items are ordered by event."""
    return np.argsort(np.lexsort((-value, event))) - np.searchsorted(event, event)
