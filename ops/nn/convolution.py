"""TensorFlow's convolutions, made of the primitive `Convolution` and its gradients."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from opreg import builtin_ops as raw
from opreg.errors import ShapeError
from opreg.graph import Dense, Node, TensorLike, TensorOrArray, convert_to_tensor
from opreg.ops.array_tools import rank_of
from opreg.ops.math.elementwise import convert_together
from opreg.ops.nn.common import cast, dims_of, product, with_rank
from opreg.ops.nn.layout import (
    ANY_PADDING,
    IMAGE_FORMAT,
    SIMPLE_PADDING,
    STRIDES,
    VOLUME_FORMAT,
    Padding,
    PerAxis,
    channels_last,
    has_channels_first,
    in_format,
    movement,
    movement_of,
    with_channels_last,
)
from opreg.ops.nn.windows import CONVOLVED
from opreg.registry import declare_op
from opreg.shapes import DimLike
from opreg.transforms import decomposition

_IMAGE = [f"T: {CONVOLVED}", STRIDES, *ANY_PADDING, IMAGE_FORMAT, "dilations: list(int) = [1, 1, 1, 1]"]
_VOLUME = [f"T: {CONVOLVED}", STRIDES, SIMPLE_PADDING, VOLUME_FORMAT, "dilations: list(int) = [1, 1, 1, 1, 1]"]


def _declare(op: str, suffix: str, filter_shape: str, attrs: list[str], doc: str, sizes: str = "int32") -> None:
    """A convolution and its two gradient ops."""
    declare_op(op, ["input: T", f"filter: T  # `[{filter_shape}]`"], ["output: T"], attrs, doc=doc)
    declare_op(
        f"{op}BackpropInput{suffix}",
        [f"input_sizes: {sizes}", "filter: T", "out_backprop: T"],
        ["output: T"],
        attrs if sizes == "int32" else [*attrs, f"{sizes}: {{int32, int64}} = DT_INT32"],
        doc=f"The gradient of {op}'s input, which is the transposed convolution.",
    )
    inputs = ["input: T", "filter_sizes: int32", "out_backprop: T"]
    declare_op(f"{op}BackpropFilter{suffix}", inputs, ["output: T"], attrs, doc=f"The gradient of {op}'s filter.")


_declare(
    "Conv2D",
    "",
    "height, width, channels / groups, filters",
    [*_IMAGE, "use_cudnn_on_gpu: bool = true  # Ignored."],
    "Convolution over two spatial axes.",
)
_declare(
    "Conv3D",
    "V2",
    "depth, height, width, channels / groups, filters",
    _VOLUME,
    "Convolution over three axes.",
    "Tshape",
)
_declare(
    "DepthwiseConv2dNative",
    "",
    "height, width, channels, multiplier",
    _IMAGE,
    "Convolves each channel with `multiplier` filters of its own, whose results are adjacent.",
)
declare_op(
    "Conv",
    ["input: T  # With `batch_dims` leading axes.", "filter: T  # `[*window, channels / groups, filters]`"],
    ["output: T"],
    [
        f"T: {CONVOLVED}",
        STRIDES,
        *ANY_PADDING,
        "data_format: {'CHANNELS_FIRST', 'CHANNELS_LAST'} = 'CHANNELS_LAST'",
        "dilations: list(int) = []",
        "batch_dims: int >= 0 = 1",
        "groups: int >= 1 = 1",
    ],
    doc="Convolution over any number of spatial axes.",
)


def _on_one_batch_axis(function: Callable[[Dense], Dense], x: TensorOrArray, rank: int) -> Dense:
    """Calls a function of `rank` spatial axes on an input that may have several batch axes."""
    if x.ndim is None or x.ndim <= rank + 2:
        return function(with_rank(x, rank + 2, "input"))
    batch, image = dims_of(x)[: -rank - 1], dims_of(x)[-rank - 1 :]
    y = function(raw.Reshape(x, [product(batch), *image]))
    return raw.Reshape(y, [*batch, *dims_of(y)[1:]])


def _as_grouped(dims: list[DimLike], channels: DimLike) -> list[DimLike]:
    """The shape of a depthwise filter as Convolution takes it."""
    height, width, own_channels, multiplier = dims
    if isinstance(own_channels, int) and isinstance(channels, int) and own_channels != channels:
        raise ShapeError(f"the input has {channels} channels, but the filter takes {own_channels}")
    return [height, width, 1, channels * multiplier]


def _convolve(
    x: TensorOrArray, filters: TensorOrArray, data_format: str | None, attrs: Mapping[str, Any], is_depthwise: bool
) -> Dense:
    rank = len(attrs["strides"])
    filters = with_rank(filters, rank + 2, "the filter")

    def convolve(x: Dense) -> Dense:
        grouped = raw.Reshape(filters, _as_grouped(dims_of(filters), dims_of(x)[-1])) if is_depthwise else filters
        return raw.Convolution(x, grouped, **attrs)

    return _on_one_batch_axis(lambda x: in_format(data_format, convolve, x), x, rank)


def _transpose(
    sizes: TensorOrArray,
    filters: TensorOrArray,
    x: TensorOrArray,
    data_format: str | None,
    attrs: Mapping[str, Any],
    is_depthwise: bool = False,
) -> Dense:
    rank = len(attrs["strides"])
    filters, x = with_rank(filters, rank + 2, "the filter"), with_rank(x, rank + 2, "the input")
    if sizes.shape == (rank,):  # The spatial sizes alone.
        shape = raw.ConcatV2([cast(dims_of(x)[:1], "int64"), cast(sizes, "int64"), dims_of(filters)[-2:-1]], 0)
    else:
        shape = with_channels_last(sizes, rank, data_format)
    if is_depthwise:
        filters = raw.Reshape(filters, [*dims_of(filters)[:2], 1, shape[-1] * dims_of(filters)[3]])
    return in_format(data_format, lambda x: raw.ConvolutionInputGrad(shape, filters, x, **attrs), x)


def _attrs_of(op: Node) -> dict[str, Any]:
    return movement_of(op, len(op.attr("data_format")) - 2)


@decomposition("Conv2D")
@decomposition("Conv3D")
@decomposition("DepthwiseConv2dNative")
def convolve_images(op: Node) -> Dense:
    x, filters = op.inputs
    return _convolve(x, filters, op.attr("data_format"), _attrs_of(op), op.type.startswith("Depthwise"))


@decomposition("Conv")
def convolve_any_rank(op: Node) -> Dense:
    x, filters = op.inputs
    rank, batch_dims, data_format = filters.ndim - 2, op.attr("batch_dims"), op.attr("data_format")
    if rank < 1 or x.ndim != batch_dims + rank + 1:
        raise ShapeError(f"with {batch_dims} batch axes, the input must have rank {batch_dims + max(rank, 1) + 1}")
    dims = dims_of(x)
    dims[batch_dims if has_channels_first(data_format) else -1] = filters.shape[-2] * op.attr("groups")
    x = raw.CheckShape(x, dims)
    y = _convolve(x if batch_dims else x[None], filters, data_format, movement_of(op, rank), False)
    return y if batch_dims else y[0]


@decomposition("Conv2DBackpropInput")
@decomposition("Conv3DBackpropInputV2")
@decomposition("DepthwiseConv2dNativeBackpropInput")
def backprop_input(op: Node) -> Dense:
    sizes, filters, grad = op.inputs
    return _transpose(sizes, filters, grad, op.attr("data_format"), _attrs_of(op), op.type.startswith("Depthwise"))


@decomposition("Conv2DBackpropFilter")
@decomposition("Conv3DBackpropFilterV2")
@decomposition("DepthwiseConv2dNativeBackpropFilter")
def backprop_filter(op: Node) -> Dense:
    rank = len(op.attr("data_format"))
    x, grad = with_rank(op.inputs[0], rank, "input"), with_rank(op.inputs[2], rank, "out_backprop")
    if has_channels_first(op.attr("data_format")):
        x, grad = channels_last(x), channels_last(grad)
    sizes = cast(raw.EnsureShape(op.inputs[1], shape=[rank]), "int64")
    if not op.type.startswith("Depthwise"):
        return raw.ConvolutionFilterGrad(x, sizes, grad, **_attrs_of(op))
    grouped: list[TensorLike] = [sizes[0], sizes[1], 1, sizes[3] * dims_of(x)[-1]]
    return raw.Reshape(raw.ConvolutionFilterGrad(x, grouped, grad, **_attrs_of(op)), sizes)


def _spatial_rank(x: TensorOrArray, filters: TensorOrArray) -> int:
    rank = rank_of(x if filters.ndim is None else filters, "a convolution") - 2
    if rank < 1:
        raise ShapeError(f"a convolution needs a spatial axis, but the filters have the shape {filters.shape}")
    return rank


def convolution(
    input: TensorLike,
    filters: TensorLike,
    strides: PerAxis = None,
    padding: Padding = "VALID",
    data_format: str | None = None,
    dilations: PerAxis = None,
    name: str | None = None,
) -> Dense:
    """Correlates `[batch, *space, channels]` with `filters` of shape `[*window, channels / groups, filters]`.

    `strides` and `dilations` are one number, one per spatial axis, or one per axis. `padding` is "VALID", "SAME", or
    a pair for each axis. With a `data_format` such as "NCHW" the channels come before the spatial axes.
    """
    x, w = convert_together(input, filters)
    attrs = movement(_spatial_rank(x, w), strides, padding, data_format, dilations)
    return convert_to_tensor(_convolve(x, w, data_format, attrs, False), name=name)


def conv1d(
    input: TensorLike,
    filters: TensorLike,
    stride: PerAxis,
    padding: Padding,
    data_format: str = "NWC",
    dilations: PerAxis = None,
    name: str | None = None,
) -> Dense:
    """`convolution` over one spatial axis."""
    x, w = convert_together(input, filters)
    return convolution(x, with_rank(w, 3, "filters"), stride, padding, data_format, dilations, name)


def conv2d(
    input: TensorLike,
    filters: TensorLike,
    strides: PerAxis,
    padding: Padding,
    data_format: str = "NHWC",
    dilations: PerAxis = None,
    name: str | None = None,
) -> Dense:
    """`convolution` over two spatial axes."""
    x, w = convert_together(input, filters)
    return convolution(x, with_rank(w, 4, "filters"), strides, padding, data_format, dilations, name)


def conv3d(
    input: TensorLike,
    filters: TensorLike,
    strides: PerAxis,
    padding: Padding,
    data_format: str = "NDHWC",
    dilations: PerAxis = None,
    name: str | None = None,
) -> Dense:
    """`convolution` over three spatial axes."""
    x, w = convert_together(input, filters)
    return convolution(x, with_rank(w, 5, "filters"), strides, padding, data_format, dilations, name)


def depthwise_conv2d(
    input: TensorLike,
    filter: TensorLike,
    strides: PerAxis,
    padding: Padding,
    data_format: str | None = None,
    dilations: PerAxis = None,
    name: str | None = None,
) -> Dense:
    """Convolves each channel with its own filters. `filter` is `[height, width, channels, multiplier]`."""
    x, w = convert_together(input, filter)
    attrs = movement(2, strides, padding, data_format, dilations)
    return convert_to_tensor(_convolve(x, w, data_format, attrs, True), name=name)


def separable_conv2d(
    input: TensorLike,
    depthwise_filter: TensorLike,
    pointwise_filter: TensorLike,
    strides: PerAxis,
    padding: Padding,
    data_format: str | None = None,
    dilations: PerAxis = None,
    name: str | None = None,
) -> Dense:
    """`depthwise_conv2d`, and then a convolution with `[1, 1, channels * multiplier, filters]`."""
    x = depthwise_conv2d(input, depthwise_filter, strides, padding, data_format, dilations)
    x, w = convert_together(x, pointwise_filter)
    return convolution(x, raw.EnsureShape(w, shape=[1, 1, None, None]), data_format=data_format, name=name)


def conv_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    strides: PerAxis,
    padding: Padding = "SAME",
    data_format: str | None = None,
    dilations: PerAxis = None,
    name: str | None = None,
) -> Dense:
    """The transpose of the `convolution` that turns `output_shape` into the shape of `input`.

    So `filters` has the shape `[*window, output channels, input channels]`.
    """
    x, w = convert_together(input, filters)
    attrs = movement(_spatial_rank(x, w), strides, padding, data_format, dilations)
    return convert_to_tensor(_transpose(convert_to_tensor(output_shape), w, x, data_format, attrs), name=name)


def conv1d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    strides: PerAxis,
    padding: Padding = "SAME",
    data_format: str = "NWC",
    dilations: PerAxis = None,
    name: str | None = None,
) -> Dense:
    """`conv_transpose` over one spatial axis."""
    x, w = convert_together(input, filters)
    return conv_transpose(x, with_rank(w, 3, "filters"), output_shape, strides, padding, data_format, dilations, name)


def conv2d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    strides: PerAxis,
    padding: Padding = "SAME",
    data_format: str = "NHWC",
    dilations: PerAxis = None,
    name: str | None = None,
) -> Dense:
    """`conv_transpose` over two spatial axes."""
    x, w = convert_together(input, filters)
    return conv_transpose(x, with_rank(w, 4, "filters"), output_shape, strides, padding, data_format, dilations, name)


def conv3d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    strides: PerAxis,
    padding: Padding = "SAME",
    data_format: str = "NDHWC",
    dilations: PerAxis = None,
    name: str | None = None,
) -> Dense:
    """`conv_transpose` over three spatial axes."""
    x, w = convert_together(input, filters)
    return conv_transpose(x, with_rank(w, 5, "filters"), output_shape, strides, padding, data_format, dilations, name)
