"""Segment reductions."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shape_fns.array.gather import require_indices
from opreg.shapes import DimLike, InferenceContext, Shape


def _num_segments(c: InferenceContext) -> DimLike:
    if "num_segments" in c.op_def.input_index:
        count = c.scalar("num_segments", "num_segments")
        c.require(count >= 0, f"num_segments cannot be negative, got {count}")
        return count
    ids = c.hint("segment_ids")
    if ids is not None and ids.dtype != object:
        return max(int(ids[-1]) + 1, 0) if ids.size else 0
    return 0 if c.input("segment_ids")[0] == 0 else c.new_dim("segments")


def unsorted_segment_shape(c: InferenceContext) -> Shape:
    data: Shape = c.input("data")
    ids, count = c.input("segment_ids"), _num_segments(c)
    if ids.rank is None:
        return Shape(None)
    c.merge(c.with_rank_at_least(data, ids.rank)[: ids.rank], ids, "the leading dims of data and segment_ids")
    return Shape([count]) + data[len(ids) :]


def sorted_segment_shape(c: InferenceContext) -> Shape:
    data = c.with_rank_at_least(c.input("data"), 1)
    c.merge(data[:1], c.with_rank(c.input("segment_ids"), 1), "the rows of data and of segment_ids")
    return [_num_segments(c)] + data[1:]


def sparse_segment_shape(c: InferenceContext) -> Shape:
    data = c.with_rank_at_least(c.input("data"), 1)
    c.merge(c.with_rank(c.input("indices"), 1), c.with_rank(c.input("segment_ids"), 1), "indices and segment_ids")
    require_indices(c, "indices", [data[0]])
    return [_num_segments(c)] + data[1:]


for _kind in ("Sum", "Prod", "Max", "Min"):
    shape_fn(f"UnsortedSegment{_kind}")(unsorted_segment_shape)
for _kind in ("Sum", "Prod", "Max", "Min", "Mean"):
    shape_fn(f"Segment{_kind}")(sorted_segment_shape)
for _kind in ("Sum", "Mean", "SqrtN"):
    shape_fn(f"SparseSegment{_kind}")(sparse_segment_shape)
    shape_fn(f"SparseSegment{_kind}WithNumSegments")(sparse_segment_shape)
