"""Convolutions and pools.

Where ONNX Runtime has the op, the form is that op between two transposes, which a runtime cancels from layer to layer.
Other dtypes and most gradients gather each window's elements instead.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import NotKnownError
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import as_int64
from opreg.ops.export.calling import converted, form, onnx
from opreg.ops.export.common import (
    Int,
    arange,
    concat,
    cut,
    elements,
    expand_dims,
    filled,
    fixed_size,
    product,
    rank,
    reshaped,
    shape,
    take,
    vector,
    where,
)
from opreg.ops.onnx.common import FLOAT16, FLOAT32, dtype_of, is_integer, move_axis, widened
from opreg.shapes.windows import windows_of

_MOST_AXES = 3  # Of ONNX Runtime's pools.


class _Geometry:
    """How the op's window moves over `[batch, *space, channels]`."""

    def __init__(self, op: Node, sizes: Tensor, taps: Sequence[Int]) -> None:
        self.batch, *self.space, self.channels = elements(sizes)
        self.taps, self.windows = list(taps), windows_of([1] * len(taps), op.attrs)
        self.places: list[Int] = []
        self.before: list[Int] = []
        self.after: list[Int] = []
        for window, length, count in zip(self.windows, self.space, taps, strict=True):
            reach = (count - 1) * window.dilation + 1
            before, after = (
                (window.before, window.after) if not window.is_same else _same_pads(op, window.stride, reach, length)
            )
            self.places.append((length + before + after - reach) // window.stride + 1)
            self.before.append(before)
            self.after.append(after)

    @property
    def movement(self) -> dict[str, list[int]]:
        return {"strides": [w.stride for w in self.windows], "dilations": [w.dilation for w in self.windows]}

    @property
    def fixed_pads(self) -> list[int] | None:
        pads = [pad for pad in (*self.before, *self.after) if isinstance(pad, int)]
        return pads if len(pads) == 2 * len(self.space) else None

    @property
    def fits_a_pool(self) -> bool:
        """ONNX Runtime's pools take no window that could meet padding alone."""
        pads, is_dense = self.fixed_pads, all(window.dilation == 1 for window in self.windows)
        return pads is not None and is_dense and all(pad < taps for pad, taps in zip(pads, self.taps * 2, strict=True))

    def padded(self, x: Tensor, value: float) -> Tensor:
        return onnx("Pad", x, vector(0, *self.before, 0, 0, *self.after, 0), np.array(value, x.dtype))

    def positions(self) -> Tensor:
        """`[places, taps]`: where each tap reads the flattened space, or -1 for padding."""
        positions, count = filled(0), len(self.space)
        for i, window in enumerate(self.windows):
            along = expand_dims(arange(self.places[i]), 1) * window.stride + arange(self.taps[i]) * window.dilation
            along = expand_dims(along - self.before[i], *(a for a in range(2 * count) if a not in (i, count + i)))
            is_inside = (positions >= 0) & (along >= 0) & (along < self.space[i])
            positions = where(is_inside, positions * self.space[i] + along, -1)
        return onnx("Flatten", positions, axis=count)

    def patches(self, x: Tensor, padding: float) -> Tensor:
        """`[batch, places, taps, channels]`"""
        rows = reshaped(x, self.batch, math.prod(self.space), self.channels)
        return take(
            concat(rows, filled(np.array(padding, x.dtype), self.batch, 1, self.channels), axis=1), self.positions(), 1
        )

    def spread(self, patches: Tensor) -> Tensor:
        """The transpose of `patches`."""
        sizes = vector(self.batch, math.prod(self.space) + 1, self.channels)
        sums = cut(raw.GatherV2Gradient(sizes, self.positions(), 1, patches), 0, -1, 1)
        return reshaped(sums, self.batch, *self.space, self.channels)

    def unflattened(self, x: Tensor, channels: Int) -> Tensor:
        return reshaped(x, self.batch, *self.places, channels)


def _same_pads(op: Node, stride: int, reach: Int, length: Int) -> tuple[Int, Int]:
    lacking = reach - 1 if stride == 1 else ((length + stride - 1) // stride - 1) * stride + reach - length
    total = max(lacking, 0) if isinstance(lacking, int) else raw.Maximum(lacking, 0)
    before = (total + 1) // 2 if op.attr("padding") == "SAME_LOWER" else total // 2
    return before, total - before


def _is_native(x: Tensor) -> bool:
    return x.dtype in (FLOAT16, FLOAT32) and rank(x) - 2 <= _MOST_AXES


def _with_channels_first(name: str, x: Tensor, *others: Tensor, **attrs: object) -> Tensor:
    return move_axis(onnx(name, move_axis(x, rank(x) - 1, 1), *others, **attrs), 1, -1)


class _Convolution(_Geometry):
    """As products of one matrix per group."""

    def __init__(self, op: Node, sizes: Tensor, filter_sizes: Tensor) -> None:
        *taps, self.per_group, self.filters = elements(filter_sizes)
        super().__init__(op, sizes, taps)
        self.groups = self.channels // self.per_group
        self.rows, self.area = self.batch * math.prod(self.places), math.prod(taps)

    def columns(self, x: Tensor) -> Tensor:
        """`[groups, rows, taps * channels per group]`"""
        patches = reshaped(self.patches(widened(x), 0), self.rows, self.area, self.groups, self.per_group)
        return reshaped(move_axis(patches, 2, 0), self.groups, self.rows, self.area * self.per_group)

    def by_group(self, x: Tensor) -> Tensor:
        """`[..., filters]` as `[groups, rows, filters per group]`."""
        return move_axis(reshaped(widened(x), product(shape(x, 0, -1)), self.groups, self.filters // self.groups), 1, 0)


def _native_groups(x: Tensor, filters: Tensor) -> int | None:
    """None unless ONNX's own convolution can be used, which has their number as an attr."""
    with suppress(NotKnownError):
        return fixed_size(x, -1) // fixed_size(filters, -2) if _is_native(x) else None
    return None


def _as_onnx_filters(filters: Tensor) -> Tensor:
    return raw.Transpose(filters, [rank(filters) - 1, rank(filters) - 2, *range(rank(filters) - 2)])


@form("Convolution")
def convolution(op: Node) -> Tensor:
    x, filters = op.inputs
    layout = _Convolution(op, shape(x), shape(filters))
    if groups := _native_groups(x, filters):
        padded = layout.padded(x, 0) if layout.fixed_pads is None else x
        weights = _as_onnx_filters(filters)
        return _with_channels_first("Conv", padded, weights, group=groups, pads=layout.fixed_pads, **layout.movement)
    sums = move_axis(raw.BatchMatMulV2(layout.columns(x), layout.by_group(filters)), 0, 1)
    return converted(layout.unflattened(sums, layout.filters), x.dtype)


@form("ConvolutionFilterGrad")
def convolution_filter_grad(op: Node) -> Tensor:
    x, sizes, grad = op.inputs
    layout = _Convolution(op, shape(x), sizes)
    sums = raw.BatchMatMulV2(layout.columns(x), layout.by_group(grad), adj_x=True)
    return converted(reshaped(move_axis(sums, 0, 1), sizes), x.dtype)


@form("ConvolutionInputGrad")
def convolution_input_grad(op: Node) -> Tensor:
    sizes, filters, grad = op.inputs
    layout = _Convolution(op, sizes, shape(filters))
    if groups := _native_groups(op.outputs[0], filters):
        full = _with_channels_first("ConvTranspose", grad, _as_onnx_filters(filters), group=groups, **layout.movement)
        # The last elements may lie past the last window.
        full = onnx("Pad", full, vector([0] * (rank(grad) + 1), layout.movement["strides"], 0))
        starts = vector(0, *layout.before, 0)
        return onnx("Slice", full, starts, starts + sizes)
    columns = raw.BatchMatMulV2(layout.by_group(grad), layout.by_group(filters), adj_y=True)
    patches = move_axis(reshaped(columns, layout.groups, layout.rows, layout.area, layout.per_group), 0, 2)
    patches = reshaped(patches, layout.batch, math.prod(layout.places), layout.area, layout.channels)
    return converted(layout.spread(patches), grad.dtype)


def _lowest(x: Tensor) -> float:
    return np.iinfo(dtype_of(x)).min if is_integer(x) else -math.inf


@form("MaxPooling")
def max_pooling(op: Node) -> Tensor:
    (x,), window = op.inputs, op.attr("window")
    layout = _Geometry(op, shape(x), window)
    if not _is_native(x):
        return layout.unflattened(raw.Max(layout.patches(x, _lowest(x)), 2), layout.channels)
    padded, pads = (x, layout.fixed_pads) if layout.fits_a_pool else (layout.padded(x, -math.inf), None)
    return _with_channels_first("MaxPool", padded, kernel_shape=window, pads=pads, **layout.movement)


@form("ArgMaxPooling")
def arg_max_pooling(op: Node) -> Tensor:
    (x,) = op.inputs
    layout = _Geometry(op, shape(x), op.attr("window"))
    patches, positions = layout.patches(x, _lowest(x)), expand_dims(layout.positions(), -1)
    is_peak = raw.Equal(patches, raw.Max(patches, 2, keep_dims=True)) | raw.NotEqual(patches, patches)
    area = as_int64(math.prod(layout.space))
    first = raw.Min(where(is_peak & (positions >= 0), positions, area), 2)
    return layout.unflattened(where(first < area, first, -1), layout.channels)


def _divisors(op: Node, layout: _Geometry, like: Tensor) -> Tensor:
    """`[places, 1]`"""
    is_counted = layout.positions() >= (-1 if op.attr("count_padding") else 0)
    return raw.Maximum(raw.Sum(converted(is_counted, dtype_of(like)), 1, keep_dims=True), 1)


@form("AvgPooling")
def avg_pooling(op: Node) -> Tensor:
    (x,), window = op.inputs, op.attr("window")
    layout = _Geometry(op, shape(x), window)
    if _is_native(x) and layout.fits_a_pool:
        attrs = {"pads": layout.fixed_pads, "count_include_pad": int(op.attr("count_padding"))}
        return _with_channels_first("AveragePool", x, kernel_shape=window, **attrs, **layout.movement)
    sums = raw.Sum(layout.patches(widened(x), 0), 2)
    return converted(layout.unflattened(sums / _divisors(op, layout, sums), layout.channels), x.dtype)


@form("AvgPoolingGrad")
def avg_pooling_grad(op: Node) -> Tensor:
    (sizes, grad), window = op.inputs, op.attr("window")
    layout = _Geometry(op, sizes, window)
    shares = reshaped(widened(grad), layout.batch, math.prod(layout.places), layout.channels)
    shares = expand_dims(shares / _divisors(op, layout, shares), 2)
    return converted(layout.spread(filled(shares, 1, 1, math.prod(window), 1)), grad.dtype)
