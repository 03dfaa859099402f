"""Segment reductions. Slices are folded in order, so the result does not depend on how they are grouped."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from opreg.errors import InvalidArgumentError
from opreg.kernels.common import check_in_range, reference
from opreg.schema.arrays import Array

_UFUNCS = {"Prod": np.multiply, "Max": np.maximum, "Min": np.minimum}


def _finite_end(dtype: np.dtype[Any], kind: str) -> float:
    limits = np.iinfo(dtype) if dtype.kind in "iu" else np.finfo(dtype)
    return limits.min if kind == "Max" else limits.max


def _fold(kind: str, data: Array, ids: Array, count: int, empty_extremum: float) -> Array:
    """`ids` is a vector with an entry in `[0, count)` per row of `data`."""
    is_extremum, is_integer = kind in ("Max", "Min"), data.dtype.kind in "iu"
    start: float = int(kind == "Prod")
    if is_extremum:
        start = _finite_end(data.dtype, kind) if is_integer else -np.inf if kind == "Max" else np.inf
    # Half floats would stop growing at 2048, and the sum behind a narrow integer's mean would wrap.
    is_wide = data.dtype == np.float16 or (kind == "Mean" and is_integer and data.dtype.itemsize < 8)
    dtype = np.dtype(np.int64 if is_integer else np.float32) if is_wide else data.dtype
    output = np.full((count, *data.shape[1:]), start, dtype)
    _UFUNCS.get(kind, np.add).at(output, ids, data.astype(dtype, copy=False))
    if kind not in ("Sum", "Prod"):
        sizes = np.bincount(ids, minlength=count)
        divisor = np.maximum(sizes, 1).astype(dtype).reshape(count, *[1] * (data.ndim - 1))
        if is_extremum:
            output[sizes == 0] = empty_extremum
        elif is_integer:
            output = (output - np.fmod(output, divisor)) // divisor  # Towards zero.
        else:
            output /= divisor
    return output.astype(data.dtype, copy=False)


def _unsorted(kind: str) -> Callable[..., Array]:
    def unsorted_segment_reduce(data: Array, segment_ids: Array, num_segments: Array) -> Array:
        if (segment_ids >= int(num_segments)).any():
            check_in_range("segment_ids", np.asarray(np.maximum(segment_ids, 0)), int(num_segments))
        ids, rows = segment_ids.ravel(), data.reshape(segment_ids.size, *data.shape[segment_ids.ndim :])
        if not (is_kept := ids >= 0).all():
            ids, rows = ids[is_kept], rows[is_kept]
        return _fold(kind, rows, ids, int(num_segments), kind in ("Max", "Min") and _finite_end(data.dtype, kind))

    return unsorted_segment_reduce


def _count_sorted(segment_ids: Array, num_segments: Array | None) -> int:
    for i in np.flatnonzero(segment_ids[1:] < segment_ids[:-1])[:1]:
        raise InvalidArgumentError(f"segment_ids[{i + 1}] = {segment_ids[i + 1]} is below the id before it")
    count = max(int(segment_ids.max(initial=-1)) + 1, 0) if num_segments is None else int(num_segments)
    check_in_range("segment_ids", segment_ids, count)
    return count


def _sorted(kind: str) -> Callable[..., Array]:
    def segment_reduce(data: Array, segment_ids: Array) -> Array:
        return _fold(kind, data, segment_ids, _count_sorted(segment_ids, None), 0)

    return segment_reduce


def _sparse(kind: str) -> Callable[..., Array]:
    def sparse_segment_reduce(
        data: Array, indices: Array, segment_ids: Array, num_segments: Array | None = None
    ) -> Array:
        count = _count_sorted(segment_ids, num_segments)
        check_in_range("indices", indices, len(data))
        return _fold(kind, data[indices], segment_ids, count, 0)

    return sparse_segment_reduce


for _kind in ("Sum", "Prod", "Max", "Min"):
    reference(f"UnsortedSegment{_kind}")(_unsorted(_kind))
for _kind in ("Sum", "Prod", "Max", "Min", "Mean"):
    reference(f"Segment{_kind}")(_sorted(_kind))
for _kind in ("Sum", "Mean"):
    reference(f"SparseSegment{_kind}")(_sparse(_kind))
    reference(f"SparseSegment{_kind}WithNumSegments")(_sparse(_kind))
