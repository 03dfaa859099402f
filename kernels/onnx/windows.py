"""Pooling and ConvTranspose. onnx's reference implementation goes wrong with `ceil_mode`, and with groups."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from opreg.kernels.onnx.arithmetic import working_dtype
from opreg.schema.arrays import Array


class _Axis(NamedTuple):
    size: int
    taps: int
    stride: int
    dilation: int
    before: int
    after: int
    places: int

    def slices(self) -> Iterator[tuple[int, slice, slice]]:
        """Each tap that ever meets the input, the places where it does, and the elements that it reads there."""
        for tap in range(self.taps):
            offset = tap * self.dilation - self.before
            first, end = max(-(offset // self.stride), 0), min(-((offset - self.size) // self.stride), self.places)
            if first < end:
                start = first * self.stride + offset
                yield tap, slice(first, end), slice(start, start + (end - first - 1) * self.stride + 1, self.stride)

    def counts(self, includes_padding: bool) -> Array:
        """Per place, the taps that count. Those that `ceil_mode` pushes past the padding never do."""
        positions = np.arange(self.places)[:, None] * self.stride + np.arange(self.taps) * self.dilation - self.before
        low, high = (-self.before, self.size + self.after) if includes_padding else (0, self.size)
        return np.asarray(((low <= positions) & (positions < high)).sum(1))


def _axes(x: Array, attrs: Mapping[str, Any]) -> list[_Axis]:
    rank, padding, axes = x.ndim - 2, attrs["auto_pad"] or "NOTSET", []
    strides, dilations = (attrs.get(name) or [1] * rank for name in ("strides", "dilations"))
    pads = (padding == "NOTSET" and attrs["pads"]) or [0] * (2 * rank)
    for i, (size, taps) in enumerate(zip(x.shape[2:], attrs["kernel_shape"], strict=True)):
        stride, reach, before, after = strides[i], (taps - 1) * dilations[i] + 1, pads[i], pads[rank + i]
        if padding.startswith("SAME"):
            total = max((-(-size // stride) - 1) * stride + reach - size, 0)
            before = (total + (padding == "SAME_LOWER")) // 2
            after = total - before
        whole, rest = divmod(size + before + after - reach, stride)
        has_partial = attrs.get("ceil_mode") and rest and (whole + 1) * stride < size + before
        axes.append(_Axis(size, taps, stride, dilations[i], before, after, whole + 1 + bool(has_partial)))
    return axes


def _taps(axes: list[_Axis]) -> Iterator[tuple[Any, Any, Any]]:
    """`_Axis.slices` over all axes, as keys."""
    for parts in itertools.product(*(axis.slices() for axis in axes)):
        tap, places, elements = zip(*parts, strict=True)
        yield tap, (..., *places), (..., *elements)


def _filled(x: Array, axes: list[_Axis], value: Any, dtype: Any) -> Array:
    return np.full((*x.shape[:2], *(axis.places for axis in axes)), value, dtype)


def _sums(x: Array, axes: list[_Axis]) -> Array:
    sums = _filled(x, axes, 0, working_dtype(x))
    for _, places, elements in _taps(axes):
        sums[places] += x[elements]
    return sums


def average_pool(X: Array, attrs: Mapping[str, Any]) -> Array:
    axes = _axes(X, attrs)
    counts = math.prod(np.ix_(*(axis.counts(attrs["count_include_pad"]) for axis in axes)))
    return np.asarray(_sums(X, axes) / np.maximum(counts, 1), X.dtype)


def lp_pool(X: Array, attrs: Mapping[str, Any]) -> Array:
    powers = np.abs(X.astype(np.float64)) ** attrs["p"]
    return np.asarray(_sums(powers, _axes(X, attrs)) ** (1 / attrs["p"]), X.dtype)


def max_pool(X: Array, attrs: Mapping[str, Any]) -> tuple[Array, Array | None]:
    axes = _axes(X, attrs)
    largest = _filled(X, axes, np.iinfo(X.dtype).min if X.dtype.kind in "iu" else -np.inf, X.dtype)
    for _, places, elements in _taps(axes):
        np.maximum(largest[places], X[elements], out=largest[places])
    if attrs["num_outputs"] < 2:
        return largest, None
    indices, positions = _filled(X, axes, -1, np.int64), np.arange(X.size).reshape(X.shape)
    if attrs["storage_order"]:  # Column-major within each channel.
        positions = positions.reshape(X.shape[:2] + X.shape[:1:-1]).transpose(0, 1, *range(X.ndim - 1, 1, -1))
    for _, places, elements in _taps(axes):
        is_first = (indices[places] < 0) & ((X[elements] == largest[places]) | (X[elements] != X[elements]))
        np.copyto(indices[places], positions[elements], where=is_first)
    return largest, indices


def conv_transpose(X: Array, W: Array, B: Array | None, attrs: Mapping[str, Any]) -> Array:
    """The roles turn round: the input's elements are the places of a window over the result."""
    rank, padding, group, axes = X.ndim - 2, attrs["auto_pad"] or "NOTSET", attrs["group"], []
    strides, dilations = (attrs[name] or [1] * rank for name in ("strides", "dilations"))
    pads, extras = (padding == "NOTSET" and attrs["pads"]) or [0] * (2 * rank), attrs["output_padding"] or [0] * rank
    for i, (places, taps) in enumerate(zip(X.shape[2:], W.shape[2:], strict=True)):
        full = (places - 1) * strides[i] + (taps - 1) * dilations[i] + 1 + extras[i]
        before, size = pads[i], full - pads[i] - pads[rank + i]
        if attrs["output_shape"] or padding.startswith("SAME"):
            size = attrs["output_shape"][i - rank] if attrs["output_shape"] else places * strides[i]
            before = (max(full - size, 0) + (padding != "SAME_UPPER")) // 2
        axes.append(_Axis(size, taps, strides[i], dilations[i], before, 0, places))
    dtype, (batch, channels) = working_dtype(X), X.shape[:2]
    x = X.astype(dtype, copy=False).reshape(batch, group, channels // group, math.prod(X.shape[2:]))
    result = np.zeros((batch, group * W.shape[1], *(axis.size for axis in axes)), dtype)
    for tap, places, elements in _taps(axes):
        weights = W[(..., *tap)].astype(dtype).reshape(group, channels // group, W.shape[1])
        result[elements] += (weights.swapaxes(1, 2) @ x).reshape(result.shape[:2] + X.shape[2:])[places]
    if B is not None:
        result += B.astype(dtype).reshape(len(B), *[1] * rank)
    return result.astype(X.dtype, copy=False)


KERNELS: dict[str, Callable[..., Any]] = {
    "AveragePool": average_pool,
    "ConvTranspose": conv_transpose,
    "LpPool": lp_pool,
    "MaxPool": max_pool,
}
