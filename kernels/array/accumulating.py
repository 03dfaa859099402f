"""Adds to a part of a tensor. Given that tensor as `out`, the time follows the part alone."""

from __future__ import annotations

import math

import numpy as np

from opreg.kernels.array.gather import gather_key, tuple_key
from opreg.kernels.array.slicing import slice_key
from opreg.kernels.common import reference
from opreg.schema.arrays import Array


def _target(input: Array, out: Array | None) -> Array:
    """Another input that is offered as `out` is still to be read, so it is left alone."""
    return input if out is input else input.copy()


@reference("TensorStridedSliceAdd", fresh=True, takes_out=True)
def strided_slice_add(
    input: Array,
    begin: Array,
    end: Array,
    strides: Array,
    value: Array,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
    out: Array | None = None,
) -> Array:
    key = slice_key(begin, end, strides, (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask))
    output = _target(input, out)
    window = output[key]
    window += value
    return output


@reference("TensorGatherAdd", fresh=True, takes_out=True)
def gather_add(
    input: Array, indices: Array, axis: Array, value: Array, *, batch_dims: int, out: Array | None = None
) -> Array:
    key = gather_key(input.shape, indices, int(axis), batch_dims, "indices")
    output = _target(input, out)
    if indices.size == 1 or _are_distinct(indices, batch_dims):
        output[key] += value
    else:
        np.add.at(output, key, value)  # Much slower, but `+=` would keep only the last write to a repeated index.
    return output


@reference("TensorScatterAdd", fresh=True, takes_out=True)
def tensor_scatter_add(tensor: Array, indices: Array, updates: Array, *, out: Array | None = None) -> Array:
    key = tuple_key(tensor.shape, indices)
    output = _target(tensor, out)
    np.add.at(output[None], key, updates)
    return output


def _are_distinct(indices: Array, batch_dims: int) -> bool:
    """Whether no index is repeated within its batch."""
    sizes = indices.shape
    rows = np.sort(indices.reshape(math.prod(sizes[:batch_dims]), math.prod(sizes[batch_dims:])))
    return not (rows[:, 1:] == rows[:, :-1]).any()
