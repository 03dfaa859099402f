"""Ops that pick elements by their values."""

from __future__ import annotations

import math

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.onnx.common import (
    BOOL,
    INT64,
    Size,
    arange,
    cast,
    computes,
    decomposes,
    is_integer,
    is_proven,
    move_axis,
    reshape,
    single,
    slice_axis,
    widened,
    zero_of,
)


@computes("NonZero", keeps_half=True)
def non_zero(op: Node) -> Tensor:
    (x,) = op.inputs
    return raw.Transpose(raw.Where(x if x.dtype == BOOL else raw.NotEqual(x, zero_of(x))), [1, 0])


def _true_positions(mask: Tensor) -> Tensor:
    return raw.Squeeze(raw.Where(mask), squeeze_dims=[1])


def _with_axis(op: Node) -> tuple[Tensor, int]:
    """The input and the axis to work along. With no axis, the input is flattened."""
    x, axis = op.inputs[0], op.attr("axis")
    return (reshape(x, [x.shape.num_elements()]), 0) if axis is None else (x, axis % x.ndim)


@decomposes("Compress")
def compress(op: Node) -> Tensor:
    (x, axis), condition = _with_axis(op), op.inputs[1]
    if not is_proven(condition.shape[0] <= x.shape[axis]):  # ONNX Runtime ignores the rest.
        condition = slice_axis(condition, 0, None, x.shape[axis])
    return raw.GatherV2(x, _true_positions(condition), axis)


@computes("TopK", keeps_half=True)
def top_k(op: Node) -> tuple[Tensor, Tensor]:
    axis = op.attr("axis")
    x = move_axis(op.inputs[0], axis, -1)
    k: Size = single(op.inputs[1]) if len(op.inputs) > 1 else op.attr("k")
    if op.attrs.get("largest", 1):
        values, indices = raw.TopKV2(x, k, Tk=INT64, index_type=INT64)
    else:
        # NaN counts as the largest, so here it comes last.
        keys = raw.Invert(x) if is_integer(x) else raw.SelectV2(raw.IsNan(x), -math.inf, -x)
        _, indices = raw.TopKV2(keys, k, Tk=INT64, index_type=INT64)
        values = raw.GatherV2(x, indices, -1, batch_dims=len(x.shape) - 1)
    return move_axis(values, -1, axis), move_axis(indices, -1, axis)


@decomposes("Unique")
def unique(op: Node) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Sorting brings equal slices together, with the first occurrence of each in front."""
    x, axis = _with_axis(op)
    slices, length = move_axis(widened(x), axis, 0), x.shape[axis]
    rows = reshape(slices, [length, slices.shape[1:].num_elements()])
    order = raw.LexicalArgSort(rows)
    ordered = raw.GatherV2(rows, order, 0)
    differs = raw.Any(raw.NotEqual(ordered, raw.Roll(ordered, 1, 0)), 1)
    is_first = differs | raw.Equal(arange(0, length), 0)
    firsts = raw.GatherV2(order, _true_positions(is_first), 0)
    inverse = raw.GatherV2(raw.Cumsum(cast(is_first, INT64), 0) - 1, raw.InvertPermutation(order), 0)
    if not op.attr("sorted"):
        by_occurrence = raw.ArgSort(firsts, index_type=INT64)
        firsts = raw.GatherV2(firsts, by_occurrence, 0)
        inverse = raw.GatherV2(raw.InvertPermutation(by_occurrence), inverse, 0)
    counts = raw.UnsortedSegmentSum(raw.OnesLike(inverse), inverse, raw.Size(firsts, out_type=INT64))
    return raw.GatherV2(x, firsts, axis), firsts, inverse, counts
