"""The primitives that slide a window over `[batch, *space, channels]`, and their gradients.

All other convolutions and pools are made of these. Those that keep their channels first are transposed around them.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import sizes_of
from opreg.ops.math.elementwise import FLOAT, REAL
from opreg.registry import declare_op, gradient, not_differentiable
from opreg.transforms import decomposition

_MOVEMENT = [
    "strides: list(int) = []  # One per spatial axis, or none for 1.",
    "dilations: list(int) = []  # The distance between taps; likewise.",
    "padding: {'EXPLICIT', 'SAME', 'SAME_LOWER'} = 'EXPLICIT'  # SAME gives `ceil(size / stride)` places, and pads an"
    " odd element after the axis; SAME_LOWER pads it before.",
    "pads: list(int) = []  # If EXPLICIT, before and after the first spatial axis, then the second, and so on.",
]
CONVOLVED = "{half, float, double, int32, int64}"
_CONVOLUTION = [f"T: {CONVOLVED}", *_MOVEMENT]
_POOL = ["window: list(int)  # The number of taps along each spatial axis.", *_MOVEMENT]
_AVERAGE = [f"T: {FLOAT}", *_POOL, "count_padding: bool = false  # Whether padding counts, as zeros."]
_INPUT = "input: T  # `[batch, *space, channels]`"

declare_op(
    "Convolution",
    [_INPUT, "filter: T  # `[*window, channels / groups, filters]`"],
    ["output: T  # `[batch, *places, filters]`"],
    _CONVOLUTION,
    doc="Correlates `input`, padded with zeros, with each filter. If the filters have fewer channels than the input,"
    " both split into groups, and each group of filters reads its own group of channels.",
)
declare_op(
    "ConvolutionInputGrad",
    ["input_shape: int64", "filter: T", "grad: T  # Of the shape of Convolution's output."],
    ["output: T  # Of shape input_shape."],
    _CONVOLUTION,
    doc="The gradient of Convolution's input, which is the transposed convolution.",
)
declare_op(
    "ConvolutionFilterGrad",
    ["input: T", "filter_shape: int64", "grad: T  # Of the shape of Convolution's output."],
    ["output: T  # Of shape filter_shape."],
    _CONVOLUTION,
    doc="The gradient of Convolution's filter.",
)
declare_op(
    "MaxPooling",
    [_INPUT],
    ["output: T  # `[batch, *places, channels]`"],
    [f"T: {REAL}", *_POOL],
    doc="The largest element in each window, or NaN if it has one. Padding counts as the lowest value of `T`.",
)
declare_op(
    "ArgMaxPooling",
    [_INPUT],
    ["positions: int64  # `[batch, *places, channels]`"],
    [f"T: {REAL}", *_POOL],
    doc="Where in the flattened `space` each result of MaxPooling first occurs in its window; -1 for padding alone.",
)
declare_op(
    "MaxPoolingGrad",
    [_INPUT, "grad: T  # Of the shape of MaxPooling's output."],
    ["output: T"],
    [f"T: {REAL}", *_POOL],
    doc="Adds each element of `grad` to the place that ArgMaxPooling names.",
)
declare_op(
    "AvgPooling",
    [_INPUT],
    ["output: T  # `[batch, *places, channels]`"],
    _AVERAGE,
    doc="The mean of each window. One that holds padding alone gives 0.",
)
declare_op(
    "AvgPoolingGrad",
    ["input_shape: int64", "grad: T  # Of the shape of AvgPooling's output."],
    ["output: T  # Of shape input_shape."],
    _AVERAGE,
    doc="The gradient of AvgPooling.",
)
not_differentiable("ArgMaxPooling")


def _settings(op: Node) -> dict[str, Any]:
    return {name: value for name, value in op.attrs.items() if name != "T"}


@gradient("Convolution")
def convolution_grad(op: Node, grad: Tensor) -> tuple[Tensor, Tensor]:
    x, filters = op.inputs
    d_x = raw.ConvolutionInputGrad(sizes_of(x), filters, grad, **_settings(op))
    return d_x, raw.ConvolutionFilterGrad(x, sizes_of(filters), grad, **_settings(op))


@gradient("ConvolutionInputGrad")
def convolution_input_grad_grad(op: Node, grad: Tensor) -> tuple[None, Tensor, Tensor]:
    _, filters, d_y = op.inputs
    d_filters = raw.ConvolutionFilterGrad(grad, sizes_of(filters), d_y, **_settings(op))
    return None, d_filters, raw.Convolution(grad, filters, **_settings(op))


@gradient("ConvolutionFilterGrad")
def convolution_filter_grad_grad(op: Node, grad: Tensor) -> tuple[Tensor, None, Tensor]:
    x, _, d_y = op.inputs
    d_x = raw.ConvolutionInputGrad(sizes_of(x), grad, d_y, **_settings(op))
    return d_x, None, raw.Convolution(x, grad, **_settings(op))


@gradient("MaxPooling")
def max_pooling_grad(op: Node, grad: Tensor) -> Tensor:
    return raw.MaxPoolingGrad(op.inputs[0], grad, **_settings(op))


def _flat_peaks(x: Tensor, settings: Mapping[str, Any]) -> Tensor:
    """ArgMaxPooling's positions in all of `x`, flattened. Those in padding are negative."""
    rank, sizes = len(settings["window"]), sizes_of(x)
    positions = raw.ArgMaxPooling(x, **settings)
    images = raw.Reshape(raw.Range(0, sizes[0], 1), [sizes[0], *[1] * (rank + 1)])
    area = math.prod(sizes[axis + 1] for axis in range(rank))
    flat = (images * area + positions) * sizes[-1] + raw.Range(0, sizes[-1], 1)
    return raw.SelectV2(positions < 0, positions, flat)


@decomposition("MaxPoolingGrad")
def scatter_to_peaks(op: Node) -> Tensor:
    x, grad = op.inputs
    sums = raw.UnsortedSegmentSum(grad, _flat_peaks(x, _settings(op)), raw.Size(x, out_type="int64"))
    return raw.Reshape(sums, sizes_of(x))


def gather_from_peaks(x: Tensor, values: Tensor, settings: Mapping[str, Any]) -> Tensor:
    """The elements of `values`, which is shaped like `x`, in the places where MaxPooling reads `x`."""
    flat = raw.Reshape(raw.CheckShape(values, sizes_of(x)), [raw.Size(x, out_type="int64")])
    return raw.GatherV2(raw.Pad(flat, [[1, 0]]), _flat_peaks(x, settings) + 1, 0)  # Padding reads a zero.


@gradient("MaxPoolingGrad")
def max_pooling_grad_grad(op: Node, grad: Tensor) -> tuple[Tensor, Tensor]:
    x = op.inputs[0]
    return raw.ZerosLike(x), gather_from_peaks(x, grad, _settings(op))


@gradient("AvgPooling")
def avg_pooling_grad(op: Node, grad: Tensor) -> Tensor:
    return raw.AvgPoolingGrad(sizes_of(op.inputs[0]), grad, **_settings(op))


@gradient("AvgPoolingGrad")
def avg_pooling_grad_grad(op: Node, grad: Tensor) -> tuple[None, Tensor]:
    return None, raw.AvgPooling(grad, **_settings(op))
