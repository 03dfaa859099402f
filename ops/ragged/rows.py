"""Ops on the flat values and row splits of ragged tensors: ranges, padding and reductions."""

from __future__ import annotations

from typing import Any

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import IndexedSlices, Node, Tensor
from opreg.ops.ragged.row_partitions import ROW_SPLITS_INPUT, SPLITS_ATTR
from opreg.ops.types import Gradients
from opreg.registry import declare_op, gradient, not_differentiable, rewrite
from opreg.shapes import is_provably_equal
from opreg.transforms import gradients

_REDUCTION = "reduction: {'sum', 'prod', 'min', 'max', 'mean'}"

declare_op(
    "RaggedRange",
    ["starts: T", "limits: T", "deltas: T"],
    ["rt_nested_splits: Tsplits", "rt_dense_values: T"],
    ["T: {bfloat16, float, double, int32, int64} = DT_INT32", SPLITS_ATTR],
    doc="Row i is `range(starts[i], limits[i], deltas[i])`. The inputs are vectors of one length, or scalars.",
)
declare_op(
    "RaggedTensorToTensor",
    [
        "shape: Tshape  # The result's sizes, with -1 for the smallest that cuts nothing. A scalar -1 says so of all.",
        "values: T",
        "default_value: T  # Broadcasts to the shape of one value.",
        "row_partition_tensors: num_row_partition_tensors * Tindex  # Outermost first.",
    ],
    ["result: T"],
    [
        "T: type",
        "Tindex: {int64, int32}",
        "Tshape: {int64, int32}",
        "num_row_partition_tensors: int >= 1",
        "row_partition_types: list(string)  # ROW_SPLITS or VALUE_ROWIDS each; FIRST_DIM_SIZE precedes outer row ids.",
    ],
    doc="A ragged tensor, cut to `shape` or padded to it with `default_value`. Inner axes keep their sizes.",
)
declare_op(
    "TensorToRagged",
    ["padded: T  # Of shape [nrows, width, ...].", "row_splits: Tsplits"],
    ["values: T"],
    ["T: type", SPLITS_ATTR],
    doc="The flat values of the rows `padded[i, :row_splits[i + 1] - row_splits[i]]`. A longer row is an error.",
)
declare_op(
    "RaggedTensorToSparse",
    ["rt_nested_splits: RAGGED_RANK * Tsplits", "rt_dense_values: T"],
    ["sparse_indices: int64", "sparse_values: T", "sparse_dense_shape: int64"],
    ["RAGGED_RANK: int >= 1", "T: type", SPLITS_ATTR],
    doc="The coordinates and the value of each element of a ragged tensor, in order, and its bounding shape.",
)
declare_op(
    "RaggedReduce",
    ["values: T", ROW_SPLITS_INPUT],
    ["output: T"],
    ["T: numbertype", SPLITS_ATTR, _REDUCTION],
    doc="""Reduces each row `values[row_splits[i]:row_splits[i + 1]]` along its first axis.

    An empty row has the sum 0, the product 1, the dtype's largest and lowest numbers as its min and max, and the mean
    NaN. NaN wins a min or max. Integers have no mean.""",
)
declare_op(
    "GatherReduce",
    ["params: T", "indices: Tindices  # A vector.", ROW_SPLITS_INPUT],
    ["output: T"],
    ["T: numbertype", "Tindices: {int32, int64}", SPLITS_ATTR, _REDUCTION],
    doc="`RaggedReduce(params[indices], row_splits)`: an embedding bag.",
)
declare_op(
    "RaggedCumsum",
    ["values: T", ROW_SPLITS_INPUT],
    ["output: T"],
    ["T: numbertype", SPLITS_ATTR, "exclusive: bool = false", "reverse: bool = false"],
    doc="`Cumsum` along the first axis of `values`, starting afresh in each row.",
)
not_differentiable("RaggedRange")


def _shape(x: Tensor) -> Tensor:
    return raw.Shape(x, out_type="int64")


@gradient("RaggedTensorToTensor")
def ragged_tensor_to_tensor_grad(op: Node, grad: Tensor) -> Gradients:
    """Converting numbered values tells where each output came from, whatever was cut or padded."""
    _, values, default, partitions = op.inputs
    kinds = op.attr("row_partition_types")
    outer_rank = 1 + sum(kind != "FIRST_DIM_SIZE" for kind in kinds)
    nvals = _shape(values)[0]
    sources = raw.RaggedTensorToTensor(
        _shape(grad)[:outer_rank], raw.Range(0, nvals, 1), np.int64(-1), partitions, row_partition_types=kinds
    )
    d_values = raw.CheckShape(raw.UnsortedSegmentSum(grad, sources, nvals), _shape(values))
    padding = raw.UnsortedSegmentSum(grad, raw.SelectV2(sources < 0, 0, -1), 1)
    return None, d_values, raw.SumToShape(padding, _shape(default)), None


@gradient("TensorToRagged")
def tensor_to_ragged_grad(op: Node, grad: Tensor) -> Gradients:
    padded, row_splits = op.inputs
    zero, kinds = np.zeros((), grad.dtype), ["ROW_SPLITS"]
    return raw.RaggedTensorToTensor(_shape(padded), grad, zero, [row_splits], row_partition_types=kinds), None


@gradient("RaggedTensorToSparse")
def ragged_tensor_to_sparse_grad(op: Node, _indices: Tensor, grad: Tensor, _dense_shape: Tensor) -> Gradients:
    return None, raw.Reshape(grad, _shape(op.inputs[1]))


def _spread(reduction: str, values: Tensor, row_splits: Tensor, grad: Tensor) -> Tensor:
    """The gradient of `RaggedReduce` by its values."""
    rows = raw.RowSplitsToSegmentIds(row_splits)
    # Asking a gather for its shape would make a plan run it, although the reduction is fused with it.
    gathered = _gathered_rows(values)
    rows = raw.CheckCount(rows, _shape(values if gathered is None else gathered[1])[0])
    if reduction in ("prod", "min", "max"):
        # The segment ops already know what to do about zeros and ties.
        reduced = getattr(raw, f"UnsortedSegment{reduction.title()}")(values, rows, _shape(row_splits)[0] - 1)
        d_values: Tensor = gradients([reduced], [values], [grad])[0]
        return d_values
    if reduction == "mean":
        counts = raw.Maximum(raw.RowSplitsToLengths(row_splits), 1)
        column = raw.ConcatV2([_shape(counts), raw.OnesLike(_shape(grad)[1:])], 0)
        # A half cannot hold a large count, but can hold its inverse.
        grad = grad * raw.Reshape(raw.Cast(1 / counts, DstT=grad.dtype), column)
    return raw.GatherV2(grad, rows, 0)


@gradient("RaggedReduce")
def ragged_reduce_grad(op: Node, grad: Tensor) -> Gradients:
    values, row_splits = op.inputs
    return _spread(op.attr("reduction"), values, row_splits, grad), None


@gradient("GatherReduce")
def gather_reduce_grad(op: Node, grad: Tensor) -> Gradients:
    params, indices, row_splits = op.inputs
    d_rows = _spread(op.attr("reduction"), raw.GatherV2(params, indices, 0), row_splits, grad)
    return IndexedSlices(d_rows, indices, _shape(params)), None, None


@gradient("RaggedCumsum")
def ragged_cumsum_grad(op: Node, grad: Tensor) -> Gradients:
    exclusive, reverse = op.attr("exclusive"), op.attr("reverse")
    return raw.RaggedCumsum(grad, op.inputs[1], exclusive=exclusive, reverse=not reverse), None


def _gathered_rows(x: Tensor) -> tuple[Any, Any] | None:
    """`(params, indices)` if `x` is `params[indices]`, for a vector of indices, and nothing else reads it."""
    gather = x.op
    if x.use_count > 1:
        return None
    if gather.type == "GatherV2":
        axis = gather.inputs[2].spec
        if not axis.is_constant or axis.value != 0 or gather.attr("batch_dims") != 0:
            return None
    elif gather.type != "Gather":
        return None
    params, indices = gather.inputs[:2]
    return (params, indices) if indices.ndim == 1 and indices.dtype in (np.int32, np.int64) else None


@rewrite("RaggedReduce")
def fuse_gather_and_reduce(op: Node) -> Tensor | None:
    """RaggedReduce(params[indices], splits) -> GatherReduce(params, indices, splits)."""
    gathered = _gathered_rows(op.inputs[0])
    return gathered and raw.GatherReduce(*gathered, op.inputs[1], reduction=op.attr("reduction"))


@rewrite("SegmentSum")
@rewrite("SegmentMean")
def fuse_gather_and_segments(op: Node) -> Tensor | None:
    """SegmentSum(params[indices], ids) -> SparseSegmentSum(params, indices, ids), and so for the mean."""
    data, ids = op.inputs
    gathered = _gathered_rows(data) if data.dtype in (np.float32, np.float64) else None
    return gathered and getattr(raw, f"Sparse{op.type}")(*gathered, ids)


@rewrite("UnsortedSegmentSum")
def fuse_gather_and_row_ids(op: Node) -> Tensor | None:
    """UnsortedSegmentSum(params[indices], the row ids of splits, their number of rows) -> GatherReduce."""
    data, ids, count = op.inputs
    gathered = _gathered_rows(data)
    if gathered is None or count.spec.value is None or count.ndim != 0:
        return None
    # GatherReduce makes this check itself: that there is an id for each index.
    if ids.op.type in ("CheckCount", "CheckShape") and not ids.op.control_inputs:
        sizes = ids.op.inputs[1].spec.value
        if sizes is not None and sizes.size == 1 and is_provably_equal(sizes.item(), gathered[1].shape[0]):
            ids = ids.op.inputs[0]
    if ids.op.type != "RowSplitsToSegmentIds" or ids.op.control_inputs:
        return None
    (row_splits,) = ids.op.inputs
    if not is_provably_equal(count.spec.value.item() + 1, row_splits.shape[0]):
        return None
    return raw.GatherReduce(*gathered, row_splits, reduction="sum")
