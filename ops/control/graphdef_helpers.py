"""Ops that TensorFlow's own gradients and ragged tensors leave in a graph."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.types import Gradients
from opreg.registry import declare_op, gradient, not_differentiable

declare_op(
    "ListDiff",
    ["x: T", "y: T"],
    ["out: T", "idx: out_idx  # Such that `x[idx]` is `out`."],
    ["T: type", "out_idx: {int32, int64} = DT_INT32"],
    doc="The elements of the vector `x` that are not in the vector `y`, in their order.",
)
declare_op(
    "ConcatOffset",
    ["concat_dim: int32", "shape: N * shape_type"],
    ["offset: N * shape_type"],
    ["N: int >= 2", "shape_type: {int32, int64} = DT_INT32"],
    doc="Where each tensor of these shapes starts, once they are joined along `concat_dim`.",
)
declare_op(
    "DenseBincount",
    ["input: Tidx  # A vector or a matrix.", "size: Tidx", "weights: T  # Like `input`, or empty for ones."],
    ["output: T"],
    ["Tidx: {int32, int64}", "T: {int32, int64, float, double}", "binary_output: bool = false"],
    doc="Per row, the sum of the weights in each bin, or whether it occurs. Bins from `size` on are dropped.",
)
not_differentiable("ConcatOffset", "DenseBincount")


@gradient("ListDiff")
def list_diff_grad(op: Node, grad: Tensor, _: Tensor) -> Gradients:
    return raw.UnsortedSegmentSum(grad, op.outputs[1], raw.Size(op.inputs[0], out_type="int64")), None
