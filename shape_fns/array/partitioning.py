"""Dealing slices out to several tensors, and merging them again."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shapes import InferenceContext, Shape


def _slice_shape(c: InferenceContext, data: Shape, labels: Shape, what: str) -> Shape:
    """What follows the dims of `labels` in `data`."""
    if labels.rank is None:
        return labels
    c.merge(c.with_rank_at_least(data, labels.rank)[: labels.rank], labels, f"the leading dims of data and {what}")
    return data[labels.rank :]


@shape_fn("DynamicPartition")
def dynamic_partition_shape(c: InferenceContext) -> list[Shape]:
    labels, count = c.input("partitions"), c.attr("num_partitions")
    inner = _slice_shape(c, c.input("data"), labels, "partitions")
    total = None if labels.rank is None else labels.num_elements()
    if count == 1:
        return [[total] + inner]
    return [[c.new_dim("partition_n", max=total)] + inner for _ in range(count)]


@shape_fn("DynamicStitch")
def dynamic_stitch_shape(c: InferenceContext) -> Shape:
    inner = Shape(None)
    for data, indices in zip(c.input("data"), c.input("indices"), strict=True):
        inner = c.merge(inner, _slice_shape(c, data, indices, "indices"), "the shapes of the slices")
    known = c.hint("indices")
    if all(rows is not None and not rows.dtype.hasobject for rows in known):
        return [max(int(rows.max(initial=-1)) for rows in known) + 1] + inner
    return [c.new_dim("stitch_n")] + inner
