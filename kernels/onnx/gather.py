"""ONNX's gathers, on the kernels of GatherV2 and GatherNd. Negative indices count from the end."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from opreg import raw_ops
from opreg.errors import OutOfRangeError
from opreg.graph.scopes import eagerly
from opreg.kernels.common import element_name
from opreg.schema.arrays import Array


def _wrapped(indices: Array, sizes: Any) -> Array:
    """Indices in `[0, sizes)`, for one size or one per column."""
    sizes = np.asarray(sizes, np.int64)
    is_bad = (indices < -sizes) | (indices >= sizes)
    if is_bad.any():
        position = tuple(map(int, np.unravel_index(np.argmax(is_bad), indices.shape)))
        size = np.broadcast_to(sizes, indices.shape)[position]
        raise OutOfRangeError(f"{element_name('indices', position)} = {indices[position]} is not in [{-size}, {size})")
    return np.where(indices < 0, indices + sizes, indices)


def _pick(op: Callable[..., Any], data: Array, *args: Any) -> Any:
    if not data.dtype.hasobject:
        return eagerly(op)(data, *args)
    # Symbolic values are no tensor that an op takes, so their positions are gathered instead.
    positions = eagerly(op)(np.arange(data.size).reshape(data.shape), *args)
    return data.ravel()[positions.ravel()].reshape(positions.shape)


def gather(data: Array, indices: Array, axis: int) -> Any:
    return _pick(raw_ops.GatherV2, data, _wrapped(indices, data.shape[axis]), axis)


def gather_elements(data: Array, indices: Array, axis: int) -> Any:
    columns: list[Any] = list(np.indices(indices.shape))
    columns[axis] = _wrapped(indices, data.shape[axis])
    return _pick(raw_ops.GatherNd, data, np.stack(columns, -1))


def gather_nd(data: Array, indices: Array, batch_dims: int | None) -> Any:
    first = batch_dims or 0
    tuples = _wrapped(indices, data.shape[first : first + indices.shape[-1]])
    if first:
        tuples = np.concatenate([np.stack(list(np.indices(indices.shape[:-1])[:first]), -1), tuples], -1)
    return _pick(raw_ops.GatherNd, data, tuples)


KERNELS: dict[str, Callable[..., Any]] = {"Gather": gather, "GatherElements": gather_elements, "GatherND": gather_nd}
