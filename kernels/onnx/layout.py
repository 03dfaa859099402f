"""Ops that only move or measure. They take object arrays too, which is how symbolic values flow through them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opreg.schema.arrays import Array


def _ints(values: Any) -> list[int]:
    """An attr, or the input that replaced it."""
    return [int(value) for value in np.ravel(values)]


def identity(data: Array) -> Array:
    return data


def shape(data: Array, start: int | None, end: int | None) -> Array:
    return np.array(data.shape[start:end], np.int64)


def size(data: Array) -> Array:
    return np.array(data.size, np.int64)


def reshape(data: Array, shape: Array, allowzero: int | None) -> Array:
    return data.reshape([data.shape[axis] if n == 0 and not allowzero else n for axis, n in enumerate(_ints(shape))])


def flatten(data: Array, axis: int) -> Array:
    return data.reshape(math.prod(data.shape[:axis]), math.prod(data.shape[axis:]))


def squeeze(data: Array, axes: Any) -> Array:
    chosen = [] if axes is None else _ints(axes)
    return np.squeeze(data, tuple({axis + data.ndim * (axis < 0) for axis in chosen}) or None)


def unsqueeze(data: Array, axes: Any) -> Array:
    return np.expand_dims(data, _ints(axes))


def transpose(data: Array, perm: list[int] | None) -> Array:
    return data.transpose(perm)


def concat(inputs: list[Array], axis: int) -> Array:
    return np.concatenate(inputs, axis)


def split(data: Array, split: Any, axis: int, num_outputs: int) -> list[Array]:
    sizes = [-(-data.shape[axis] // num_outputs)] * num_outputs if split is None else _ints(split)
    return np.split(data, np.cumsum(sizes[:-1], dtype=np.int64), axis)


def slice_(data: Array, starts: Any, ends: Any, axes: Any, steps: Any) -> Array:
    key: list[Any] = [slice(None)] * data.ndim
    count = np.size(starts)
    axes, steps = range(count) if axes is None else _ints(axes), [1] * count if steps is None else _ints(steps)
    for axis, start, end, step in zip(axes, _ints(starts), _ints(ends), steps, strict=True):
        # A backward slice that starts before the axis starts at its first element, where NumPy's is empty.
        key[axis] = slice(max(start, -data.shape[axis]), end, step)
    return data[(*key, ...)]


def expand(data: Array, shape: Array) -> Array:
    return np.broadcast_to(data, np.broadcast_shapes(data.shape, _ints(shape))).copy()


def tile(data: Array, repeats: Array) -> Array:
    return np.tile(data, _ints(repeats))


def constant_of_shape(shape: Array, value: Array | None) -> Array:
    return np.full(_ints(shape), np.float32(0) if value is None else value.reshape(()))


def where(condition: Array, X: Array, Y: Array) -> Array:
    return np.where(condition, X, Y)


KERNELS: dict[str, Callable[..., Any]] = {
    "Concat": concat,
    "ConstantOfShape": constant_of_shape,
    "Expand": expand,
    "Flatten": flatten,
    "Identity": identity,
    "Reshape": reshape,
    "Shape": shape,
    "Size": size,
    "Slice": slice_,
    "Split": split,
    "Squeeze": squeeze,
    "Tile": tile,
    "Transpose": transpose,
    "Unsqueeze": unsqueeze,
    "Where": where,
}
