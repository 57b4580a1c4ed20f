"""Measuring and removing the difference in pT and η between two classes, or two mixtures."""

from jaxtag.taggers.balancing.balance import Balance
from jaxtag.taggers.balancing.difference import Difference, jet_kinematics, kinematic_difference

__all__ = ["Balance", "Difference", "jet_kinematics", "kinematic_difference"]
