"""Choosing elements by a condition."""

from __future__ import annotations

import numpy as np

from opreg.registry import shape_fn
from opreg.shape_fns.values.operations import where_value
from opreg.shapes import InferenceContext, Shape, TensorSpec


@shape_fn("Where")
def where_shape(c: InferenceContext) -> Shape:
    shape, value = c.input("input"), c.hint("input")
    if value is not None and not value.dtype.hasobject:
        return Shape([int(np.count_nonzero(value)), shape.rank])
    return Shape([c.new_dim("where_n", max=None if shape.rank is None else shape.num_elements()), shape.rank])


@shape_fn("Select", moves=["t", "e"])
def select_shape(c: InferenceContext) -> Shape:
    condition: Shape = c.input("condition")
    shape = c.merge(Shape(c.input("t")), Shape(c.input("e")), "the shapes of t and e")
    if condition.rank == 1:
        return c.merge(condition, shape[:1], "the length of condition and the rows of t") + shape[1:]
    return c.merge(shape, condition, "the shapes of t and condition") if condition.rank else shape


@shape_fn("SelectV2")
def select_v2_shape(c: InferenceContext) -> TensorSpec:
    shape = c.broadcast(Shape(c.input("condition")), c.input("t"), c.input("e"))
    return TensorSpec.of(shape, None, where_value(c, c.specs, shape))


@shape_fn("MatrixBandPart")
def band_part_shape(c: InferenceContext) -> Shape:
    c.with_rank(c.input("num_lower"), 0)
    c.with_rank(c.input("num_upper"), 0)
    return c.with_rank_at_least(c.input("input"), 2)
