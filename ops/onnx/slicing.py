"""Ops that cut, join and pad."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor, TensorLike
from opreg.isolation import quietly
from opreg.ops.onnx.common import (
    INT64,
    Size,
    arange,
    axes_of,
    choice,
    decomposes,
    is_proven,
    larger,
    move_axis,
    optional_input,
    scalar,
    single,
    sizes_in,
    slice_axis,
    zero_of,
)
from opreg.shapes import equal

_FIRST_UNEVEN_SPLIT = 18


@decomposes("Slice")
def slice_(op: Node) -> Tensor:
    x: Tensor = op.inputs[0]
    axes = axes_of(op, len(x.shape))
    if axes is None and len(op.inputs) > 1 and op.inputs[4] is None and op.inputs[1].ndim == op.inputs[2].ndim == 1:
        return raw.StridedSlice(x, op.inputs[1], op.inputs[2], raw.OnesLike(op.inputs[1]))  # Of any number of axes.
    starts = sizes_in(op, "starts", None if axes is None else len(axes)) or []
    ends, steps = sizes_in(op, "ends", len(starts)) or [], sizes_in(op, "steps", len(starts)) or [1] * len(starts)
    key = [slice(None)] * len(x.shape)
    for axis, start, end, step in zip(axes or range(len(starts)), starts, ends, steps, strict=True):
        if not (is_proven(step > 0) or is_proven(start >= -1)):
            # A backward slice that starts before the axis starts at its first element, where NumPy's is empty.
            start = larger(start, -x.shape[axis])
        key[axis] = slice(start, end, step)
    return x[tuple(key)] if starts else x


@decomposes("Concat")
def concat(op: Node) -> Tensor:
    given: list[Tensor] = op.inputs[0]
    # As in ONNX Runtime, the other sizes of a part that adds nothing need not fit.
    parts = [part for part in given if not is_proven(equal(part.shape[op.attr("axis")], 0))] or given
    return raw.ConcatV2(parts, op.attr("axis")) if len(parts) > 1 else parts[0]


@decomposes("Split")
def split(op: Node) -> Sequence[Tensor]:
    x, axis, count = op.inputs[0], op.attr("axis"), op.attr("num_outputs")
    given, length = optional_input(op, "split"), x.shape[axis]
    sizes: TensorLike
    if given is not None and not is_proven(equal(given.shape.num_elements(), 0)):
        sizes = given
    elif op.attrs.get("split"):
        sizes = op.attr("split")
    elif op.op_def.version < _FIRST_UNEVEN_SPLIT or is_proven(equal(length % count, 0)):
        return raw.Split(axis, x, num_split=count)
    else:
        sizes = [*[(length + count - 1) // count] * (count - 1), -1]
    return raw.SplitV(x, sizes, axis, num_split=count)


@decomposes("Pad")
def pad(op: Node) -> Tensor:
    x: Tensor = op.inputs[0]
    if (axes := axes_of(op, len(x.shape))) is None:
        axes = list(range(len(x.shape)))
    pads = sizes_in(op, "pads", 2 * len(axes)) or []
    amounts = {axis: (pads[i], pads[i + len(axes)]) for i, axis in enumerate(axes)}
    mode = choice(op, "mode", "constant", "edge", "reflect", "wrap")
    if mode == "constant":
        return _cropped(_padded(x, amounts, _fill_value(op)), amounts)
    x = _cropped(x, amounts)
    for axis, (before, after) in amounts.items():
        if not (is_proven(before <= 0) and is_proven(after <= 0)):
            positions = arange(-larger(before, 0), x.shape[axis] + larger(after, 0))
            x = raw.GatherV2(x, _source_positions(positions, x.shape[axis], mode), axis)
    return x


def _fill_value(op: Node) -> TensorLike:
    x, given = op.inputs[0], optional_input(op, "constant_value")
    if "value" in op.attrs:
        return quietly(np.array)(op.attr("value"), x.dtype)
    return zero_of(x) if given is None else scalar(given)


def _padded(x: Tensor, amounts: dict[int, tuple[Size, Size]], value: TensorLike) -> Tensor:
    """Applies the positive amounts."""
    if all(is_proven(amount <= 0) for pair in amounts.values() for amount in pair):
        return x
    paddings = [[larger(amount, 0) for amount in amounts.get(axis, (0, 0))] for axis in range(len(x.shape))]
    return raw.PadV2(x, paddings, value, Tpaddings=INT64)


def _cropped(x: Tensor, amounts: dict[int, tuple[Size, Size]]) -> Tensor:
    """Applies the negative amounts."""
    for axis, (before, after) in amounts.items():
        if not (is_proven(before >= 0) and is_proven(after >= 0)):
            x = slice_axis(x, axis, larger(-before, 0), x.shape[axis] - larger(-after, 0))
    return x


def _source_positions(positions: Tensor, size: Size, mode: str) -> Tensor:
    """Where each position, inside the axis or not, takes its element from."""
    if mode == "edge":
        return raw.Maximum(raw.Minimum(positions, size - 1), 0)
    if mode == "wrap":
        return raw.FloorMod(positions, larger(size, 1))
    period = larger(2 * size - 2, 1)
    phase = raw.FloorMod(positions, period)
    return raw.Minimum(phase, period - phase)


@decomposes("CenterCropPad")
def center_crop_pad(op: Node) -> Tensor:
    """An odd element is added, or removed, at the end."""
    x = op.inputs[0]
    axes = axes_of(op, x.ndim) or range(x.ndim)
    amounts: dict[int, tuple[Size, Size]] = {}
    for axis, size in zip(axes, sizes_in(op, "shape", len(axes)) or [], strict=True):
        growth = size - x.shape[axis]
        before = larger(growth, 0) // 2 - larger(-growth, 0) // 2
        amounts[axis] = before, growth - before
    return _cropped(_padded(x, amounts, zero_of(x)), amounts)


def diagonal_numbers(x: Tensor) -> Tensor:
    """For each place in the last two axes, its column minus its row."""
    rows, columns = (arange(0, size) for size in x.shape[-2:])
    return raw.Sub(columns, raw.ExpandDims(rows, 1))


@decomposes("Trilu")
def trilu(op: Node) -> Tensor:
    x, k = op.inputs
    compare = raw.GreaterEqual if op.attr("upper") else raw.LessEqual
    return raw.SelectV2(compare(diagonal_numbers(x), 0 if k is None else single(k)), x, zero_of(x))


@decomposes("ReverseSequence")
def reverse_sequence(op: Node) -> Tensor:
    (x, lengths), batch_axis = op.inputs, op.attr("batch_axis")
    x = move_axis(x, batch_axis, 0)
    fits = (lengths >= 0) & (lengths <= x.shape[1])
    lengths = raw.Guard(lengths, fits, message="sequence_lens must be between 0 and the size of the time axis")
    steps, lengths = arange(0, x.shape[1]), raw.ExpandDims(lengths, 1)
    sources = raw.SelectV2(steps < lengths, lengths - 1 - steps, steps)
    return move_axis(raw.GatherV2(x, sources, 1, batch_dims=1), 0, batch_axis)
