"""Trained networks in ONNX."""

from jaxtag.export.model import export_onnx

__all__ = ["export_onnx"]
