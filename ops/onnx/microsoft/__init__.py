"""ONNX Runtime's own ops, which its optimisers and quantisers leave in a model."""

from opreg.ops.onnx.microsoft import fused_declarations, quantised_declarations  # noqa: F401
from opreg.ops.onnx.microsoft.declarations import DECLARATIONS

__all__ = ["DECLARATIONS"]
