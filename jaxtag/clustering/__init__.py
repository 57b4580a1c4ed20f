"""Generalised-kT clustering: the merge history, and the jets and subjets that follow from it."""

from jaxtag._ops.merge_history import UNBOUNDED, History
from jaxtag.clustering.history import merge_history
from jaxtag.clustering.subjets import Subjets, exclusive_jets, inclusive_jets

__all__ = ["UNBOUNDED", "History", "Subjets", "exclusive_jets", "inclusive_jets", "merge_history"]
