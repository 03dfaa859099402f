"""Weights of a few bits, with a scale for each block of them."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.onnx.common import FLOAT32, INT64, arange, cast, dtype_of, reshape, widened
from opreg.ops.onnx.linalg import matrix_product
from opreg.ops.onnx.microsoft.common import quantised, refuse
from opreg.ops.onnx.quantisation import UINT8
from opreg.shapes import is_provably_equal

_FP4 = np.array([0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4], FLOAT32)
_NF4 = np.array(  # Quantiles of the normal distribution, from the QLoRA paper.
    [
        *(-1, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.09105004, 0),
        *(0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1),
    ],
    FLOAT32,
)


def unpacked(packed: Tensor, bits: int, is_low_first: bool = True) -> Tensor:
    """The numbers in the bytes of the last axis."""
    if bits == 8:
        return packed
    shifts = np.arange(0, 8, bits, dtype=UINT8)
    numbers = raw.BitwiseAnd(raw.RightShift(packed[..., None], shifts if is_low_first else shifts[::-1]), 2**bits - 1)
    return reshape(numbers, [*packed.shape[:-1], packed.shape[-1] * len(shifts)])


@quantised("MatMulNBits")
def mat_mul_n_bits(op: Node) -> Tensor:
    refuse(op, "weight_prepacked")
    (a, b, scales, zero_points, block_ids, bias), columns = op.inputs, op.attr("N")

    def by_column(table: Tensor) -> Tensor:
        table = table if table.ndim == 2 else reshape(table, [columns, -1])
        return widened(table) if "bfloat" in dtype_of(table).name else table

    if is_provably_equal(b.shape.num_elements(), 0):
        result = raw.Fill([*a.shape[:-1], columns], np.zeros((), widened(a).dtype), index_type=INT64)
    else:
        scales, zero_points = by_column(scales), None if zero_points is None else by_column(zero_points)
        block_ids = None if block_ids is None else block_ids[: op.attr("K")]
        result = raw.BlockQuantizedMatMul(
            cast(a, dtype_of(scales)), b, scales, zero_points, block_ids, bits=op.attr("bits")
        )
    return cast(result if bias is None else widened(result) + widened(bias), a.dtype)


@quantised("MatMulBnb4")
def mat_mul_bnb4(op: Node) -> Tensor:
    """Its levels are not evenly spaced, and its blocks run across the columns, so it has to expand its weights."""
    refuse(op, "transB", 1)
    (a, b, scales), rows, columns, size = op.inputs, op.attr("K"), op.attr("N"), op.attr("block_size")
    levels, count = _NF4 if op.attr("quant_type") else np.concatenate([_FP4, -_FP4]), rows * columns
    weights: Tensor = raw.GatherV2(
        levels, cast(unpacked(reshape(b, [-1]), 4, is_low_first=False)[:count], np.dtype("int32")), 0
    )
    weights *= raw.Repeat(cast(reshape(scales, [-1]), FLOAT32), size)[:count]
    weights = cast(reshape(weights, [columns, rows]), dtype_of(widened(a)))
    return cast(matrix_product(widened(a), weights, transpose_b=True), a.dtype)


@quantised("GatherBlockQuantized")
def gather_block_quantized(op: Node) -> Tensor:
    """It picks the rows before it unpacks them. An index that is out of range gives zeros."""
    (data, indices, scales, zero_points), block = op.inputs, op.attr("block_size") or 2**62
    axis, blocked = op.attr("gather_axis") % data.ndim, op.attr("quantize_axis") % data.ndim
    bits, size, indices = op.attr("bits") if data.dtype == UINT8 else 8, data.shape[axis], cast(indices, INT64)
    is_inside = (indices >= -size) & (indices < size)
    indices = raw.SelectV2(is_inside, indices, 0) % size
    rows = cast(unpacked(raw.GatherV2(data, indices, axis), bits), FLOAT32)

    def for_rows(table: Tensor, bits: int) -> Tensor:
        """The scale or zero point of each element of `rows`."""
        if axis == blocked:
            return cast(raw.GatherV2(table, indices // block, axis), FLOAT32)
        picked = unpacked(raw.GatherV2(table, indices % table.shape[axis], axis), bits)  # One may stand for all.
        place = blocked if blocked < axis else blocked + indices.ndim - 1
        return raw.GatherV2(cast(picked, FLOAT32), arange(0, rows.shape[place]) // block, place)

    if zero_points is not None:
        rows -= for_rows(zero_points, bits)
    elif data.dtype == UINT8:
        rows -= 2 ** (bits - 1)
    is_inside = reshape(is_inside, [*indices.shape, *[1] * (data.ndim - axis - 1)])
    return cast(raw.SelectV2(is_inside, rows * for_rows(scales, 8), 0), scales.dtype)
