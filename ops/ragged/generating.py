"""Ranges, and conversions between row splits and segment ids."""

from __future__ import annotations

from typing import Any

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError
from opreg.graph import convert_to_tensor
from opreg.ops.array_tools import as_dtype_of
from opreg.ops.ragged.factories import splits_of_ids
from opreg.ops.ragged.levels import nest
from opreg.ops.ragged.naming import takes_name
from opreg.ops.ragged.sizes import INT64, as_indices, index_dtype, with_rank
from opreg.schema.dtypes import dtype_name

_RANGE_DTYPES = [np.dtype(name) for name in ("int32", "int64", "float32", "float64")]


@takes_name
def range(
    starts: Any,
    limits: Any = None,
    deltas: Any = 1,
    dtype: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = INT64,
) -> Any:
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
    return nest([row_splits], values)


def row_splits_to_segment_ids(splits: Any, name: str | None = None, out_type: Any = None) -> Any:
    """For each value, its row: `[0, 2, 2, 3]` gives `[0, 0, 2]`."""
    splits = as_indices(splits, "splits")
    dtype = splits.dtype if out_type is None else index_dtype(out_type, "out_type")
    return raw.RowSplitsToSegmentIds(splits, out_type=dtype, name=name)


@takes_name
def segment_ids_to_row_splits(
    segment_ids: Any, num_segments: Any = None, out_type: Any = None, name: str | None = None
) -> Any:
    """The inverse of `row_splits_to_segment_ids`. Only `num_segments` can tell of empty last rows."""
    ids = with_rank(as_indices(segment_ids, "segment_ids"), 1, "segment_ids")
    return splits_of_ids(ids, num_segments, ids.dtype if out_type is None else index_dtype(out_type, "out_type"))
