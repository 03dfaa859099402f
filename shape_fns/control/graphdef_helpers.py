"""Ops that TensorFlow's own gradients and ragged tensors leave in a graph."""

from __future__ import annotations

import numpy as np

from opreg.registry import shape_fn
from opreg.shapes import InferenceContext, Shape, TensorSpec, all_of, any_of, equal


@shape_fn("ListDiff")
def list_diff_shape(c: InferenceContext) -> tuple[Shape, Shape]:
    x, _ = c.with_rank(c.input("x"), 1), c.with_rank(c.input("y"), 1)
    kept, removed = c.hint("x"), c.hint("y")
    if all(value is not None and value.dtype.kind == "i" for value in (kept, removed)):
        shape = Shape([int(np.isin(kept, removed, invert=True).sum())])
    else:
        shape = Shape([c.new_dim("diff_n", max=x[0])])
    return shape, shape


@shape_fn("ConcatOffset")
def concat_offset_shape(c: InferenceContext) -> list[TensorSpec]:
    vector, axis = Shape.unknown(1), c.scalar("concat_dim")
    for shape in c.input("shape"):
        vector = c.merge(vector, shape, "the ranks")
    rank, sizes = vector[0], c.ints("shape")
    c.require(all_of(axis >= -rank, axis < rank), f"concat_dim {axis} is not an axis of shapes of length {rank}")
    if not isinstance(rank, int) or any(dims is None for dims in sizes):
        return [TensorSpec(vector) for _ in sizes]
    for dims in sizes:
        for other in range(rank):
            fits = any_of(equal(dims[other], sizes[0][other]), equal(axis, other), equal(axis, other - rank))
            c.require(fits, f"the shapes {sizes[0]} and {dims} differ on axis {other}")
    if not isinstance(axis, int):
        return [TensorSpec(vector) for _ in sizes]
    offsets, start = [], np.zeros(rank, object)
    for dims in sizes:
        offsets.append(TensorSpec(vector, value=start.copy()))
        start[axis] += dims[axis]
    return offsets


@shape_fn("DenseBincount")
def dense_bincount_shape(c: InferenceContext) -> Shape:
    bins, weights, size = c.with_rank_at_most(c.input("input"), 2), c.input("weights"), c.scalar("size", "bins")
    c.require(size >= 0, "size cannot be negative")
    if bins.rank is not None and weights.rank is not None:
        is_alike = bins.rank == weights.rank and all_of(*map(equal, bins, weights))
        c.require(any_of(equal(weights.num_elements(), 0), is_alike), "weights must be empty or of the input's shape")
    return bins[:-1] + [size]
