"""Kernels for the ONNX ops."""

from __future__ import annotations

from opreg.kernels.onnx.reference import attach

__all__ = ["attach"]
