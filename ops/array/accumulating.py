"""Sums of gradients that touch only what each part covers.

A loop over `x[t]` gives `x` one gradient per step, which is zero outside a slice. Adding those up whole would take
quadratic time, so plans add each slice to the running sum in place.
"""

from __future__ import annotations

import math

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.array.slicing import MASK_ATTRS, masks_of
from opreg.ops.array_tools import sizes_of
from opreg.passes import PlanGraph
from opreg.registry import declare_op, rewrite
from opreg.schema.dtypes import VARIANT
from opreg.transforms import decomposition

_SCATTER_SPEEDUP = 16  # Per element, the native ScatterNd is about this much quicker than NumPy's adding in place.

declare_op(
    "TensorStridedSliceAdd",
    ["input: T", "begin: Index", "end: Index", "strides: Index", "value: T  # Of the shape of the slice."],
    ["output: T"],
    ["T: numbertype", "Index: {int32, int64}", *MASK_ATTRS],
    doc="A copy of `input`, with `value` added where `StridedSlice` would read.",
)
declare_op(
    "TensorGatherAdd",
    ["input: T", "indices: Tindices", "axis: Taxis", "value: T  # Of the shape of GatherV2's output."],
    ["output: T"],
    ["batch_dims: int = 0", "T: numbertype", "Tindices: {int16, int32, int64}", "Taxis: {int32, int64}"],
    doc="A copy of `input`, with each slice of `value` added where GatherV2 would read it. Repeats add up.",
)


@decomposition("TensorStridedSliceAdd")
def strided_slice_add(op: Node) -> Tensor:
    x, begin, end, strides, value = op.flat_inputs
    sizes = raw.Shape(x, out_type=op.attr("Index"))
    return raw.AddV2(x, raw.StridedSliceGrad(sizes, begin, end, strides, value, **masks_of(op)))


@decomposition("TensorGatherAdd")
def gather_add(op: Node) -> Tensor:
    x, indices, axis, value = op.flat_inputs
    return raw.AddV2(x, raw.GatherV2Gradient(sizes_of(x), indices, axis, value, batch_dims=op.attr("batch_dims")))


def _estimated_size(x: Tensor) -> int | None:
    """The number of elements at the sizes that the plan is made for, if those tell it."""
    return x.graph.estimate(math.prod(x.shape)) if isinstance(x.graph, PlanGraph) and x.ndim is not None else None


def _is_large(value: Tensor, total: Tensor) -> bool:
    """Whether adding it to zeros first, which is fused and threaded, is quicker than adding it in place."""
    if not isinstance(total.graph, PlanGraph) or value.ndim is None or total.ndim is None:
        return False
    part, whole = _estimated_size(value), _estimated_size(total)
    return part is None or whole is None or part > max(whole // 32, 4096)


def _is_small_part(updates: Tensor, total: Tensor) -> bool:
    part, whole = _estimated_size(updates), _estimated_size(total)
    return part is not None and whole is not None and part * _SCATTER_SPEEDUP <= whole


def _add_in_place(total: Tensor, part: Node) -> Tensor | None:
    """`total` plus the output of `part`, if that is zero outside what some op reads."""
    if part.type == "StridedSliceGrad":
        return raw.TensorStridedSliceAdd(total, *part.flat_inputs[1:], **masks_of(part))
    if part.type == "GatherV2Gradient" and not _is_large(part.flat_inputs[-1], total):
        return raw.TensorGatherAdd(total, *part.flat_inputs[1:], batch_dims=part.attr("batch_dims"))
    if part.type == "BatchGatherGradient" and not _is_large(part.flat_inputs[-1], total):
        _, indices, value = part.flat_inputs
        return raw.TensorGatherAdd(total, indices, 1, value)
    if part.type == "ScatterNd" and _is_small_part(part.inputs[1], total):
        return raw.TensorScatterAdd(total, *part.inputs[:2])
    return None


@rewrite("AddN")
def add_pair_in_place(op: Node) -> Tensor | None:
    """Even AddV2 is better than AddN, since a plan can let it overwrite an input."""
    if len(op.flat_inputs) != 2:
        return None
    first, second = op.flat_inputs
    if first.dtype is None or first.dtype == VARIANT or not first.shape.is_provably_equal(second.shape):
        return None
    for total, part in ((first, second), (second, first)):
        if total is not part and part.use_count == 1 and (found := _add_in_place(total, part.op)) is not None:
            return found
    return raw.AddV2(first, second)
