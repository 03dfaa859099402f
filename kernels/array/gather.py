"""Gathers from dense tensors, and their gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from opreg.errors import OutOfRangeError
from opreg.kernels.common import check_in_range, element_name, reference, take
from opreg.schema.arrays import Array


def gather_key(shape: Sequence[int], indices: Array, axis: int, batch_dims: int, name: str) -> tuple[Any, ...]:
    """The NumPy index that picks what GatherV2 does."""
    axis, batch_dims = axis % len(shape), batch_dims + indices.ndim * (batch_dims < 0)
    check_in_range(name, indices, shape[axis])
    if batch_dims == 0:
        return (slice(None),) * axis + (indices,)
    # Every axis up to `axis` gets an array, since a slice between arrays would move the result's axes.
    picks = indices.shape[batch_dims:]
    grids = [grid.reshape(grid.shape + (1,) * len(picks)) for grid in np.indices(shape[:axis], sparse=True)]
    return (*grids, indices.reshape(indices.shape[:batch_dims] + (1,) * (axis - batch_dims) + picks))


def tuple_key(shape: Sequence[int], indices: Array) -> tuple[Array, ...]:
    """The NumPy index for the tuples in `indices`, into an array with a new axis in front: tuples may be empty."""
    depth = indices.shape[-1]
    is_bad = ((indices < 0) | (indices >= np.array(shape[:depth], np.int64))).any(axis=-1)
    if is_bad.any():
        position = tuple(map(int, np.unravel_index(np.argmax(is_bad), is_bad.shape)))
        ranges = " x ".join(f"[0, {size})" for size in shape[:depth])
        raise OutOfRangeError(f"{element_name('indices', position)} = {indices[position].tolist()} is not in {ranges}")
    return (np.zeros(indices.shape[:-1], np.intp), *(indices[..., column] for column in range(depth)))


def _scatter_add(shape: Sequence[int], key: tuple[Any, ...], grad: Array) -> Array:
    output = np.zeros(shape, grad.dtype)
    np.add.at(output, key, grad)  # `output[key] += grad` would keep only the last write to a repeated index.
    return output


@reference("Gather")
def gather(params: Array, indices: Array) -> Array:
    return take(params, gather_key(params.shape, indices, 0, 0, "indices"))


@reference("GatherV2")
def gather_v2(params: Array, indices: Array, axis: Array, *, batch_dims: int) -> Array:
    return take(params, gather_key(params.shape, indices, int(axis), batch_dims, "indices"))


@reference("GatherV2Gradient")
def gather_v2_gradient(params_shape: Array, indices: Array, axis: Array, grad: Array, *, batch_dims: int) -> Array:
    shape = params_shape.tolist()
    return _scatter_add(shape, gather_key(shape, indices, int(axis), batch_dims, "indices"), grad)


@reference("GatherNd")
def gather_nd(params: Array, indices: Array) -> Array:
    return take(params[None], tuple_key(params.shape, indices))


@reference("BatchGather")
def batch_gather(DATA: Array, INDICES: Array) -> Array:
    return take(DATA, gather_key(DATA.shape, INDICES, 1, 0, "INDICES"))


@reference("BatchGatherGradient")
def batch_gather_gradient(DATA: Array, INDICES: Array, GO: Array) -> Array:
    return _scatter_add(DATA.shape, gather_key(DATA.shape, INDICES, 1, 0, "INDICES"), GO)
