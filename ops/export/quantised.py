"""The quantised products, as plain ones. A runtime folds the unpacking of constant weights."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.export.calling import converted, form, onnx
from opreg.ops.export.common import arange, cut, expand_dims, filled, reshaped, shape, size, take
from opreg.ops.onnx.common import dtype_of, widened

_INT32 = np.dtype(np.int32)


@form("IntegerMatMul")
def integer_matmul(op: Node) -> Tensor:
    a, b, a_zero, b_zero = (converted(x, _INT32) for x in op.inputs)
    return onnx("MatMul", a - a_zero, b - b_zero)


def _unpacked(packed: Tensor, bits: int) -> Tensor:
    """The numbers in the bytes of each row, low bits first."""
    rows = onnx("Flatten", packed)
    shifted = onnx("BitShift", expand_dims(rows, -1), np.arange(0, 8, bits, dtype=np.uint8), direction="RIGHT")
    return reshaped(raw.BitwiseAnd(shifted, 2**bits - 1), size(rows), size(rows, 1) * (8 // bits))


@form("BlockQuantizedMatMul")
def block_quantized_matmul(op: Node) -> Tensor:
    (a, b, scales, zero_points, block_ids), bits = op.inputs, op.attr("bits")
    rows, depth = widened(a), size(a, -1)
    dtype = dtype_of(rows)
    if zero_points is None:
        zero_points = filled(np.array(2 ** (bits - 1), dtype), shape(scales))
    elif zero_points.dtype == np.uint8:
        zero_points = _unpacked(zero_points, bits)
    if block_ids is None:
        block_ids = arange(depth) // (size(b, 2) * (8 // bits))
    zero, scale = (take(converted(x, dtype), block_ids, 1) for x in (zero_points, scales))
    weights = (converted(cut(_unpacked(b, bits), 0, depth, 1), dtype) - zero) * scale
    return converted(onnx("MatMul", rows, raw.Transpose(weights, [1, 0])), a.dtype)
