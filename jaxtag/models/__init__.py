"""The built-in networks: plain Flax modules, made of `jaxtag.layers`, from inputs to logits."""

from jaxtag.models.convnet import ConvNet
from jaxtag.models.dense import DenseNet
from jaxtag.models.fcn import FCN
from jaxtag.models.gru import GRU
from jaxtag.models.pfn import PFN
from jaxtag.models.subjet_net import SubjetNet
from jaxtag.models.transformer import Transformer
from jaxtag.models.weights import variables

__all__ = ["FCN", "GRU", "PFN", "ConvNet", "DenseNet", "SubjetNet", "Transformer", "variables"]
