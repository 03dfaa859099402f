"""Segment reductions and counts, as scatters."""

from __future__ import annotations

import math

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import as_int64
from opreg.ops.export.calling import converted, form
from opreg.ops.export.common import (
    Int,
    arange,
    as_rows,
    branch,
    count,
    cut,
    expand_dims,
    filled,
    flat,
    is_float,
    product,
    rank,
    reshaped,
    scatter,
    shape,
    take,
    vector,
    where,
    with_trailing_axes,
)
from opreg.ops.onnx.common import INT64, dtype_of, is_integer, widened
from opreg.schema.dtypes import DType

_REDUCTIONS = {"sum": "add", "mean": "add", "prod": "mul", "max": "max", "min": "min"}


def finite_end(dtype: DType, kind: str) -> float:
    """What a maximum or a minimum gives of no elements."""
    limits = np.iinfo(dtype) if dtype.kind in "iu" else np.finfo(dtype)
    return limits.min if kind == "max" else limits.max


def fold(kind: str, data: Tensor, ids: Tensor, segments: Int, if_empty: float | None = None) -> Tensor:
    """Reduces the rows of `data` that have one id. `if_empty` is for a mean, a maximum or a minimum of no rows."""
    dtype, is_extremum = dtype_of(data), kind in ("max", "min")
    data = as_int64(data) if kind == "mean" and is_integer(data) and dtype.itemsize < INT64.itemsize else widened(data)
    start: float = int(kind == "prod")
    if is_extremum:
        start = finite_end(dtype, kind) if is_integer(data) else -math.inf if kind == "max" else math.inf
    result = scatter(filled(np.array(start, data.dtype), segments, shape(data, 1)), ids, data, _REDUCTIONS[kind])
    if is_extremum and is_float(data):
        result = result + fold("sum", where(raw.IsNan(data), data, 0), ids, segments)
    if if_empty is not None:
        sizes = with_trailing_axes(scatter(filled(0, segments), ids, filled(1, shape(ids))), data)
        if kind == "mean":
            result = raw.Div(result, converted(raw.Maximum(sizes, 1), dtype_of(result)))
        result = where(sizes > 0, result, np.array(if_empty, result.dtype))
    return converted(result, dtype)


def _kind(op: Node) -> str:
    return op.type.partition("Segment")[2].removesuffix("WithNumSegments").lower()


@form("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin")
def unsorted_segment_reduce(op: Node) -> Tensor:
    data, ids, segments = op.inputs
    kind, rows, ids = _kind(op), as_rows(data, rank(ids)), flat(as_int64(ids))
    if_empty = finite_end(data.dtype, kind) if kind in ("max", "min") else None
    # A row in front takes what has a negative id.
    return cut(fold(kind, rows, raw.Maximum(ids, -1) + 1, as_int64(segments) + 1, if_empty), 1)


def _sorted_fold(op: Node, data: Tensor, ids: Tensor, segments: Tensor | None = None) -> Tensor:
    last = take(vector(-1, ids), -1)
    if_empty = None if _kind(op) in ("sum", "prod") else 0
    return fold(_kind(op), data, ids, last + 1 if segments is None else as_int64(segments), if_empty)


@form("SegmentSum SegmentProd SegmentMax SegmentMin SegmentMean")
def segment_reduce(op: Node) -> Tensor:
    return _sorted_fold(op, *op.inputs)


@form("SparseSegmentSum SparseSegmentMean SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments")
def sparse_segment_reduce(op: Node) -> Tensor:
    data, indices, *ids_and_count = op.inputs
    return _sorted_fold(op, take(data, indices), *ids_and_count)


@form("RowBincount")
def row_bincount(op: Node) -> Tensor:
    bins, width, weights = as_int64(op.inputs[0]), as_int64(op.inputs[1]), op.inputs[2]
    leading = shape(bins, 0, -1)
    # One more column takes what is dropped.
    starts = reshaped(arange(product(leading)) * (width + 1), leading, 1)
    totals = fold("sum", flat(weights), flat(starts + raw.Minimum(bins, width)), product(leading) * (width + 1))
    return cut(reshaped(totals, leading, width + 1), 0, -1, axis=-1)


@form("DenseBincount")
def dense_bincount(op: Node) -> Tensor:
    bins, width, weights = op.inputs[0], as_int64(op.inputs[1]), op.inputs[2]
    bins = as_int64(bins if rank(bins) else expand_dims(bins, 0))

    def ones() -> Tensor:
        return filled(np.ones((), weights.dtype), shape(bins))

    if op.attr("binary_output"):
        return converted(raw.RowBincount(bins, width, filled(1, shape(bins))) > 0, weights.dtype)
    return raw.RowBincount(bins, width, branch(count(weights) > 0, lambda: reshaped(weights, shape(bins)), ones))
