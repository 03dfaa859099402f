"""RaggedGather."""

from __future__ import annotations

import math

import numpy as np

from opreg.errors import InvalidArgumentError
from opreg.kernels.common import check_in_range, reference
from opreg.schema.arrays import Array


def _bad_split(level: int, splits: Array, entry: int, problem: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"params_nested_splits[{level}][{entry}] = {splits[entry]} {problem}")


def _row_extents(level: int, splits: Array, rows: Array, size: int) -> tuple[Array, Array]:
    """The starts and lengths of `rows`, in a level of `size` items."""
    starts, limits = splits[rows].astype(np.int64), splits[rows + 1].astype(np.int64)
    outside = f"is not in [0, {size}]"
    for entry in (0, len(splits) - 1):
        if not 0 <= splits[entry] <= size:
            raise _bad_split(level, splits, entry, outside)
    for bad in np.flatnonzero((starts < 0) | (limits < starts) | (limits > size))[:1]:
        row = int(rows[bad])
        if not 0 <= starts[bad] <= size:
            raise _bad_split(level, splits, row, outside)
        raise _bad_split(level, splits, row + 1, outside if limits[bad] > size else "is below the split before it")
    return starts, limits - starts


def _check_total(total: int, dtype: np.dtype[np.integer]) -> None:
    if total > np.iinfo(dtype).max:
        raise InvalidArgumentError(f"the result has {total} items, too many for {dtype} row splits; use int64 splits")


@reference("RaggedGather")
def ragged_gather(
    params_nested_splits: list[Array], params_dense_values: Array, indices: Array
) -> tuple[list[Array], Array]:
    nested, values, dtype = params_nested_splits, params_dense_values, params_nested_splits[0].dtype
    check_in_range("indices", indices, len(nested[0]) - 1)
    output_splits = []
    for axis in range(1, indices.ndim):
        _check_total(math.prod(indices.shape[: axis + 1]), dtype)
        output_splits.append((np.arange(math.prod(indices.shape[:axis]) + 1) * indices.shape[axis]).astype(dtype))
    rows = indices.ravel().astype(np.int64)
    for level, splits in enumerate(nested):
        is_last = level == len(nested) - 1
        starts, lengths = _row_extents(level, splits, rows, len(values) if is_last else len(nested[level + 1]) - 1)
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        total = int(offsets[-1]) if offsets.min() >= 0 else sum(lengths.tolist())
        if level or indices.ndim:  # A scalar index drops the outer level.
            _check_total(total, dtype)
            output_splits.append(offsets.astype(dtype))
        if is_last and not values.size:
            return output_splits, np.empty((total, *values.shape[1:]), values.dtype)
        rows = np.repeat(starts - offsets[:-1], lengths) + np.arange(total)
    return output_splits, values[rows]
