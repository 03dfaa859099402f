"""Pooling. A maximum or a sum over a box is taken one axis after another, and padding is never made."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from opreg.kernels.common import reference
from opreg.kernels.nn.convolution import widened
from opreg.schema.arrays import Array
from opreg.shapes.windows import Window, windows_of


class _Axis:
    """A window on an axis of a given size."""

    def __init__(self, number: int, size: int, window: Window) -> None:
        self.number, self.size, self.window = number, size, window
        self.places, self.before = int(window.places(size)), int(window.pads(size)[0])

    def taps(self) -> Iterator[tuple[slice, slice]]:
        """For each tap that ever meets the input, the places where it does, and the elements that it reads there."""
        stride, dilation, tap = self.window.stride, self.window.dilation, 0
        while tap < self.window.taps:
            offset = tap * dilation - self.before
            first, end = max(-(offset // stride), 0), min(-((offset - self.size) // stride), self.places)
            if end <= 0:
                return
            if first < end:
                start = first * stride + offset
                yield slice(first, end), slice(start, start + (end - first - 1) * stride + 1, stride)
                tap += 1
            else:  # On to the tap with which the last place that is not yet past the input reaches it.
                tap = -(((end - 1) * stride - self.before) // dilation)

    def at(self, part: slice) -> tuple[slice, ...]:
        return (slice(None),) * self.number + (part,)

    def full(self, like: Array, size: int, value: float) -> Array:
        return np.full((*like.shape[: self.number], size, *like.shape[self.number + 1 :]), value, like.dtype)

    def fold(self, function: np.ufunc, x: Array, start: float) -> Array:
        result = self.full(x, self.places, start)
        for places, elements in self.taps():
            function(result[self.at(places)], x[self.at(elements)], out=result[self.at(places)])
        return result

    def spread(self, x: Array) -> Array:
        """The transpose of a sum over the window."""
        result = self.full(x, self.size, 0)
        for places, elements in self.taps():
            result[self.at(elements)] += x[self.at(places)]
        return result


def _axes(shape: Sequence[int], attrs: Mapping[str, Any]) -> list[_Axis]:
    return [_Axis(i + 1, shape[i + 1], window) for i, window in enumerate(windows_of(attrs["window"], attrs))]


@reference("MaxPooling", fresh=True)
def max_pooling(input: Array, **attrs: Any) -> Array:
    lowest = np.iinfo(input.dtype).min if input.dtype.kind in "iu" else -np.inf
    for axis in _axes(input.shape, attrs):
        input = axis.fold(np.maximum, input, lowest)
    return input


@reference("ArgMaxPooling", fresh=True)
def arg_max_pooling(input: Array, **attrs: Any) -> Array:
    peaks, space = max_pooling(input, **attrs), input.shape[1:-1]
    has_nan = bool((peaks != peaks).any())
    numbers = np.arange(math.prod(space), dtype=np.int64).reshape(1, *space, 1)
    positions = np.full(peaks.shape, -1, np.int64)
    # Backwards, so that the first of equal elements is written last.
    for taps in itertools.product(*(list(axis.taps())[::-1] for axis in _axes(input.shape, attrs))):
        places, elements = ((slice(None), *parts) for parts in zip(*taps, strict=True))
        is_peak = input[elements] == peaks[places]
        if has_nan:
            is_peak |= np.isnan(input[elements])
        np.copyto(positions[places], numbers[elements], where=is_peak)
    return positions


def _counts(axes: list[_Axis], count_padding: bool, dtype: np.dtype[np.generic]) -> Array:
    """What each sum is divided by."""
    if count_padding:
        return np.array(math.prod(float(axis.window.taps) for axis in axes), dtype)
    counts = np.ones((1,) * (len(axes) + 2), dtype)
    for axis in axes:
        ones = axis.full(np.ones((1,) * counts.ndim, dtype), axis.size, 1)
        counts = counts * np.maximum(axis.fold(np.add, ones, 0), 1)
    return counts


@reference("AvgPooling", fresh=True)
def avg_pooling(input: Array, **attrs: Any) -> Array:
    axes, sums = _axes(input.shape, attrs), widened(input)
    for axis in axes:
        sums = axis.fold(np.add, sums, 0)
    sums /= _counts(axes, attrs["count_padding"], sums.dtype)
    return sums.astype(input.dtype, copy=False)


@reference("AvgPoolingGrad", fresh=True)
def avg_pooling_grad(input_shape: Array, grad: Array, **attrs: Any) -> Array:
    axes, shares = _axes(input_shape.tolist(), attrs), widened(grad)
    shares = shares / _counts(axes, attrs["count_padding"], shares.dtype)
    for axis in reversed(axes):
        shares = axis.spread(shares)
    return shares.astype(grad.dtype, copy=False)
