"""Inputs, constants and checks."""

from __future__ import annotations

from opreg.errors import DTypeError
from opreg.registry import shape_fn
from opreg.schema import dtype_name
from opreg.shapes import InferenceContext, Shape, TensorSpec, any_of, equal, prove


@shape_fn("Const")
def const_shape(c: InferenceContext) -> TensorSpec:
    value = c.attr("value")
    if value.dtype != c.attr("dtype"):
        raise DTypeError(f"value is {dtype_name(value.dtype)}, but dtype is {dtype_name(c.attr('dtype'))}")
    return TensorSpec.of_array(value)


@shape_fn("Placeholder")
@shape_fn("PlaceholderWithDefault", folds=False)
def placeholder_shape(c: InferenceContext) -> Shape:
    shape = c.symbols.declare_input(c.attr("shape"), c.node or "input")
    default = c.input(0)
    if default is not None:
        c.require(shape.is_compatible_with(default), f"the default has shape {default}, which is not {shape}")
    return shape


@shape_fn("Identity")
@shape_fn("StopGradient")
def identity_shape(c: InferenceContext) -> TensorSpec:
    return TensorSpec.of(c.input("input"), None, None if c.is_run or c.specs[0].is_large_fill else c.specs[0].value)


@shape_fn("NoOp")
def no_op_shape(c: InferenceContext) -> tuple[()]:
    return ()


@shape_fn("CheckShape", moves=["input"])
def check_shape_shape(c: InferenceContext) -> Shape:
    actual: Shape = c.input("input")
    c.with_rank(c.input("sizes"), 1)
    sizes = c.ints("sizes")
    if sizes is None:
        return actual
    reason = f"the shape {actual} must be {str(sizes).replace(' ', '').replace('[-1', '[?').replace(',-1', ',?')}"
    c.require(actual.rank in (None, len(sizes)), reason)
    dims = list(c.with_rank(actual, len(sizes)))
    for axis, size in enumerate(sizes):
        c.require(any_of(equal(size, -1), equal(size, dims[axis])), reason)
        if prove(size >= 0):
            dims[axis] = c.merge(dims[axis], size)
    return Shape(dims)
