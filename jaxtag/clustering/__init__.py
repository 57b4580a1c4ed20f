"""Generalised-kT clustering: the merge history, and the jets and subjets that follow from it."""

from jaxtag.clustering.history import UNBOUNDED, cluster
from jaxtag.clustering.subjets import exclusive_members
from jaxtag.ops.merge_history import History

__all__ = ["UNBOUNDED", "History", "cluster", "exclusive_members"]
