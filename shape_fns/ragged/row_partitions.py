"""Checks and conversions of row partitions."""

from __future__ import annotations

import numpy as np

from opreg.registry import shape_fn
from opreg.shapes import DimLike, InferenceContext, Shape, equal, prove
from opreg.shapes.shape import simplest


def count_rows(c: InferenceContext, row_splits: Shape) -> DimLike:
    """One less than the length of `row_splits`, which must be a vector that is not empty."""
    size = c.with_rank(row_splits, 1)[0]
    c.require(size >= 1, "row splits start with a 0, so they cannot be empty")
    return size - 1


def count_values(c: InferenceContext, name: str) -> DimLike:
    """The last entry of the splits called `name`: a new symbol unless they are constant."""
    splits = c.hint(name)
    if splits is not None and splits.dtype.kind == "i" and splits.ndim == 1 and splits.size and splits[-1] >= 0:
        return int(splits[-1])
    return c.new_dim("nvals")


@shape_fn("CheckRowSplits")
def check_row_splits_shape(c: InferenceContext) -> Shape:
    c.with_rank(c.input("nvals"), 0)
    return Shape([count_rows(c, c.input("row_splits")) + 1])


@shape_fn("CheckSamePartition")
def check_same_partition_shape(c: InferenceContext) -> Shape:
    nrows = c.merge(count_rows(c, c.input("row_splits")), count_rows(c, c.input("other")), "the numbers of rows")
    return Shape([nrows + 1])


@shape_fn("CheckCount")
def check_count_shape(c: InferenceContext) -> Shape:
    shape: Shape = c.with_rank_at_least(c.input("input"), 1)
    c.with_rank(c.input("count"), 0)
    known = c.hint("count")
    if known is None:
        return shape
    count = known.item()
    c.require(equal(shape[0], count) is not False, f"expected {count} items, got {shape[0]}")
    return [simplest(count, shape[0]) if prove(count >= 0) else shape[0]] + shape[1:]


@shape_fn("RowSplitsToLengths")
def row_splits_to_lengths_shape(c: InferenceContext) -> Shape:
    return Shape([count_rows(c, c.input("row_splits"))])


@shape_fn("RowLengthsToSplits")
def row_lengths_to_splits_shape(c: InferenceContext) -> Shape:
    return Shape([c.with_rank(c.input("row_lengths"), 1)[0] + 1])


@shape_fn("RowSplitsToSegmentIds")
def row_splits_to_segment_ids_shape(c: InferenceContext) -> Shape:
    nrows = count_rows(c, c.input("row_splits"))
    if isinstance(nrows, int):
        c.require(nrows - 1 <= np.iinfo(c.attr("out_type")).max, f"{nrows} rows need int64 ids")
    return Shape([count_values(c, "row_splits")])


@shape_fn("SegmentIdsToRowSplits")
def segment_ids_to_row_splits_shape(c: InferenceContext) -> Shape:
    c.with_rank(c.input("segment_ids"), 1)
    nrows = c.scalar("nrows", "nrows")
    c.require(nrows >= 0, f"nrows cannot be negative, got {nrows}")
    return Shape([nrows + 1])


@shape_fn("RaggedPositions")
def ragged_positions_shape(c: InferenceContext) -> Shape:
    count_rows(c, c.input("row_splits"))
    indices: Shape = c.input("indices")
    c.merge(indices, c.broadcast(indices, c.input("rows")), "indices and its broadcast with rows")
    return indices
