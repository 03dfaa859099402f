"""Ops that move blocks of an image into its channels or its batch, and back."""

from __future__ import annotations

import math

from opreg import builtin_ops as raw
from opreg.graph import Dense, Node, Tensor, TensorLike, TensorOrArray
from opreg.ops.array_tools import sizes_of
from opreg.ops.nn.common import dims_of
from opreg.ops.nn.layout import IMAGE_FORMAT, in_format
from opreg.registry import declare_op, gradient
from opreg.transforms import decomposition, known_value

_BLOCK = ["T: type", "block_size: int >= 2", IMAGE_FORMAT]
declare_op(
    "DepthToSpace",
    ["input: T"],
    ["output: T"],
    _BLOCK,
    doc="Spreads each pixel over a square of pixels, each of which gets the next run of its channels.",
)
declare_op("SpaceToDepth", ["input: T"], ["output: T"], _BLOCK, doc="The inverse of DepthToSpace.")
_BLOCK_SHAPE = "Tblock_shape: {int32, int64} = DT_INT32"
declare_op(
    "SpaceToBatchND",
    [
        "input: T  # `[batch, *space, ...]`",
        "block_shape: Tblock_shape  # A size per spatial axis.",
        "paddings: Tpaddings  # Per spatial axis, the zeros before and after it.",
    ],
    ["output: T"],
    ["T: type", _BLOCK_SHAPE, "Tpaddings: {int32, int64} = DT_INT32"],
    doc="Pads `input`, and makes a batch of its own from each place within a block.",
)
declare_op(
    "BatchToSpaceND",
    ["input: T", "block_shape: Tblock_shape", "crops: Tcrops  # Per spatial axis, what to drop from its two ends."],
    ["output: T"],
    ["T: type", _BLOCK_SHAPE, "Tcrops: {int32, int64} = DT_INT32"],
    doc="The inverse of SpaceToBatchND.",
)


def spread_channels(x: TensorOrArray, block: int, by_channel: bool = False) -> Dense:
    """DepthToSpace with the channels last. If `by_channel`, a run of channels makes one channel of the square."""
    batch, height, width, channels = dims_of(x)
    depth = channels // block**2
    if by_channel:
        squares = raw.Transpose(raw.Reshape(x, [batch, height, width, depth, block, block]), [0, 1, 4, 2, 5, 3])
    else:
        squares = raw.Transpose(raw.Reshape(x, [batch, height, width, block, block, depth]), [0, 1, 3, 2, 4, 5])
    return raw.Reshape(squares, [batch, height * block, width * block, depth])


def gather_channels(x: TensorOrArray, block: int, by_channel: bool = False) -> Dense:
    """The inverse of `spread_channels`."""
    batch, height, width, channels = dims_of(x)
    squares = raw.Reshape(x, [batch, height // block, block, width // block, block, channels])
    pixels = raw.Transpose(squares, [0, 1, 3, 5, 2, 4] if by_channel else [0, 1, 3, 2, 4, 5])
    return raw.Reshape(pixels, [batch, height // block, width // block, channels * block**2])


@decomposition("DepthToSpace")
@decomposition("SpaceToDepth")
def move_channels(op: Node) -> Dense:
    move = spread_channels if op.type == "DepthToSpace" else gather_channels
    return in_format(op.attr("data_format"), lambda x: move(x, op.attr("block_size")), op.inputs[0])


def _sizes(x: TensorOrArray) -> list[Dense]:
    """As tensors, since paddings that only a run will tell leave dims that nothing else could compute."""
    return list(raw.Unpack(sizes_of(x), num=len(dims_of(x))))


@gradient("SpaceToBatchND")
@gradient("BatchToSpaceND")
def move_batch_grad(op: Node, grad: Tensor) -> tuple[Tensor, None, None]:
    """Each is the other's transpose. Their decompositions would serve only for a constant block shape."""
    inverse = raw.BatchToSpaceND if op.type == "SpaceToBatchND" else raw.SpaceToBatchND
    return inverse(grad, *op.inputs[1:]), None, None


@decomposition("SpaceToBatchND")
def space_into_batch(op: Node) -> Dense:
    x, block, paddings = op.inputs[0], known_value(op.inputs[1]).tolist(), op.inputs[2]
    rank = len(block)
    padded = raw.Pad(x, raw.Pad(paddings, [[1, x.ndim - 1 - rank], [0, 0]]))
    batch, *sizes = _sizes(padded)
    counts, rest = [size // step for size, step in zip(sizes, block, strict=False)], sizes[rank:]
    split = raw.Reshape(padded, [batch, *(size for pair in zip(counts, block, strict=True) for size in pair), *rest])
    order = [*range(2, 2 * rank + 1, 2), 0, *range(1, 2 * rank, 2), *range(2 * rank + 1, split.ndim)]
    return raw.Reshape(raw.Transpose(split, order), [batch * math.prod(block), *counts, *rest])


@decomposition("BatchToSpaceND")
def batch_into_space(op: Node) -> Dense:
    x, block, crops = op.inputs[0], known_value(op.inputs[1]).tolist(), op.inputs[2]
    (count, *sizes), rank = _sizes(x), len(block)
    batch = count // math.prod(block)
    split = raw.Reshape(x, [*block, batch, *sizes])
    order = [rank, *(axis for i in range(rank) for axis in (rank + 1 + i, i)), *range(2 * rank + 1, split.ndim)]
    shape = [batch, *(size * step for size, step in zip(sizes, block, strict=False)), *sizes[rank:]]
    crops = raw.Pad(raw.Cast(crops, DstT="int64"), [[1, len(sizes) - rank], [0, 0]])
    whole = raw.Reshape(raw.Transpose(split, order), shape)
    return raw.Slice(whole, crops[:, 0], raw.Sub(shape, crops[:, 0] + crops[:, 1]))


def depth_to_space(input: TensorLike, block_size: int, data_format: str = "NHWC", name: str | None = None) -> Dense:
    """Spreads each pixel over a square of `block_size` by `block_size`, each of which gets a run of its channels."""
    return raw.DepthToSpace(input, block_size=block_size, data_format=data_format, name=name)


def space_to_depth(input: TensorLike, block_size: int, data_format: str = "NHWC", name: str | None = None) -> Dense:
    """The inverse of `depth_to_space`."""
    return raw.SpaceToDepth(input, block_size=block_size, data_format=data_format, name=name)
