"""The short form of declaring an op: one annotated NumPy function."""

from opreg.custom.decorator import CustomOp, custom_op

__all__ = ["CustomOp", "custom_op"]
