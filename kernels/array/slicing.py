"""Cutting a window out of a tensor, padding one, and reordering along axes."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from opreg.kernels.common import reference, zeros
from opreg.schema.arrays import Array


def _window(begin: list[int], size: Any) -> tuple[Any, ...]:
    # The ellipsis keeps a result of rank 0 an array.
    return *[slice(b, None if n < 0 else b + n) for b, n in zip(begin, size, strict=True)], ...


@reference("Slice")
def slice_(input: Array, begin: Array, size: Array) -> Array:
    return input[_window(begin.tolist(), size.tolist())]  # type: ignore[no-any-return,unused-ignore]


@lru_cache(1024)
def _key(masks: tuple[int, ...], *entries: tuple[int, int, int]) -> tuple[Any, ...]:
    key: list[Any] = []
    for i, (begin, end, stride) in enumerate(entries):
        no_begin, no_end, is_ellipsis, is_new, is_index = (mask >> i & 1 for mask in masks)
        if is_ellipsis or is_new:
            key.append(... if is_ellipsis else None)
        else:
            key.append(begin if is_index else slice(None if no_begin else begin, None if no_end else end, stride))
    return tuple(key) if ... in key else (*key, ...)


def slice_key(begin: Array, end: Array, strides: Array, masks: tuple[int, ...]) -> tuple[Any, ...]:
    """The NumPy index that reads what StridedSlice does. It always gives a view."""
    return _key(masks, *zip(begin.tolist(), end.tolist(), strides.tolist(), strict=True))


@reference("StridedSlice")
def strided_slice(
    input: Array,
    begin: Array,
    end: Array,
    strides: Array,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Array:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    key = slice_key(begin, end, strides, masks)
    return input[key]  # type: ignore[no-any-return,unused-ignore]


@reference("StridedSliceGrad", fresh=True)
def strided_slice_grad(
    shape: Array,
    begin: Array,
    end: Array,
    strides: Array,
    dy: Array,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Array:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    output = zeros(shape.tolist(), dy.dtype)
    output[slice_key(begin, end, strides, masks)] = dy
    return output


def _padded_sizes(input: Array, paddings: Array) -> list[int]:
    return [size + sum(amounts) for size, amounts in zip(input.shape, paddings.tolist(), strict=True)]


@reference("Pad")
def pad(input: Array, paddings: Array) -> Array:
    output = zeros(_padded_sizes(input, paddings), input.dtype)
    output[_window(paddings[:, 0].tolist(), input.shape)] = input
    return output


@reference("PadV2")
def pad_v2(input: Array, paddings: Array, constant_values: Array) -> Array:
    output = np.full(_padded_sizes(input, paddings), constant_values, input.dtype)
    output[_window(paddings[:, 0].tolist(), input.shape)] = input
    return output


@reference("MirrorPad")
def mirror_pad(input: Array, paddings: Array, *, mode: str) -> Array:
    numpy_mode: Any = mode.lower()
    return np.pad(input, paddings, numpy_mode) if input.ndim else input  # type: ignore[no-any-return,unused-ignore]


@reference("MirrorPadGrad")
def mirror_pad_grad(input: Array, paddings: Array, *, mode: str) -> Array:
    edge = int(mode == "REFLECT")
    for axis, (before, after) in enumerate(paddings.tolist()):
        rows = input.swapaxes(0, axis)
        size = len(rows) - before - after
        inside = rows[before : before + size].copy()
        inside[edge : edge + before] += rows[:before][::-1]
        inside[size - edge - after : size - edge] += rows[before + size :][::-1]
        input = inside.swapaxes(0, axis)
    return input


@reference("ReverseV2")
def reverse(tensor: Array, axis: Array) -> Array:
    return np.flip(tensor, axis.tolist()) if axis.size else tensor


@reference("Roll")
def roll(input: Array, shift: Array, axis: Array) -> Array:
    return np.roll(input, shift.tolist(), axis.tolist()) if axis.size else input
