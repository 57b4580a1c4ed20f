from . import kinematics as kinematics
from .batching import map_jets as map_jets
from .batching import per_slot as per_slot
from .container import Jets as Jets
