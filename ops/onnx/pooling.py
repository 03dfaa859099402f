"""ONNX's pools, which keep their channels first."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError
from opreg.formats.onnx.schemas import NUM_OUTPUTS
from opreg.formats.onnx.windows import read_windows
from opreg.graph import Dense, Node
from opreg.ops.nn.common import along, cast_like, count_to, dims_of, product
from opreg.ops.nn.layout import channels_first, channels_last
from opreg.ops.onnx.common import computes, decomposes
from opreg.shapes.dim import is_same
from opreg.shapes.windows import Window, attrs_of

_FIRST_DILATED_AVERAGE = 19


def _given_windows(op: Node) -> list[Window]:
    return read_windows(op.attrs, op.attr("kernel_shape"))


def _windows(op: Node) -> list[Window]:
    """As in ONNX Runtime, a window that is larger than a fixed size hangs over its end even without `ceil_mode`."""
    axes = zip(_given_windows(op), dims_of(op.inputs[0])[2:], strict=True)
    rounds_up = op.attrs.get("ceil_mode")
    return [window.rounding_up() if rounds_up or is_same(window.places(size), 0) else window for window, size in axes]


def _settings(windows: list[Window]) -> dict[str, Any]:
    return {"window": [window.taps for window in windows], **attrs_of(windows)}


@decomposes("MaxPool")
def max_pool(op: Node) -> Dense | tuple[Dense, Dense]:
    x, settings = channels_last(op.inputs[0]), _settings(_windows(op))
    y = channels_first(raw.MaxPooling(x, **settings))
    if op.attrs.get(NUM_OUTPUTS, 1) < 2:
        return y
    batch, *space, channels = dims_of(x)
    found = positions = channels_first(raw.ArgMaxPooling(x, **settings))
    if op.attr("storage_order"):  # Column-major within each channel.
        rest, positions = found, raw.ZerosLike(found)
        for size in reversed(space):
            rest, positions = raw.FloorDiv(rest, size), raw.Mul(positions, size) + raw.FloorMod(rest, size)
    planes = along(raw.Reshape(count_to(batch * channels), [batch, channels]), 1, x.ndim)
    return y, raw.SelectV2(found < 0, found, raw.Mul(planes, product(space)) + positions)


@computes("AveragePool")
def average_pool(op: Node) -> Dense:
    x, windows = channels_last(op.inputs[0]), _windows(op)
    count_padding = bool(op.attrs.get("count_include_pad"))
    counts_overhang = op.op_def.version < _FIRST_DILATED_AVERAGE and not op.attrs.get("ceil_mode")
    given = windows if counts_overhang else _given_windows(op)
    overhangs = [window.after - original.after for window, original in zip(windows, given, strict=True)]
    if count_padding and max(overhangs) > 0:  # What `ceil_mode` adds to the padding never counts.
        pads = [[window.before, min(window.after, own.after)] for window, own in zip(windows, given, strict=True)]
        x = raw.Pad(x, [[0, 0], *pads, [0, 0]]) if any(map(any, pads)) else x
        windows = [attrs.evolve(w, before=0, after=max(extra, 0)) for w, extra in zip(windows, overhangs, strict=True)]
        count_padding = False
    return channels_first(raw.AvgPooling(x, count_padding=count_padding, **_settings(windows)))


def lp_norm(x: Dense, p: float, add_up: Callable[[Dense], Dense]) -> Dense:
    """`add_up(abs(x)**p)**(1/p)`, whose gradient at 0 is 0."""
    if p <= 0:
        raise InvalidArgumentError(f"p must be positive, got {p}")
    if p == 1:
        return add_up(raw.Abs(x))
    sums = add_up(raw.Square(x) if p == 2 else raw.Pow(raw.Abs(x), p))
    is_zero = raw.Equal(sums, 0)
    safe = raw.SelectV2(is_zero, 1, sums)
    return raw.SelectV2(is_zero, 0, raw.Sqrt(safe) if p == 2 else raw.Pow(safe, 1 / p))


@computes("LpPool")
def lp_pool(op: Node) -> Dense:
    def add_up(powers: Dense) -> Dense:
        means = raw.AvgPooling(powers, count_padding=True, **_settings(_windows(op)))
        return raw.Mul(means, float(product(op.attr("kernel_shape"))))

    return channels_first(lp_norm(channels_last(op.inputs[0]), op.attr("p"), add_up))


@computes("GlobalAveragePool GlobalMaxPool GlobalLpPool")
def global_pool(op: Node) -> Dense:
    x = channels_last(op.inputs[0])
    space = np.arange(1, x.ndim - 1)
    if op.type.endswith("LpPool"):
        y = lp_norm(x, op.attr("p"), lambda powers: raw.Sum(powers, space, keep_dims=True))
    else:
        y = (raw.Max if op.type.endswith("MaxPool") else raw.Mean)(x, space, keep_dims=True)
    return channels_first(y)


@decomposes("MaxUnpool")
def max_unpool(op: Node) -> Dense:
    x, indices, shape = op.inputs
    dims = dims_of(x)
    if shape is None:
        shape = dims[:2] + [window.covered(places) for window, places in zip(_given_windows(op), dims[2:], strict=True)]
    zeros = raw.Fill(raw.Prod(raw.Cast(shape, DstT="int64"), 0, keep_dims=True), cast_like(0, x))
    flat = raw.TensorScatterUpdate(zeros, raw.Reshape(indices, [product(dims), 1]), raw.Reshape(x, [product(dims)]))
    return raw.Reshape(flat, shape)
