"""Flax networks: arrays in, logits out."""

from jaxtag.models.convnet import ConvNet

__all__ = ["ConvNet"]
