"""Scatters: `updates` has the shape that GatherNd would give."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shape_fns.array.gather import gathered_nd
from opreg.shapes import InferenceContext, Shape


def _scattered(c: InferenceContext, target: Shape) -> Shape:
    updates, slices = c.input("updates"), gathered_nd(c, target)
    c.merge(updates, slices, "updates and the slices that indices picks")
    depth, batch = c.input("indices")[-1], c.input("indices")[:-1]
    if batch.rank is not None:
        c.merge(
            c.with_rank_at_least(updates, batch.rank)[: batch.rank], batch, "the leading dims of updates and indices"
        )
    if slices.rank is None and None not in (updates.rank, batch.rank, target.rank):
        implied = len(target) + len(batch) - len(updates)
        c.require(implied >= 0, f"updates {updates} has more axes than indices can pick from {target}")
        c.merge(depth, implied, "the length of the tuples and what the ranks imply")
        c.merge(updates, batch + target[implied:], "updates and the slices that indices picks")
    return target


@shape_fn("ScatterNd")
def scatter_nd_shape(c: InferenceContext) -> Shape:
    return _scattered(c, c.as_shape("shape"))


@shape_fn("TensorScatterAdd")
@shape_fn("TensorScatterSub")
@shape_fn("TensorScatterUpdate", moves=["tensor", "updates"])
def tensor_scatter_shape(c: InferenceContext) -> Shape:
    return _scattered(c, c.input("tensor"))
