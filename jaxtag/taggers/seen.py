"""Recognising the jets that a tagger has seen, by their content."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int, UInt64

from jaxtag.inputs import Inputs
from jaxtag.jets.container import MAX_ETA, Jets

MOST_KEYS = 2**16  # half a megabyte
# Of each class, for figures without the seen jets. A smaller share may be seen jets whose keys have changed.
FEWEST_FRESH_JETS, LEAST_FRESH_SHARE = 20, 0.02
# Keys are written to tagger files: changing any of these, or `jet_keys`, needs a new format version.
HARDEST = 4
COARSE_BITS, FINE_BITS = 12, 4  # dropped from a float32
OFF_ROUND_NUMBERS = 0x2AAB  # so that values stored in half precision lie on no edge of the rounding
ETA_STEPS = 499.7
ONE = np.uint64(1)

Keys = UInt64[np.ndarray, " jets"]


def jet_keys(jets: Jets) -> Keys:
    """A number for each jet, from the pT of its hardest constituents and their span in η; 0 for an empty jet.

    It does not change with the constituents' order, the padding, cuts on softer constituents, or a
    shift or mirror of the jet. Another format's rounding changes it for about one jet in a thousand.
    """
    pt, eta = (np.asarray(x, np.float32) for x in (jets.pt, jets.eta))
    if pt.shape[1] > HARDEST:
        slots = np.argpartition(-pt, HARDEST - 1, axis=1)[:, :HARDEST]
        pt, eta = (np.take_along_axis(x, slots, axis=1) for x in (pt, eta))
    real = pt != 0
    count = real.sum(axis=1, keepdims=True)
    # One or two constituents need more digits to tell their jets apart.
    rounded = (pt.view(np.int32) + OFF_ROUND_NUMBERS) >> np.where(count < 3, FINE_BITS, COARSE_BITS)
    span = eta.max(axis=1, where=real, initial=-MAX_ETA) - eta.min(
        axis=1, where=real, initial=MAX_ETA
    )
    steps = np.rint(span.clip(0) * ETA_STEPS).astype(np.uint64)
    return _mixed((_mixed(rounded) * real).sum(axis=1) + steps)


def keys_for(inputs: Inputs, jets: Jets) -> Keys:
    """`jet_keys`; or if the inputs read only columns, a number from each row's values in those."""
    if inputs.reads_constituents:
        return jet_keys(jets)
    keys = np.zeros(len(jets), np.uint64)
    for column in inputs.extra_columns(jets).values():
        keys = _mixed(keys + ONE + np.asarray(column, np.float32).view(np.uint32))
    return keys


def _mixed(values: np.ndarray) -> UInt64[np.ndarray, "..."]:
    """Numbers spread evenly over 64 bits, with the constants of SplitMix64."""
    bits = values.astype(np.uint64)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits *= np.uint64(factor)
        bits ^= bits >> np.uint64(31)
    return bits


class SeenJets(NamedTuple):
    """The smallest `MOST_KEYS` keys, in order: all of a small sample, and a random share of a large one.

    The lowest bit of each is 0 for a training jet, and 1 for one that only served in validation.
    """

    keys: Keys

    @classmethod
    def of(
        cls,
        trained: Keys,
        validated: UInt64[np.ndarray, " others"] | None = None,
        earlier: "SeenJets | None" = None,
    ) -> "SeenJets":
        parts = [trained & ~ONE, *([] if validated is None else [validated | ONE])]
        keys = np.unique(np.concatenate([*parts, *([] if earlier is None else [earlier.keys])]))
        _, first = np.unique(keys >> ONE, return_index=True)
        return cls(keys[first][keys[first] > ONE][:MOST_KEYS].copy())

    @property
    def share(self) -> float:
        """Of the seen jets, the share that can be recognised."""
        return 1.0 if len(self.keys) < MOST_KEYS else float(self.keys[-1]) / 2**64

    def recognises(self, keys: Keys, *, trained_only: bool = False) -> Bool[np.ndarray, " jets"]:
        nearest = self.keys.take(np.searchsorted(self.keys, keys & ~ONE), mode="clip")
        return (nearest if trained_only else nearest & ~ONE) == keys & ~ONE


def enough_are_fresh(labels: Int[np.ndarray, " jets"], fresh: Bool[np.ndarray, " jets"]) -> bool:
    """Whether the jets that no training has seen can stand in for all."""
    classes = (fresh[labels == label] for label in np.unique(labels))
    return all(x.sum() >= max(FEWEST_FRESH_JETS, LEAST_FRESH_SHARE * len(x)) for x in classes)
