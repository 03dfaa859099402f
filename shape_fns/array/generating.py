"""Tensors made from sizes and scalars."""

from __future__ import annotations

import math

import numpy as np

from opreg.isolation import quietly
from opreg.limits import MAX_VALUE_SIZE
from opreg.registry import shape_fn
from opreg.shape_fns.rules.array import range_length
from opreg.shape_fns.values.operations import range_value
from opreg.shapes import InferenceContext, Shape, TensorSpec, all_of, any_of

_BOUNDS = ("start", "limit", "delta")


@shape_fn("Fill", moves=["value"])
def fill_shape(c: InferenceContext) -> Shape:
    c.with_rank(c.input("value"), 0)
    return c.as_shape("dims")


@shape_fn("ZerosLike")
@shape_fn("OnesLike")
def filled_like_shape(c: InferenceContext) -> TensorSpec:
    shape, dtype = c.input("x"), c.dtype("x")
    is_small = shape.is_fully_defined() and shape.rank <= 1 and shape.num_elements() <= MAX_VALUE_SIZE
    if is_small and dtype is not None and dtype.kind == "i":
        return TensorSpec(shape, value=np.full(shape.dims, c.op_def.name == "OnesLike", dtype))
    return TensorSpec(shape)


def _float_range_length(c: InferenceContext) -> int | None:
    values = [c.value(name) for name in _BOUNDS]
    if any(value is None or value.dtype.hasobject for value in values):
        return None
    start, limit, delta = values
    steps = quietly(lambda: float((limit - start) / delta))()
    c.require(0 <= steps < math.inf, f"steps of {delta} do not lead from {start} to {limit}")
    return math.ceil(steps)


@shape_fn("Range")
def range_shape(c: InferenceContext) -> TensorSpec:
    for name in _BOUNDS:
        c.with_rank(c.input(name), 0)
    if c.attr("Tidx") is None or c.attr("Tidx").kind not in "iu":
        return TensorSpec([_float_range_length(c)])
    start, limit, delta = map(c.scalar, _BOUNDS)
    length = range_length(c, start, limit, delta)
    arrives = any_of(all_of(delta > 0, start <= limit), all_of(delta < 0, start >= limit))
    c.require(arrives, lambda: f"steps of {delta} do not lead from {start} to {limit}")
    shape = Shape([length])
    return TensorSpec.of(shape, None, None if c.is_run else range_value(start, delta, shape))


@shape_fn("OneHot")
def one_hot_shape(c: InferenceContext) -> Shape:
    indices: Shape = c.input("indices")
    depth = c.scalar("depth")
    c.require(depth >= 0, f"depth cannot be negative, got {depth}")
    c.with_rank(c.input("on_value"), 0)
    c.with_rank(c.input("off_value"), 0)
    c.require(c.attr("axis") >= -1, f"axis must be -1 or more, got {c.attr('axis')}")
    if indices.rank is None:
        return indices
    axis = c.axis(c.attr("axis"), indices.rank + 1)
    return indices[:axis] + [depth] + indices[axis:]
