"""What the reference kernels share."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from opreg.errors import DTypeError, OutOfRangeError
from opreg.registry import kernel
from opreg.schema.arrays import Array
from opreg.schema.dtypes import VARIANT

reference = partial(kernel, label="reference", priority=-10, checked=False, replaceable=True)


def element_name(name: str, position: tuple[int, ...]) -> str:
    """`indices[1,0]`, or `indices` for a scalar."""
    return f"{name}[{','.join(map(str, position))}]" if position else name


def check_in_range(name: str, indices: Array, limit: int, low: int = 0) -> None:
    """NumPy would wrap negative indices, and would not say which one is bad."""
    if indices.size and (int(indices.min()) < low or int(indices.max()) >= limit):
        position = np.unravel_index(np.argmax((indices < low) | (indices >= limit)), indices.shape)
        where = element_name(name, tuple(map(int, position)))
        raise OutOfRangeError(f"{where} = {indices[position]} is not in [{low}, {limit})")


def zeros(shape: tuple[int, ...] | list[int], dtype: np.dtype[np.generic]) -> Array:
    """The zero of a string is empty."""
    if dtype == VARIANT:
        raise DTypeError("a variant, such as a list of tensors, has no zero")
    return np.full(shape, b"", object) if dtype.hasobject else np.zeros(shape, dtype)


def along_channels(bias: Array, value: Array, data_format: str) -> Array:
    """`bias`, shaped to broadcast along the channel axis of `value`."""
    return bias if data_format == "NHWC" else bias.reshape(bias.shape + (1,) * (value.ndim - 2))


def take(array: Array, key: tuple[Any, ...]) -> Array:
    """`array[key]` as a new array, even of rank 0. Unlike `np.take`, it never copies a strided `array` whole."""
    result = array[(*key, ...)]
    # NumPy reads an index of rank 0 as an integer, which gives a view.
    return result if any(np.ndim(part) for part in key) else result.copy()
