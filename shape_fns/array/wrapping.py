"""Indices that may count from the end."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shapes import InferenceContext, Shape


@shape_fn("WrapIndices")
def wrap_indices_shape(c: InferenceContext) -> Shape:
    indices: Shape = c.input("indices")
    sizes = c.with_rank_at_most(c.input("sizes"), 1)
    if sizes.rank == 1:
        c.merge(c.with_rank_at_least(indices, 1)[-1], sizes[0], "the length of the tuples and the number of sizes")
    return indices
