"""Indices that may count from the end, as in NumPy and ONNX."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import as_int64
from opreg.registry import declare_op, not_differentiable
from opreg.transforms import decomposition

declare_op(
    "WrapIndices",
    ["indices: T", "sizes: int64  # A scalar, or one size for each position along the last axis of `indices`."],
    ["output: int64"],
    ["T: {int32, int64}"],
    doc="Adds its size to each negative index. An index outside `[-size, size)` is an error.",
)
not_differentiable("WrapIndices")


@decomposition("WrapIndices")
def wrap_indices(op: Node) -> Tensor:
    indices, sizes = as_int64(op.inputs[0]), op.inputs[1]
    indices = raw.Guard(indices, (indices >= -sizes) & (indices < sizes), message="an index is outside its axis")
    return raw.SelectV2(indices < 0, indices + sizes, indices)
