"""Flax layers for jet networks, with fast CPU kernels.

Particles are padded arrays of (jets, slots, features), with a mask of the real ones. Pairs are
(jets, slots, slots, features), and edges to neighbours are (jets, slots, neighbours, features). Every
layer ignores the padding, and gives zeros there. These layers mix freely with Flax's own, and with any JAX code.
"""

from jaxtag._ops.fusion import fused
from jaxtag.layers.attention import SelfAttention
from jaxtag.layers.batch_norm import BatchNorm
from jaxtag.layers.images import Conv, ConvStack
from jaxtag.layers.neighbours import EdgeConv, gather_neighbours, nearest_neighbours
from jaxtag.layers.pairs import PairDense, outer_sum, pair_features, sum_pairs, weighted_sums
from jaxtag.layers.particles import (
    Dense,
    LayerNorm,
    RMSNorm,
    max_pool,
    mean_pool,
    real_particles,
    sum_pool,
)
from jaxtag.layers.sequences import GRU
from jaxtag.layers.step import Step
from jaxtag.layers.subjets import Subjets

__all__ = [
    "GRU",
    "BatchNorm",
    "Conv",
    "ConvStack",
    "Dense",
    "EdgeConv",
    "LayerNorm",
    "PairDense",
    "RMSNorm",
    "SelfAttention",
    "Step",
    "Subjets",
    "fused",
    "gather_neighbours",
    "max_pool",
    "mean_pool",
    "nearest_neighbours",
    "outer_sum",
    "pair_features",
    "real_particles",
    "sum_pairs",
    "sum_pool",
    "weighted_sums",
]
