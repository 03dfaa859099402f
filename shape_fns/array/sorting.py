"""Sorting, searching what is sorted, and finding and counting distinct values."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shapes import InferenceContext, Shape, prove


@shape_fn("Sort")
@shape_fn("ArgSort")
def sort_shape(c: InferenceContext) -> Shape:
    return c.with_rank_at_least(c.input("input"), 1)


@shape_fn("TopKV2")
def top_k_shape(c: InferenceContext) -> tuple[Shape, Shape]:
    shape, k = c.with_rank_at_least(c.input("input"), 1), c.scalar("k", "k")
    c.require(k >= 0, f"k cannot be negative, got {k}")
    if shape.rank is not None:
        c.require(k <= shape[-1], f"the last axis of {shape} must have at least k = {k} elements")
    return shape[:-1] + [k], shape[:-1] + [k]


@shape_fn("LowerBound")
@shape_fn("UpperBound")
def bound_shape(c: InferenceContext) -> Shape:
    rows, values = (c.with_rank_at_least(c.input(name), 1) for name in ("sorted_inputs", "values"))
    return c.merge(values[:-1], rows[:-1], "the leading dims of values and sorted_inputs") + [values[-1]]


@shape_fn("Unique")
@shape_fn("UniqueWithCounts")
def unique_shape(c: InferenceContext) -> tuple[Shape, ...]:
    (size,) = shape = c.with_rank(c.input("x"), 1)
    distinct = Shape([size if prove(size <= 1) else c.new_dim("unique_n", max=size, min=int(bool(prove(size > 0))))])
    return (distinct, shape, distinct)[: len(c.op_def.outputs)]


@shape_fn("RowBincount")
def row_bincount_shape(c: InferenceContext) -> Shape:
    shape = c.merge(c.with_rank_at_least(c.input("bins"), 1), c.input("weights"), "the shapes of bins and weights")
    size = c.scalar("size", "bins")
    c.require(size >= 0, f"the number of bins cannot be negative, got {size}")
    return c.with_rank_at_least(shape, 1)[:-1] + [size]
