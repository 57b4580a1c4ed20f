"""Taggers as ONNX models, derived from their JAX functions."""

from jaxtag.taggers.export.model import export_onnx

__all__ = ["export_onnx"]
