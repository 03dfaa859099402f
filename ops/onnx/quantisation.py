"""Quantised ops. A tensor `x` with a scale and a zero point means `(x - zero_point) * scale`."""

from __future__ import annotations

import re

import numpy as np

from opreg import builtin_ops as raw
from opreg.formats.onnx.types import CODES, DTYPES
from opreg.graph import Node, Tensor, TensorOrArray
from opreg.ops.onnx.calling import onnx_op
from opreg.ops.onnx.common import FLOAT32, along, arange, cast, decomposes, dtype_of, scalar, widened
from opreg.registry.rules import Decorator, F
from opreg.schema.dtypes import DType
from opreg.shapes import is_provably_equal
from opreg.transforms.refusals import QUANTISED, refuse_gradient

UINT8: DType = np.dtype("uint8")


def quantised(ops: str, domain: str = "onnx") -> Decorator:
    """`decomposes`, for ops that have no gradient."""

    def attach(function: F) -> F:
        refuse_gradient(QUANTISED, *(f"{domain}::{op}" for op in ops.split()))
        return decomposes(ops, domain=domain)(function)

    return attach


def saturate(x: Tensor, zero_point: Tensor | None, dtype: DType, saturates: int = 1) -> Tensor:
    """Floats that are already divided by their scale, in a quantised dtype."""
    integer = re.fullmatch(r"(u?)int(\d+)", dtype.name)
    x = raw.Rint(x) if integer else x
    x = x if zero_point is None else x + cast(zero_point, dtype_of(x))
    if integer is None:
        return onnx_op("Cast", x, to=CODES[dtype], saturate=saturates)
    low = 0 if integer[1] else -(2 ** (int(integer[2]) - 1))
    return cast(raw.Minimum(raw.Maximum(x, low), low + 2 ** int(integer[2]) - 1), dtype)


def dequantise(x: Tensor, scale: Tensor, zero_point: Tensor | None) -> Tensor:
    """In float32. The scale and the zero point broadcast."""
    x = cast(x, FLOAT32)
    return raw.Mul(x if zero_point is None else x - cast(zero_point, FLOAT32), cast(scale, FLOAT32))


def optional_scalar(x: Tensor | None) -> Tensor | None:
    return None if x is None else scalar(x)


def _spread(op: Node, position: int) -> Tensor | None:
    """The scale or the zero point of a linear op, shaped to broadcast to its input."""
    x, parameter, axis, block = op.inputs[0], op.inputs[position], op.attrs.get("axis", 1), op.attrs.get("block_size")
    if parameter is None or x.ndim == 0 or is_provably_equal(parameter.shape.num_elements(), 1):
        return optional_scalar(parameter)
    if block:
        return raw.GatherV2(parameter, arange(0, x.shape[axis]) // block, axis)
    return along(parameter, axis, x.ndim)


@quantised("QuantizeLinear")
def quantize_linear(op: Node) -> Tensor:
    """Without `precision` it divides in float32, as ONNX Runtime does."""
    dtype, scale = DTYPES.get(op.attrs.get("precision", 0), FLOAT32), _spread(op, 1)
    assert scale is not None
    x, scale = (widened(cast(widened(operand), dtype)) for operand in (op.inputs[0], scale))
    ratio = widened(cast(x / scale, dtype))
    return saturate(ratio, _spread(op, 2), dtype_of(op.outputs[0]), op.attrs.get("saturate", 1))


@quantised("DequantizeLinear")
def dequantize_linear(op: Node) -> Tensor:
    scale = _spread(op, 1)
    assert scale is not None
    return cast(dequantise(op.inputs[0], scale, _spread(op, 2)), dtype_of(op.outputs[0]))


def quantise_dynamically(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`x` as bytes that span its range and 0, with their scale and zero point."""
    axes = np.arange(len(x.shape))
    low, high = raw.Minimum(raw.Min(x, axes), 0), raw.Maximum(raw.Max(x, axes), 0)
    scale = raw.SelectV2(high > low, (high - low) / 255, 1)
    zero_point = saturate(-low / scale, None, UINT8)
    return saturate(x / scale, zero_point, UINT8), scale, zero_point


@quantised("DynamicQuantizeLinear")
def dynamic_quantize_linear(op: Node) -> tuple[Tensor, Tensor, Tensor]:
    return quantise_dynamically(op.inputs[0])


def zero_or(zero_point: Tensor | None, x: Tensor) -> TensorOrArray:
    return np.zeros((), x.dtype) if zero_point is None else zero_point


def _per_row(parameter: Tensor, a: Tensor) -> Tensor:
    """A scale or a zero point of the left operand, of which a vector has one for each row."""
    return scalar(parameter) if a.ndim == 1 else raw.ExpandDims(parameter, 1) if parameter.ndim == 1 else parameter


def product(
    a: Tensor,
    b: Tensor,
    a_zero_point: Tensor | None,
    b_zero_point: Tensor | None,
    scale: Tensor | None = None,
) -> Tensor:
    """NumPy's `matmul` of bytes less their zero points: int32, or float32 if a `scale` is given."""
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    a_zero_point = None if a_zero_point is None else _per_row(a_zero_point, a)
    result: Tensor = raw.IntegerMatMul(left, right, zero_or(a_zero_point, a), zero_or(b_zero_point, b))
    if scale is not None:
        result = cast(result, FLOAT32) * cast(scale, FLOAT32)
    added = [axis for axis, x in ((-2, a), (-1, b)) if x.ndim == 1]
    return raw.Squeeze(result, squeeze_dims=added) if added else result


@quantised("MatMulInteger")
def mat_mul_integer(op: Node) -> Tensor:
    return product(*op.inputs)


@quantised("QLinearMatMul")
def q_linear_mat_mul(op: Node) -> Tensor:
    a, a_scale, a_zero_point, b, b_scale, b_zero_point, y_scale, y_zero_point = op.inputs
    if a.dtype.kind in "iu" and b.dtype.kind in "iu":
        result = product(a, b, a_zero_point, b_zero_point, _per_row(widened(a_scale), a) * widened(b_scale))
    else:
        left = dequantise(a, _per_row(a_scale, a), _per_row(a_zero_point, a))
        result = onnx_op("MatMul", left, dequantise(b, b_scale, b_zero_point))
    return saturate(result / widened(scalar(y_scale)), scalar(y_zero_point), y_zero_point.dtype)
