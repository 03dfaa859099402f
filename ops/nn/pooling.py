"""TensorFlow's pools, made of the primitives `MaxPooling` and `AvgPooling`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Dense, DTypeLike, Node, TensorLike, convert_to_tensor
from opreg.ops.array_tools import choice, rank_of
from opreg.ops.math.elementwise import FLOAT, REAL, named
from opreg.ops.nn.common import along, as_floats, cast, count_to, dims_of, product, with_rank
from opreg.ops.nn.layout import (
    ANY_PADDING,
    IMAGE_FORMAT,
    SIMPLE_PADDING,
    STRIDES,
    VOLUME_FORMAT,
    Padding,
    PerAxis,
    in_format,
    movement,
    movement_of,
    spatial,
    with_channels_last,
)
from opreg.registry import declare_op
from opreg.transforms import decomposition

_WINDOW = [
    "ksize: list(int)  # The window's size on each axis; 1 for the batch and the channels.",
    STRIDES,
]
_IMAGE, _VOLUME = [*_WINDOW, SIMPLE_PADDING, IMAGE_FORMAT], [*_WINDOW, SIMPLE_PADDING, VOLUME_FORMAT]
_PADDED_IMAGE = [*_WINDOW, *ANY_PADDING, IMAGE_FORMAT]
_MAX, _MEAN = f"T: {REAL} = DT_FLOAT", f"T: {FLOAT}"

declare_op("MaxPool", ["input: T"], ["output: T"], [_MAX, *_PADDED_IMAGE], doc="MaxPooling over two spatial axes.")
declare_op("MaxPool3D", ["input: T"], ["output: T"], [_MAX, *_VOLUME], doc="MaxPooling over three spatial axes.")
declare_op("AvgPool", ["value: T"], ["output: T"], [_MEAN, *_IMAGE], doc="AvgPooling over two spatial axes.")
declare_op("AvgPool3D", ["input: T"], ["output: T"], [_MEAN, *_VOLUME], doc="AvgPooling over three spatial axes.")
declare_op(
    "MaxPoolGrad",
    ["orig_input: T", "orig_output: T  # Ignored.", "grad: T"],
    ["output: T"],
    [_MAX, *_PADDED_IMAGE],
    doc="The gradient of MaxPool.",
)
declare_op(
    "MaxPool3DGrad",
    ["orig_input: TInput", "orig_output: TInput  # Ignored.", "grad: T"],
    ["output: T"],
    [f"T: {FLOAT} = DT_FLOAT", f"TInput: {FLOAT} = DT_FLOAT", *_VOLUME],
    doc="The gradient of MaxPool3D.",
)
for _op, _attrs in (("AvgPool", _IMAGE), ("AvgPool3D", _VOLUME)):
    _inputs = ["orig_input_shape: int32", "grad: T"]
    declare_op(f"{_op}Grad", _inputs, ["output: T"], [_MEAN, *_attrs], doc=f"The gradient of {_op}.")
declare_op(
    "MaxPoolWithArgmax",
    ["input: T  # `[batch, height, width, channels]`"],
    ["output: T", "argmax: Targmax  # Where each maximum is in its flattened image, or in the flattened batch."],
    [_MAX, *_WINDOW, SIMPLE_PADDING, "Targmax: {int32, int64} = DT_INT64", "include_batch_in_index: bool = false"],
    doc="MaxPool, and where its results came from.",
)


def _read(op: Node) -> tuple[str, dict[str, Any]]:
    """The node's data format, and the attrs of its primitive."""
    data_format = op.attrs.get("data_format", "NHWC")
    rank = len(data_format) - 2
    return data_format, {"window": spatial("ksize", op.attr("ksize"), rank, data_format), **movement_of(op, rank)}


def _primitive(is_max: bool) -> Callable[..., Dense]:
    return raw.MaxPooling if is_max else raw.AvgPooling


@decomposition("MaxPool")
@decomposition("MaxPool3D")
@decomposition("AvgPool")
@decomposition("AvgPool3D")
def pool_images(op: Node) -> Dense:
    data_format, attrs = _read(op)
    x, primitive = with_rank(op.inputs[0], len(data_format), "the input"), _primitive(op.type.startswith("Max"))
    return in_format(data_format, lambda x: primitive(x, **attrs), x)


@decomposition("MaxPoolGrad")
@decomposition("MaxPool3DGrad")
def max_pool_backprop(op: Node) -> Dense:
    data_format, attrs = _read(op)
    x, grad = (with_rank(op.inputs[position], len(data_format), "each input") for position in (0, 2))
    dtype = np.promote_types(x.dtype, grad.dtype)
    y = in_format(data_format, lambda x, grad: raw.MaxPoolingGrad(x, grad, **attrs), cast(x, dtype), cast(grad, dtype))
    return cast(y, grad.dtype)


@decomposition("AvgPoolGrad")
@decomposition("AvgPool3DGrad")
def avg_pool_backprop(op: Node) -> Dense:
    data_format, attrs = _read(op)
    shape = with_channels_last(op.inputs[0], len(data_format) - 2, data_format)
    grad = with_rank(op.inputs[1], len(data_format), "grad")
    return in_format(data_format, lambda grad: raw.AvgPoolingGrad(shape, grad, **attrs), grad)


@decomposition("MaxPoolWithArgmax")
def max_pool_and_positions(op: Node) -> tuple[Dense, Dense]:
    x, attrs = with_rank(op.inputs[0], 4, "input"), _read(op)[1]
    batch, *image = dims_of(x)
    positions = raw.Mul(raw.ArgMaxPooling(x, **attrs), image[-1]) + count_to(image[-1])
    if op.attr("include_batch_in_index"):
        positions = positions + along(raw.Mul(count_to(batch), product(image)), 0, 4)
    return raw.MaxPooling(x, **attrs), cast(positions, op.attr("Targmax"))


def _pool(
    is_max: bool,
    input: TensorLike,
    rank: int | None,
    window: PerAxis,
    strides: PerAxis,
    padding: Padding,
    data_format: str | None,
    dilations: PerAxis = None,
) -> Dense:
    x = convert_to_tensor(input) if is_max else as_floats(input)
    if rank is None:
        rank = len(data_format) - 2 if data_format else max(rank_of(x, "a pool") - 2, 1)
    attrs = movement(rank, strides, padding, data_format, dilations)
    attrs["window"] = spatial("the window", window, rank, data_format)
    return in_format(data_format, lambda x: _primitive(is_max)(x, **attrs), with_rank(x, rank + 2, "input"))


class Pool(Protocol):
    def __call__(
        self,
        input: TensorLike,
        ksize: PerAxis,
        strides: PerAxis,
        padding: Padding,
        data_format: str | None = ...,
        name: str | None = None,
    ) -> Dense: ...


def _pool_function(is_max: bool, default_format: str | None = None) -> Pool:
    rank = None if default_format is None else len(default_format) - 2

    def function(
        input: TensorLike,
        ksize: PerAxis,
        strides: PerAxis,
        padding: Padding,
        data_format: str | None = default_format,
        name: str | None = None,
    ) -> Dense:
        return convert_to_tensor(_pool(is_max, input, rank, ksize, strides, padding, data_format), name=name)

    name = ("max_pool" if is_max else "avg_pool") + (f"{rank}d" if rank else "")
    doc = f"The {'maximum' if is_max else 'mean'} of each window, without its padding. The rest is as in `convolution`."
    return named(function, name, doc, __name__)


max_pool, avg_pool = _pool_function(True), _pool_function(False)
max_pool1d, avg_pool1d = _pool_function(True, "NWC"), _pool_function(False, "NWC")
max_pool2d, avg_pool2d = _pool_function(True, "NHWC"), _pool_function(False, "NHWC")
max_pool3d, avg_pool3d = _pool_function(True, "NDHWC"), _pool_function(False, "NDHWC")


def pool(
    input: TensorLike,
    window_shape: PerAxis,
    pooling_type: str,
    strides: PerAxis = None,
    padding: Padding = "VALID",
    data_format: str | None = None,
    dilations: PerAxis = None,
    name: str | None = None,
) -> Dense:
    """`max_pool` or `avg_pool`, as `pooling_type` is "MAX" or "AVG", with dilations."""
    is_max = choice("pooling_type", pooling_type, ("MAX", "AVG")) == "MAX"
    y = _pool(is_max, input, None, window_shape, strides, padding, data_format, dilations)
    return convert_to_tensor(y, name=name)


def max_pool_with_argmax(
    input: TensorLike,
    ksize: PerAxis,
    strides: PerAxis,
    padding: str,
    data_format: str = "NHWC",
    output_dtype: DTypeLike = "int64",
    include_batch_in_index: bool = False,
    name: str | None = None,
) -> tuple[Dense, Dense]:
    """`max_pool2d`, and where each maximum is in its flattened image, or in the flattened batch."""
    choice("data_format", data_format, ("NHWC",))
    return raw.MaxPoolWithArgmax(
        input,
        ksize=[1, *spatial("ksize", ksize, 2, None), 1],
        strides=[1, *spatial("strides", strides, 2, None), 1],
        padding=padding,
        Targmax=output_dtype,
        include_batch_in_index=include_batch_in_index,
        name=name,
    )
