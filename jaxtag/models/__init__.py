"""Flax networks: arrays in, logits out."""

from jaxtag.models.convnet import ConvNet
from jaxtag.models.fcn import FCN
from jaxtag.models.gru import GRU
from jaxtag.models.layers import variables
from jaxtag.models.sets import PFN, Transformer
from jaxtag.models.step import Step

__all__ = ["FCN", "GRU", "PFN", "ConvNet", "Step", "Transformer", "variables"]
