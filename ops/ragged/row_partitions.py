"""Ops that check row partitions, and convert between their encodings: splits, lengths and row ids."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.types import Gradients
from opreg.registry import declare_op, gradient, not_differentiable, rewrite
from opreg.shapes import is_provably_equal

_OUT_TYPE = "out_type: {int32, int64} = DT_INT64"

SPLITS_ATTR = "Tsplits: {int32, int64} = DT_INT64"
ROW_SPLITS_INPUT = "row_splits: Tsplits  # Starts at 0, never decreases, and ends at the number of values."

declare_op(
    "CheckRowSplits",
    ["row_splits: Tsplits", "nvals: int64  # The number of values that are split into rows."],
    ["output: Tsplits"],
    [SPLITS_ATTR],
    doc="`row_splits`, which must start at 0, never decrease, and end at `nvals`.",
)
declare_op(
    "CheckSamePartition",
    ["row_splits: Tsplits", "other: Tsplits"],
    ["output: Tsplits"],
    [SPLITS_ATTR],
    doc="`row_splits`, which must equal `other`.",
)
declare_op(
    "CheckCount",
    ["input: T", "count: int64"],
    ["output: T"],
    ["T: type"],
    doc="""`input`, which must have `count` entries along its first axis.

    It ties sizes that come from row splits to each other. Unlike `CheckShape`, it asks nothing of the inputs' shapes.
    """,
)
declare_op(
    "RowSplitsToLengths",
    ["row_splits: Tsplits  # Starts at 0 and never decreases."],
    ["row_lengths: Tsplits"],
    [SPLITS_ATTR],
    doc="The length of each row.",
)
declare_op(
    "RowLengthsToSplits",
    ["row_lengths: T"],
    ["row_splits: out_type"],
    ["T: {int32, int64}", _OUT_TYPE],
    doc="0, then the running total of `row_lengths`. A negative length, or a total that overflows, is an error.",
)
declare_op(
    "RowSplitsToSegmentIds",
    ["row_splits: Tsplits  # Starts at 0 and never decreases."],
    ["segment_ids: out_type"],
    [SPLITS_ATTR, _OUT_TYPE],
    doc="For each value, the row that holds it.",
)
declare_op(
    "SegmentIdsToRowSplits",
    ["segment_ids: T  # Sorted, and in [0, nrows).", "nrows: int64"],
    ["row_splits: out_type"],
    ["T: {int32, int64}", _OUT_TYPE],
    doc="The splits of `nrows` rows, given the row of each value.",
)
declare_op(
    "RaggedPositions",
    ["row_splits: Tsplits", "rows: int64  # Broadcasts to the shape of `indices`.", "indices: Tindices"],
    ["positions: int64"],
    [SPLITS_ATTR, "Tindices: {int32, int64}"],
    doc="`row_splits[rows] + indices`: where items lie among the values. An index outside its own row is an error.",
)
not_differentiable(
    "CheckRowSplits",
    "CheckSamePartition",
    "RowSplitsToLengths",
    "RowLengthsToSplits",
    "RowSplitsToSegmentIds",
    "SegmentIdsToRowSplits",
    "RaggedPositions",
)


@gradient("CheckCount")
def check_count_grad(op: Node, grad: Tensor) -> Gradients:
    return raw.CheckCount(grad, raw.Shape(op.inputs[0], out_type="int64")[0]), None


@rewrite("CheckCount")
def skip_proven_count(op: Node) -> Tensor | None:
    x, count = op.inputs
    is_known = x.ndim and count.ndim == 0 and count.spec.value is not None
    return x if is_known and is_provably_equal(x.shape[0], count.spec.value.item()) else None


@rewrite("CheckSamePartition")
def skip_comparison_with_itself(op: Node) -> Tensor | None:
    row_splits, other = op.inputs
    return row_splits if row_splits is other and row_splits.ndim == 1 and not op.requirements else None
