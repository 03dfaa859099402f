"""Ranges, and conversions between row splits and segment ids."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError
from opreg.graph import Dense, DTypeLike, TensorLike, convert_to_tensor
from opreg.ops.array_tools import as_dtype_of
from opreg.ops.ragged.assembly import nest
from opreg.ops.ragged.factories import splits_of_ids
from opreg.ops.ragged.naming import takes_name
from opreg.ops.ragged.partitions import Splits
from opreg.ops.ragged.sizes import INT64, as_indices, index_dtype, with_rank
from opreg.ops.ragged.tensor import RaggedTensor
from opreg.schema.dtypes import dtype_name

_RANGE_DTYPES = [np.dtype(name) for name in ("int32", "int64", "float32", "float64")]


@takes_name
def range(
    starts: TensorLike,
    limits: TensorLike | None = None,
    deltas: TensorLike = 1,
    dtype: DTypeLike = None,
    name: str | None = None,
    row_splits_dtype: DTypeLike = INT64,
) -> RaggedTensor:
    """Row `i` is `range(starts[i], limits[i], deltas[i])`. Scalars serve all rows; `starts` alone are limits."""
    bounds = [0, starts, deltas] if limits is None else [starts, limits, deltas]
    if dtype is None:
        # An empty list would count as floats.
        found = [convert_to_tensor(x, dtype_hint="int32").dtype for x in bounds]
        for other in set(found).difference(_RANGE_DTYPES):
            raise DTypeError(f"a range is of int32, int64, float32 or float64, got {dtype_name(other)}")
        bounds = [as_dtype_of(x, max(found, key=_RANGE_DTYPES.index)) for x in bounds]
    else:
        bounds = [convert_to_tensor(x, dtype) for x in bounds]
    row_splits, values = raw.RaggedRange(*bounds, Tsplits=index_dtype(row_splits_dtype))
    return nest([Splits(row_splits)], values)


def row_splits_to_segment_ids(splits: TensorLike, name: str | None = None, out_type: DTypeLike = None) -> Dense:
    """For each value, its row: `[0, 2, 2, 3]` gives `[0, 0, 2]`."""
    splits = as_indices(splits, "splits")
    dtype = splits.dtype if out_type is None else index_dtype(out_type, "out_type")
    return raw.RowSplitsToSegmentIds(splits, out_type=dtype, name=name)


@takes_name
def segment_ids_to_row_splits(
    segment_ids: TensorLike, num_segments: TensorLike | None = None, out_type: DTypeLike = None, name: str | None = None
) -> Dense:
    """The inverse of `row_splits_to_segment_ids`. Only `num_segments` can tell of empty last rows."""
    ids = with_rank(as_indices(segment_ids, "segment_ids"), 1, "segment_ids")
    return splits_of_ids(ids, num_segments, ids.dtype if out_type is None else index_dtype(out_type, "out_type"))
