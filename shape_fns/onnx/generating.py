"""Ops that make a tensor from sizes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from opreg.isolation import quietly
from opreg.shape_fns.onnx.common import (
    FLOAT32,
    as_runtimes_agree,
    as_size,
    as_sizes,
    data_size,
    dtype_attr,
    expect_single,
    measured,
    rule,
    typed,
)
from opreg.shape_fns.rules.array import range_length
from opreg.shape_fns.values import reals
from opreg.shape_fns.values.contents import Span
from opreg.shape_fns.values.operations import range_value
from opreg.shape_fns.values.tensors import holds_sizes, is_data, read_value
from opreg.shapes import Dim, DimLike, InferenceContext, Shape, TensorSpec, dim_max, dim_min, equal
from opreg.shapes.spec import is_small


@rule("ConstantOfShape")
def constant_of_shape_shape(c: InferenceContext) -> TensorSpec:
    fill = np.zeros(1, FLOAT32) if c.attr("value") is None else c.attr("value")
    c.require(fill.size == 1, f"value must hold one element, but has {fill.size}")
    shape = as_sizes(c, "input")
    sizes: Any = shape.dims
    span = Span(int(fill.item()), int(fill.item())) if holds_sizes(fill.dtype) else None
    return TensorSpec.of(shape, fill.dtype, np.full(sizes, fill.reshape(())) if is_small(shape) else None, span)


def _element(c: InferenceContext, name: str) -> Any:
    """The one element of an input of any type, or None."""
    expect_single(c, name)
    if c.dtype(name) is not None and c.dtype(name).kind == "i":
        return (c.ints(name) or [None])[0]
    value = read_value(c, name)
    return None if value is None else value.item()


def _float_range_length(c: InferenceContext, start: Any, limit: Any, delta: Any) -> DimLike:
    dtype = c.dtype(0)
    if isinstance(delta, float):
        c.require(delta != 0, "delta cannot be 0")
    if all(isinstance(x, float) for x in (start, limit, delta)):
        typed_span = quietly(lambda: float(dtype.type(limit) - dtype.type(start)))()
        steps = [span / delta for span in (typed_span, limit - start)]
        c.require(all(map(math.isfinite, steps)), f"the range from {start} to {limit} by {delta} has no end")
        return as_runtimes_agree(c, *(max(math.ceil(count), 0) for count in steps))
    if reals.is_followed(dtype) and all(x is not None for x in (start, limit, delta)):
        span = reals.add(dtype, limit, start, -1)
        count = span and reals.lift(delta) and reals.divide(c, np.dtype("float64"), span, delta)
        if count and (length := reals.whole(c, count, "ceil")) is not None:
            return range_length(c, 0, length, 1)
    return data_size(c)


@rule("Range")
def range_shape(c: InferenceContext) -> TensorSpec:
    start, limit, delta = elements = [_element(c, name) for name in ("start", "limit", "delta")]
    if not all(isinstance(x, int | Dim) for x in elements):
        return typed([c.simplify(_float_range_length(c, *elements))], None)
    length = c.simplify(range_length(c, start, limit, delta))
    if is_data(length):
        length = measured(c, (length, None))
    if not holds_sizes(c.dtype(0)) or is_data(delta):
        return typed([length], None)
    shape = Shape.of((length,))
    if not isinstance(delta, int):
        last = start + (length - 1) * delta
        return TensorSpec.of(shape, None, None, Span(dim_min(start, last), dim_max(start, last)))
    ends = start, (limit - delta if abs(delta) == 1 else start + (length - 1) * delta)
    return TensorSpec.of(shape, None, range_value(start, delta, shape), Span(*ends[:: 1 if delta > 0 else -1]))


@rule("OneHot")
def one_hot_shape(c: InferenceContext) -> TensorSpec:
    shape, depth = c.input("indices"), _element(c, "depth")
    c.require(equal(c.input("values").num_elements(), 2), "values must hold the value for off and the one for on")
    if isinstance(depth, float):
        depth = int(depth) if math.isfinite(depth) else None
    elif isinstance(depth, reals.Real):
        depth = reals.whole(c, depth, "trunc")
    depth = data_size(c) if depth is None else as_size(c, depth, "depth")
    axis = 0 if shape.dims is None else c.axis(c.attr("axis"), len(shape) + 1)
    return typed(shape[:axis] + [depth] + shape[axis:], None)


@rule("EyeLike")
def eye_like_shape(c: InferenceContext) -> TensorSpec:
    return typed(c.with_rank(c.input(0), 2), dtype_attr(c, "dtype", c.dtype(0)))


@rule("RandomNormal RandomUniform")
def random_shape(c: InferenceContext) -> TensorSpec:
    return typed([as_size(c, size, "a size in shape") for size in c.attr("shape")], dtype_attr(c, "dtype"))


@rule("Multinomial")
def multinomial_shape(c: InferenceContext) -> TensorSpec:
    return typed([c.with_rank(c.input(0), 2)[0], c.attr("sample_size")], dtype_attr(c, "dtype"))
