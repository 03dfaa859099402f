"""The quantised matrix products. Each turns only a slab of its weights into floats at a time."""

from __future__ import annotations

import math

import numpy as np

from opreg.kernels.common import check_in_range, reference
from opreg.schema.arrays import Array

_EXACT_TERMS = 256  # This many products of two 9-bit differences sum exactly in float32.
_SLAB_WEIGHTS = 1 << 18


@reference("IntegerMatMul", fresh=True)
def integer_mat_mul(a: Array, b: Array, a_zero_point: Array, b_zero_point: Array) -> Array:
    """NumPy's own product of integers has no BLAS behind it."""

    def partial_sums(start: int) -> Array:
        terms = slice(start, start + _EXACT_TERMS)
        left = np.subtract(a[..., terms], a_zero_point, dtype=np.float32)
        right = np.subtract(b[..., terms, :], b_zero_point, dtype=np.float32)
        sums: Array = np.matmul(left, right)
        return sums.astype(np.int32)

    product = partial_sums(0)
    for start in range(_EXACT_TERMS, a.shape[-1], _EXACT_TERMS):
        product += partial_sums(start)
    return product


def _unpack(packed: Array, bits: int) -> Array:
    """The numbers in the last axis, low bits first."""
    numbers = np.stack([(packed >> shift) & (2**bits - 1) for shift in range(0, 8, bits)], -1)
    return numbers.reshape(*packed.shape[:-1], packed.shape[-1] * (8 // bits))


@reference("BlockQuantizedMatMul", fresh=True)
def block_quantized_mat_mul(
    a: Array, b: Array, scales: Array, zero_points: Array | None, block_ids: Array | None, *, bits: int
) -> Array:
    (columns, blocks, _), depth, dtype = b.shape, a.shape[-1], np.promote_types(a.dtype, np.float32)
    if zero_points is None:
        zero_points = np.broadcast_to(np.uint8(2 ** (bits - 1)), scales.shape)
    elif zero_points.dtype == np.uint8:
        zero_points = _unpack(zero_points, bits)[:, :blocks]
    if block_ids is not None:
        check_in_range("block_ids", block_ids, blocks)

    def weights_of(slab: slice) -> Array:
        numbers, zero, scale = _unpack(b[slab], bits), zero_points[slab], scales[slab]
        flat = len(numbers), blocks * numbers.shape[2]
        if block_ids is None:
            zero, scale = zero[..., None], scale[..., None]
        else:
            numbers, zero, scale = numbers.reshape(flat)[:, :depth], zero[:, block_ids], scale[:, block_ids]
        weights: Array = np.subtract(numbers, zero, dtype=dtype)
        weights *= scale
        return weights.reshape(flat)[:, :depth] if block_ids is None else weights

    rows = a.reshape(math.prod(a.shape[:-1]), depth).astype(dtype, copy=False)
    product: Array = np.empty((len(rows), columns), a.dtype)
    step = max(_SLAB_WEIGHTS // max(depth, 1), 1)
    for start in range(0, columns, step):
        product[:, start : start + step] = rows @ weights_of(slice(start, start + step)).T
    return product.reshape(*a.shape[:-1], columns)
