"""Ops that measure a tensor or give its elements another shape."""

from __future__ import annotations

import math

import numpy as np

from opreg.shape_fns.onnx.common import as_size, as_sizes, data_size, integers, numbers, rule
from opreg.shape_fns.rules.array import expanded, reshaped, squeezed, tiled, transposed
from opreg.shape_fns.values.contents import rearranged, repeated
from opreg.shape_fns.values.tensors import is_data, measure, object_array, sizes_of
from opreg.shapes import Dim, DimLike, InferenceContext, Shape, TensorSpec, all_of, dim_max, equal
from opreg.shapes.dim import is_same
from opreg.shapes.facts import NO_FACTS

_ZERO_COPIES = "in Reshape, a size of 0 would mean the input's size"


@rule("Shape")
def shape_shape(c: InferenceContext) -> TensorSpec:
    shape = measure(c, c.input(0))
    if shape.dims is None:
        return TensorSpec([c.new_dim()])
    dims = shape.dims[c.attr("start", 0) : c.attr("end", None)]
    return TensorSpec.of(Shape.of((len(dims),)), None, object_array(dims, len(dims)))


@rule("Size")
def size_shape(c: InferenceContext) -> TensorSpec:
    return TensorSpec.of(Shape.of(()), None, object_array([measure(c, c.input(0)).num_elements()], ()))


def _target_size(c: InferenceContext, shape: Shape, axis: int, size: DimLike) -> DimLike:
    """What one element of Reshape's target means, once a 0 has copied the input's size."""
    copies = not c.attr("allowzero", 0)
    if isinstance(size, int):
        if size or not copies:
            return size
        c.require(shape.rank is None or axis < shape.rank, f"the 0 at position {axis} copies no size of {shape}")
        return shape[axis]
    if isinstance(size := c.simplify(size), int):
        return _target_size(c, shape, axis, size)
    if shape.dims is not None and axis < len(shape) and is_same(size, shape[axis]):
        return size
    if is_data(size):
        # It may be 0 or -1 as well as a size, unless another node has already taken it for one.
        known = c.symbols.measured.get((dim_max(size, 0), None))
        if known is None or not c.is_check:
            return data_size(c)
        size = known
    least = 1 if copies else 0
    if c.prove(size >= least) or c.assume(size >= least, _ZERO_COPIES if copies else "a size in Reshape is not -1"):
        return size
    c.require(size >= -1, f"a size cannot be below -1, got {size}")
    return c.new_dim()


@rule("Reshape")
def reshape_shape(c: InferenceContext) -> TensorSpec:
    shape, _, target = c.input("data"), c.with_rank(c.input("shape"), 1), c.ints("shape")
    if target is None:
        return rearranged(c, Shape(None))
    sizes = [_target_size(c, shape, axis, size) for axis, size in enumerate(target)]
    for size in target if any(is_same(size, -1) for size in sizes) else ():
        if isinstance(size, Dim) and not is_data(size) and not any(is_same(size, taken) for taken in sizes):
            c.require(size >= 0, "only one size may be -1")
    if c.attr("allowzero", 0) and numbers(target) and 0 in target and -1 in target:
        c.warn("with allowzero, the spec forbids a target that holds both 0 and -1")
    # One line about empty inputs is enough, and a model that already restricts its sizes has that or a stronger one.
    is_first_to_say = c.is_check and c.facts is NO_FACTS
    result = reshaped(c, shape, sizes, assume=True)
    others = [size for size in sizes if not is_same(size, -1)]
    if is_first_to_say and len(others) < len(sizes):
        c.assume(all_of(*(size > 0 for size in others)), "ONNX Runtime cannot solve for -1 beside a size of 0")
    return rearranged(c, result)


@rule("Flatten")
def flatten_shape(c: InferenceContext) -> TensorSpec:
    shape, axis = c.input(0), c.attr("axis")
    if shape.dims is None:
        return rearranged(c, Shape([None if axis else 1, None]))
    c.require(abs(axis) <= len(shape), f"axis {axis} is not in [{-len(shape)}, {len(shape)}]")
    return rearranged(c, Shape.of((math.prod(shape.dims[:axis]), math.prod(shape.dims[axis:]))))


@rule("Squeeze")
def squeeze_shape(c: InferenceContext) -> TensorSpec:
    shape, (is_given, axes) = c.input(0), integers(c, "axes")
    if is_given and (axes is None or numbers(axes) is None):
        return rearranged(c, Shape(None))  # Even a known number of axes may hold repeats.
    if axes or shape.dims is None:
        return rearranged(c, squeezed(c, shape, numbers(axes)))
    result = squeezed(c, shape, None)
    if result.dims is None:
        doubtful = " or ".join(str(dim) for dim in shape if c.decide(equal(dim, 1)) is None)
        c.warn(f"without axes, {shape} also loses an axis where {doubtful} is 1, so the rank is unknown from here on")
    return rearranged(c, result)


@rule("Unsqueeze")
def unsqueeze_shape(c: InferenceContext) -> TensorSpec:
    shape, axes = c.input(0), integers(c, "axes")[1]
    if (fixed := numbers(axes)) is None:
        return rearranged(c, Shape.unknown(None if axes is None or shape.rank is None else shape.rank + len(axes)))
    return rearranged(c, expanded(c, shape, fixed))


@rule("Transpose")
def transpose_shape(c: InferenceContext) -> TensorSpec:
    shape, perm = c.input(0), c.attr("perm")
    return rearranged(c, shape[::-1] if perm is None else transposed(c, shape, perm), lambda x: x.transpose(perm))


@rule("Expand")
def expand_shape(c: InferenceContext) -> TensorSpec:
    shape = c.broadcast(c.input("input"), as_sizes(c, "shape"))
    return repeated(c, shape, lambda x: np.broadcast_to(x, sizes_of(shape)))


@rule("Tile")
def tile_shape(c: InferenceContext) -> TensorSpec:
    shape, repeats = c.input("input"), c.ints("repeats")
    c.with_rank(c.input("repeats"), 1)
    if repeats is None:
        return TensorSpec.of(shape.map(lambda _: data_size(c)), None)
    counts = [as_size(c, count, "a repeat") if isinstance(count, Dim) else count for count in repeats]
    result = tiled(c, shape, counts)
    # The count of an empty axis may be unknown, and does not matter.
    return repeated(c, result, lambda x: np.tile(x, [count if isinstance(count, int) else 0 for count in counts]))
