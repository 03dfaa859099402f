"""Segment reductions."""

from __future__ import annotations

from typing import Any

from opreg.kernels.native import _native
from opreg.kernels.native.common import REDUCIBLE, defer, native, reduce_rows
from opreg.schema.arrays import Array


def _reduce_sorted(reduction: str, data: Array, indices: Array | None, ids: Array, count: Array | None) -> Array | None:
    splits = _native.ids_to_splits(ids, count)
    return None if splits is None else reduce_rows(data, indices, splits, reduction, empty_is_zero=reduction != "prod")


def _register_unsorted(op: str, reduction: str) -> None:
    @native(op, types={"T": REDUCIBLE[reduction]})
    def unsorted_segment_reduce(data: Array, segment_ids: Array, num_segments: Array) -> Any:
        out = _native.scatter_reduce(data, segment_ids, num_segments, reduction)
        return defer(op, data, segment_ids, num_segments) if out is None else out


def _register_sorted(op: str, reduction: str) -> None:
    @native(op, types={"T": REDUCIBLE[reduction]})
    def segment_reduce(data: Array, segment_ids: Array) -> Any:
        out = _reduce_sorted(reduction, data, None, segment_ids, None)
        return defer(op, data, segment_ids) if out is None else out


def _register_sparse(op: str, reduction: str) -> None:
    @native(op, types={"T": REDUCIBLE[reduction]})
    def sparse_segment_reduce(
        data: Array, indices: Array, segment_ids: Array, num_segments: Array | None = None
    ) -> Any:
        out = _reduce_sorted(reduction, data, indices, segment_ids, num_segments)
        return defer(op, data, indices, segment_ids, num_segments) if out is None else out


for _kind in ("Sum", "Prod", "Max", "Min"):
    _register_unsorted(f"UnsortedSegment{_kind}", _kind.lower())
for _kind in ("Sum", "Prod", "Max", "Min", "Mean"):
    _register_sorted(f"Segment{_kind}", _kind.lower())
for _kind in ("Sum", "Mean"):
    _register_sparse(f"SparseSegment{_kind}", _kind.lower())
    _register_sparse(f"SparseSegment{_kind}WithNumSegments", _kind.lower())
