"""Convolutions of bytes, as integer products of the input's patches with the filters."""

from __future__ import annotations

import math

import numpy as np

from opreg import builtin_ops as raw
from opreg.formats.onnx.windows import read_windows
from opreg.graph import Node, Tensor
from opreg.ops.onnx.calling import attrs_among, named_inputs, onnx_op
from opreg.ops.onnx.common import FLOAT32, INT64, along, arange, cast, move_axis, reshape, scalar
from opreg.ops.onnx.quantisation import optional_scalar, quantised, saturate, zero_or
from opreg.shapes import DimLike, is_provably_equal

WINDOW_ATTRS = "auto_pad kernel_shape pads strides dilations group ceil_mode count_include_pad"
_EXACT_TERMS = 256  # This many products of two 9-bit differences sum exactly in float32.


def _patches(op: Node, x: Tensor, kernel: list[DimLike], zero_point: Tensor | None) -> tuple[Tensor, list[DimLike]]:
    """Channels-last `x` as `[batch, places, taps, channels]`, and the number of places along each axis."""
    windows, space = read_windows(op.attrs, kernel), list(x.shape[1:-1])
    paddings = [list(window.pads(size)) for window, size in zip(windows, space, strict=True)]
    counts = [window.places(size) for window, size in zip(windows, space, strict=True)]
    positions = reshape(arange(0, 1), [1, 1])  # In the padded input, with its spatial axes flat.
    for axis, window in enumerate(windows):
        steps = arange(0, counts[axis])[:, None, None] * window.stride + arange(0, window.taps) * window.dilation
        positions = positions[:, None, :, None] * (space[axis] + sum(paddings[axis])) + steps
        positions = reshape(positions, [math.prod(counts[: axis + 1]), math.prod(kernel[: axis + 1])])
    if any(not is_provably_equal(size, 0) for pair in paddings for size in pair):
        x = raw.PadV2(x, [[0, 0], *paddings, [0, 0]], zero_or(optional_scalar(zero_point), x), Tpaddings=INT64)
    return raw.GatherV2(reshape(x, [x.shape[0], x.shape[1:-1].num_elements(), x.shape[-1]]), positions, 1), counts


def _by_patches(op: Node, x: Tensor, w: Tensor, x_zero_point: Tensor | None, w_zero_point: Tensor | None) -> Tensor:
    """`x` and the result have their channels last."""
    (filters, channels, *kernel), groups = w.shape, op.attr("group")
    patches, counts = _patches(op, x, kernel, x_zero_point)
    places, taps = x.shape[0] * math.prod(counts), math.prod(kernel)
    rows = move_axis(reshape(patches, [places, taps, groups, channels]), 2, 0)
    rows = reshape(rows, [groups, places, taps * channels])
    by_group = raw.Transpose(reshape(w, [groups, filters // groups, channels, taps]), [0, 3, 2, 1])
    columns = reshape(by_group, [groups, taps * channels, filters // groups])
    w_zero_points = reshape(raw.BroadcastTo(zero_or(w_zero_point, w), [filters]), [groups, 1, filters // groups])
    sums = raw.IntegerMatMul(rows, columns, zero_or(optional_scalar(x_zero_point), x), w_zero_points)
    return reshape(move_axis(sums, 0, 1), [x.shape[0], *counts, filters])


@quantised("ConvInteger")
def conv_integer(op: Node) -> Tensor:
    given, channel_axis = named_inputs(op), -1 if op.attrs.get("channels_last") else 1
    x, w, x_zero_point, w_zero_point = given["x"], given["w"], given.get("x_zero_point"), given.get("w_zero_point")
    terms = w.shape[1:].num_elements()
    if not (is_provably_equal(w.shape[1], 1) and isinstance(terms, int) and terms <= _EXACT_TERMS):
        sums = _by_patches(op, move_axis(x, channel_axis, -1), w, x_zero_point, w_zero_point)
        return move_axis(sums, -1, channel_axis)
    # A depthwise filter is no matrix to speak of.
    x, w = cast(move_axis(x, channel_axis, 1), FLOAT32), cast(w, FLOAT32)
    x = x if x_zero_point is None else x - cast(scalar(x_zero_point), FLOAT32)
    w = w if w_zero_point is None else w - along(cast(w_zero_point, FLOAT32), 0, len(w.shape))
    sums = cast(onnx_op("Conv", x, w, **attrs_among(op, WINDOW_ATTRS)), np.dtype("int32"))
    return move_axis(sums, 1, channel_axis)


@quantised("QLinearConv")
def q_linear_conv(op: Node) -> Tensor:
    x, x_scale, _, _, w_scale, _, y_scale, y_zero_point, bias = op.inputs
    sums, axis = conv_integer(op), -1 if op.attrs.get("channels_last") else 1
    sums = sums if bias is None else sums + along(bias, axis, x.ndim)
    scale = along(scalar(x_scale) * w_scale / scalar(y_scale), axis, x.ndim)
    return saturate(cast(sums, FLOAT32) * scale, scalar(y_zero_point), y_zero_point.dtype)
