"""Tensors made from sizes and scalars."""

from __future__ import annotations

import math

import numpy as np

from opreg.kernels.common import reference, zeros
from opreg.schema.arrays import Array


@reference("Fill")
def fill(dims: Array, value: Array) -> Array:
    return np.full(dims.tolist(), value, value.dtype)


@reference("ZerosLike")
def zeros_like(x: Array) -> Array:
    return zeros(x.shape, x.dtype)


@reference("OnesLike")
def ones_like(x: Array) -> Array:
    return np.ones(x.shape, x.dtype)


@reference("Range")
def range_(start: Array, limit: Array, delta: Array) -> Array:
    # NumPy would work out the length in float64.
    is_integer = start.dtype.kind in "iu"
    length = -((start.item() - limit.item()) // delta.item()) if is_integer else math.ceil((limit - start) / delta)
    steps = np.arange(length).astype(start.dtype, copy=False)
    return steps if start == 0 and delta == 1 else start + steps * delta


@reference("OneHot")
def one_hot(indices: Array, depth: Array, on_value: Array, off_value: Array, *, axis: int) -> Array:
    axis %= indices.ndim + 1
    output = np.full((*indices.shape[:axis], depth.item(), *indices.shape[axis:]), off_value, off_value.dtype)
    if output.size:
        columns = indices.reshape(-1, math.prod(indices.shape[axis:]))
        before, after = np.nonzero((columns >= 0) & (columns < depth))
        output.reshape(len(columns), depth.item(), -1)[before, columns[before, after], after] = on_value
    return output
