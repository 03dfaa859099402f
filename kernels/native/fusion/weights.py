"""Constant operands of products, laid out once in the panels that the engine reads."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from opreg.kernels.native import settings
from opreg.kernels.native.fusion.schedule import Schedule
from opreg.kernels.native.fusion.views import Buffer, View
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType

_CACHE_LINE = 64


def as_array(view: View) -> Array | None:
    """The elements of a view, if it is of a constant and has fixed sizes."""
    array, numbers = view.buffer.array, (*view.dims, *view.strides, view.offset)
    if array is None or not all(type(number) is int for number in numbers):
        return None
    strides = [int(stride) * array.itemsize for stride in view.strides]
    return np.ndarray(tuple(map(int, view.dims)), array.dtype, array, int(view.offset) * array.itemsize, strides)


def prepared(schedule: Schedule, how: Callable[..., Array], *arrays: Array) -> Buffer:
    """`how(*arrays)`, which all the plans of a graph share."""
    key = how, settings.panel_width(), *[(x.ctypes.data, x.shape, x.strides, x.dtype) for x in arrays]
    array = schedule.graph.prepared(key, arrays, lambda: how(*arrays))
    return Buffer(array.dtype, array.shape, array)


def _aligned(shape: tuple[int, ...], dtype: DType) -> Array:
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def in_panels(matrices: Array) -> Array:
    """`[batch, *depth, columns]` as `[batch, panels, *depth, panel_width]`, with zeros after the last column."""
    width, (batch, *depth, columns) = settings.panel_width(), matrices.shape
    whole, rest = divmod(columns, width)
    panels = _aligned((batch, whole + bool(rest), *depth, width), matrices.dtype)
    split = matrices[..., : whole * width].reshape(batch, *depth, whole, width)
    panels[:, :whole] = np.moveaxis(split, -2, 1)
    if rest:
        panels[:, whole, ..., :rest], panels[:, whole, ..., rest:] = matrices[..., whole * width :], 0
    return panels
