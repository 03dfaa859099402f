"""Quantised ops."""

from __future__ import annotations

import numpy as np

from opreg.errors import DTypeError
from opreg.shape_fns.onnx.common import FLOAT32, dtype_attr, expect_single, expect_stretchable, optional, rule, typed
from opreg.shape_fns.onnx.convolution import convolved
from opreg.shape_fns.rules.array import with_dim
from opreg.shape_fns.rules.math import numpy_matmul_shape
from opreg.shapes import DimLike, InferenceContext, Shape, TensorSpec, any_of, equal

_FIRST_SCALE_TYPES = 19


def expect_one_or(c: InferenceContext, name: str, size: DimLike) -> None:
    """Demands that a scale or zero point is one number, or a vector with `size` of them."""
    shape = optional(c, name)
    if shape is not None and c.with_rank_at_most(shape, 1).rank == 1:
        c.require(any_of(equal(shape[0], 1), equal(shape[0], size)), f"{name} {shape} must hold 1 or {size} elements")


def expect_as_many(c: InferenceContext, scale: str, zero_point: str) -> None:
    scales, zero_points = c.input(scale), optional(c, zero_point)
    if zero_points is not None and scales.rank is not None and zero_points.rank is not None:
        is_alike = equal(scales.num_elements(), zero_points.num_elements())
        c.require(is_alike, f"{scale} is {scales} and {zero_point} is {zero_points}, but they must be alike")


def expect_per_line(c: InferenceContext, x: Shape, axis: int, *names: str) -> None:
    """The scale or zero point of a matrix may differ by row (axis -2) or by column (-1), and then by batch too."""
    for name in names:
        shape = optional(c, name)
        if shape is None or not shape.dims or x.dims is None:
            continue
        if len(x) == 1:
            expect_single(c, name)
        elif len(shape) == 1:
            expect_one_or(c, name, x[axis])
        else:
            expect_stretchable(c, name, x[:-2] + ([x[-2], 1] if axis == -2 else [1, x[-1]]))
        if axis == -2 and c.prove(shape.num_elements() > 1):
            c.warn(f"{name} differs by row, which the spec allows but ONNX Runtime does not")


def quantised_shape(c: InferenceContext) -> Shape:
    """The input's shape, checked against the scale and zero point: per tensor, per axis or per block."""
    x: Shape = c.input(0)
    block = c.attr("block_size", 0)
    names = [arg.name for arg in c.op_def.inputs[1:]]
    expect_as_many(c, *names)
    for name in names:
        shape = optional(c, name)
        if shape is None or not shape.dims or x.dims is None or c.prove(equal(shape.num_elements(), 1)):
            continue
        axis = c.axis(c.attr("axis", 1), len(x)) if shape.is_fully_defined() or len(x) > 1 else 0
        if block > 0:
            c.merge(shape, with_dim(x, axis, (x[axis] + block - 1) // block), f"{name} and the blocks of the input")
        else:
            c.with_rank(shape, 1)
            expect_one_or(c, name, x[axis])
    return x


@rule("QuantizeLinear")
def quantize_linear_shape(c: InferenceContext) -> TensorSpec:
    if c.specs[2] is None:
        return typed(quantised_shape(c), dtype_attr(c, "output_dtype", np.dtype("uint8")))
    is_alike = c.dtype(2) is None or dtype_attr(c, "output_dtype", c.dtype(2)) == c.dtype(2)
    c.require(is_alike, "output_dtype must be the dtype of y_zero_point", DTypeError)
    return typed(quantised_shape(c), c.dtype(2))


@rule("DequantizeLinear")
def dequantize_linear_shape(c: InferenceContext) -> TensorSpec:
    dtype = dtype_attr(c, "output_dtype", c.dtype(1) if c.version >= _FIRST_SCALE_TYPES else FLOAT32)
    return typed(quantised_shape(c), dtype)


@rule("DynamicQuantizeLinear")
def dynamic_quantize_linear_shape(c: InferenceContext) -> tuple[Shape, Shape, Shape]:
    return c.input(0), Shape([]), Shape([])


@rule("MatMulInteger QLinearMatMul")
def quantised_mat_mul_shape(c: InferenceContext) -> Shape:
    a, b = c.input(0), c.input("B" if "B" in c.op_def.input_index else "b")
    result = numpy_matmul_shape(c, a, b)
    expect_per_line(c, a, -2, "a_scale", "a_zero_point")
    expect_per_line(c, b, -1, "b_scale", "b_zero_point")
    for name in ("y_scale", "y_zero_point"):
        expect_single(c, name)
    return result


@rule("ConvInteger QLinearConv")
def quantised_conv_shape(c: InferenceContext) -> Shape:
    result = convolved(c, c.input("x"), c.input("w"))
    for name in ("x_scale", "x_zero_point", "y_scale", "y_zero_point"):
        expect_single(c, name)
    for name in ("w_scale", "w_zero_point"):
        expect_one_or(c, name, result[1])
    return result
