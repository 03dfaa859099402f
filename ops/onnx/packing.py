"""Pack and Unpack: small codes form numbers, whose bits fill words. The least significant part always comes first."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError
from opreg.graph import Node, Tensor
from opreg.ops.onnx.common import (
    INT64,
    Size,
    cast,
    computes,
    dtype_of,
    move_axis,
    pad_axis,
    reshape,
    single,
    slice_axis,
)


def _layout(op: Node) -> tuple[int, int, int]:
    """The radix of the codes, the codes in a group, and the bits of a group."""
    bits, radix, group = op.attr("bits"), op.attr("radix"), op.attr("group_size")
    if bits in range(1, 9) and radix is None and group is None:
        radix, group = 2**bits, 1
    elif bits is not None or radix not in range(2, 257) or group not in range(1, 63) or radix**group >= 2**63:
        raise InvalidArgumentError("give bits in [1, 8], or else a radix in [2, 256] and a group_size that fit int64")
    return radix, group, (radix**group - 1).bit_length()


def _numbers(digits: Tensor, radix: int, count: int) -> Tensor:
    """The number that each `count` digits along the last axis make. The last may lack some."""
    length = digits.shape[-1]
    padded = pad_axis(digits, -1, 0, -length % count)
    groups = reshape(padded, [*digits.shape[:-1], (length + count - 1) // count, count])
    return raw.Sum(groups * radix ** np.arange(count, dtype=INT64), -1)


def _digits(numbers: Tensor, radix: int, count: int) -> Tensor:
    """The reverse of `_numbers`."""
    digits = raw.ExpandDims(numbers, -1) // radix ** np.arange(count, dtype=INT64) % radix
    return reshape(digits, [*numbers.shape[:-1], numbers.shape[-1] * count])


@computes("Pack")
def pack(op: Node) -> Tensor:
    (radix, group, width), axis = _layout(op), op.attr("axis")
    codes = cast(move_axis(op.inputs[0], axis, -1), INT64)
    bits = _digits(_numbers(codes, radix, group), 2, width)
    return move_axis(_numbers(bits, 2, 8 * dtype_of(op.outputs[0]).itemsize), -1, axis)


@computes("Unpack")
def unpack(op: Node) -> Tensor:
    (radix, group, width), axis = _layout(op), op.attr("axis")
    words, count = move_axis(op.inputs[0], axis, -1), single(op.inputs[1])
    word_bits = 8 * dtype_of(words).itemsize
    used_bits: Size = (count + group - 1) // group * width
    words = raw.CheckShape(words, [*[-1 for _ in words.shape[:-1]], (used_bits + word_bits - 1) // word_bits])
    bits = slice_axis(_digits(cast(words, INT64), 2, word_bits), -1, None, used_bits)
    codes = _digits(_numbers(bits, 2, width), radix, group)
    return move_axis(slice_axis(codes, -1, None, count), -1, axis)
