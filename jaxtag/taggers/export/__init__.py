"""Trained networks in ONNX."""

from jaxtag.taggers.export.model import export_onnx

__all__ = ["export_onnx"]
