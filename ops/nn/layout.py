"""Where the channels stand, and TensorFlow's ways to say how a window moves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError
from opreg.graph import Dense, Node, TensorOrArray, convert_to_tensor
from opreg.ops.array_tools import rank_of

# One number for all spatial axes, one for each, or one for each axis of the input.
PerAxis: TypeAlias = int | Sequence[int] | None
# "SAME", "VALID", or for each axis of the input what to add before and after it.
Padding: TypeAlias = str | Sequence[Sequence[int]]

IMAGE_FORMAT = "data_format: {'NHWC', 'NCHW'} = 'NHWC'"
VOLUME_FORMAT = "data_format: {'NDHWC', 'NCDHW'} = 'NDHWC'"
STRIDES = "strides: list(int)  # One per axis of the input; 1 for the batch and the channels."
SIMPLE_PADDING = "padding: {'SAME', 'VALID'}"
ANY_PADDING = [
    "padding: {'SAME', 'VALID', 'EXPLICIT'}",
    "explicit_paddings: list(int) = []  # If EXPLICIT, before and after each axis of the input.",
]
_CHANNELS_FIRST = ("NCW", "NCHW", "NCDHW", "CHANNELS_FIRST")
_CHANNELS_LAST = (None, "NWC", "NHWC", "NDHWC", "CHANNELS_LAST")


def channels_last(x: TensorOrArray) -> Dense:
    """`[batch, channels, *space]` as `[batch, *space, channels]`."""
    return raw.Transpose(x, [0, *range(2, rank_of(x, "moving the channels")), 1])


def channels_first(x: TensorOrArray) -> Dense:
    """The inverse of `channels_last`."""
    rank = rank_of(x, "moving the channels")
    return raw.Transpose(x, [0, rank - 1, *range(1, rank - 1)])


def has_channels_first(data_format: str | None) -> bool:
    if data_format not in _CHANNELS_FIRST + _CHANNELS_LAST:
        raise InvalidArgumentError(f"data_format must look like 'NHWC' or 'NCHW', got {data_format!r}")
    return data_format in _CHANNELS_FIRST


def in_format(data_format: str | None, function: Callable[..., Dense], *images: TensorOrArray) -> Dense:
    """Calls a function of images with their channels last on images in `data_format`."""
    if has_channels_first(data_format):
        return channels_first(function(*map(channels_last, images)))
    return function(*map(convert_to_tensor, images))


def _split(values: list[Any], data_format: str | None) -> tuple[list[Any], list[Any]]:
    """The entries for the batch and the channels, and those for the spatial axes."""
    return (values[:2], values[2:]) if has_channels_first(data_format) else ([values[0], values[-1]], values[1:-1])


def spatial(name: str, value: PerAxis, rank: int, data_format: str | None) -> list[int]:
    """One number for each of `rank` spatial axes."""
    values: list[int] = [1] if value is None else np.ravel(value).tolist()
    if len(values) == rank + 2:
        others, values = _split(values, data_format)
        if others != [1, 1]:
            raise InvalidArgumentError(f"{name} must be 1 for the batch and the channels, got {value}")
    if len(values) not in (1, rank):
        raise InvalidArgumentError(f"{name} must have 1, {rank} or {rank + 2} entries, got {value}")
    return values if len(values) == rank else values * rank


def movement(
    rank: int, strides: PerAxis, padding: Padding, data_format: str | None, dilations: PerAxis = None
) -> dict[str, Any]:
    """The attrs of `Convolution` and the pools, from TensorFlow's arguments."""
    attrs = {
        "strides": spatial("strides", strides, rank, data_format),
        "dilations": spatial("dilations", dilations, rank, data_format),
    }
    if isinstance(padding, str):
        if padding.upper() not in ("SAME", "VALID"):
            raise InvalidArgumentError(f"padding must be 'SAME', 'VALID' or a list of pairs, got {padding!r}")
        return {**attrs, "padding": "SAME" if padding.upper() == "SAME" else "EXPLICIT"}
    pairs = [np.ravel(pair).tolist() for pair in padding]
    if [len(pair) for pair in pairs] != [2] * (rank + 2) or _split(pairs, data_format)[0] != [[0, 0], [0, 0]]:
        wanted = f"{rank + 2} pairs, with zeros for the batch and the channels"
        raise InvalidArgumentError(f"explicit padding must have {wanted}, got {pairs}")
    return {**attrs, "pads": [pad for pair in _split(pairs, data_format)[1] for pad in pair]}


def movement_of(op: Node, rank: int) -> dict[str, Any]:
    """`movement`, for a node with TensorFlow's attrs."""
    padding, pads = op.attr("padding"), op.attrs.get("explicit_paddings", [])
    if padding == "EXPLICIT":
        padding = [pads[start : start + 2] for start in range(0, len(pads), 2)]
    elif pads:
        raise InvalidArgumentError(f"explicit_paddings cannot be given with the padding {padding}")
    return movement(rank, op.attr("strides"), padding, op.attrs.get("data_format"), op.attrs.get("dilations") or None)


def with_channels_last(sizes: TensorOrArray, rank: int, data_format: str | None) -> Dense:
    """The shape of an input in `data_format`, as the int64 shape of that input with its channels last."""
    sizes = raw.Cast(raw.EnsureShape(sizes, shape=[rank + 2]), DstT="int64")
    return raw.GatherV2(sizes, [0, *range(2, rank + 2), 1], 0) if has_channels_first(data_format) else sizes
