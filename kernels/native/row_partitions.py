"""Conversions of row partitions."""

from __future__ import annotations

from typing import Any

from opreg.kernels.native import _native
from opreg.kernels.native.common import defer, native
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType


@native("RowSplitsToSegmentIds")
def row_splits_to_segment_ids(row_splits: Array, *, out_type: DType) -> Any:
    out = _native.splits_to_ids(row_splits, out_type.itemsize == 8)
    return defer("RowSplitsToSegmentIds", row_splits, out_type=out_type) if out is None else out


@native("SegmentIdsToRowSplits", types={"out_type": "int64"})
def segment_ids_to_row_splits(segment_ids: Array, nrows: Array, *, out_type: DType) -> Any:
    out = _native.ids_to_splits(segment_ids, nrows)
    return defer("SegmentIdsToRowSplits", segment_ids, nrows, out_type=out_type) if out is None else out
