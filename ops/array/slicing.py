"""Cutting a window out of a tensor, padding one, and reordering along axes."""

from __future__ import annotations

from typing import Any, overload

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Dense, Node, Tensor, TensorLike, convert_to_tensor
from opreg.graph.operators import Key, index
from opreg.ops.array_tools import as_int64, choice, constant_of, sizes_of, skip_if_shape_is_kept, with_dims_of
from opreg.ops.dispatch import Ragged, dispatchable
from opreg.ops.types import Gradients, R, RaggedOrDense
from opreg.registry import declare_op, gradient, rewrite

__all__ = ["pad", "reverse", "roll", "slice", "strided_slice"]

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
MASK_ATTRS = [f"{mask}: int = 0" for mask in _MASKS]
_PAD_INPUTS = ["input: T", "paddings: Tpaddings  # A row per axis: how many to add before, and after."]
_PAD_ATTRS = ["T: type", "Tpaddings: {int32, int64} = DT_INT32"]
_MIRROR_MODE = "mode: {'REFLECT', 'SYMMETRIC'}"

declare_op(
    "Slice",
    ["input: T", "begin: Index", "size: Index  # -1 takes all that is left."],
    ["output: T"],
    ["T: type", "Index: {int32, int64}"],
    doc="`size[i]` elements from `begin[i]` along each axis. The window must lie inside `input`.",
)
declare_op(
    "StridedSlice",
    ["input: T", "begin: Index", "end: Index", "strides: Index"],
    ["output: T"],
    ["T: type", "Index: {int16, int32, int64}", *MASK_ATTRS],
    doc="NumPy's basic indexing. Entry i of the key is `begin[i]:end[i]:strides[i]`, unless bit i of a mask omits a "
    "bound, or makes it `...`, a new axis, or the single index `begin[i]`.",
)
declare_op(
    "StridedSliceGrad",
    ["shape: Index", "begin: Index", "end: Index", "strides: Index", "dy: T"],
    ["output: T"],
    ["T: type", "Index: {int32, int64}", *MASK_ATTRS],
    doc="Zeros of `shape`, with `dy` where `StridedSlice` would read.",
)
declare_op("Pad", _PAD_INPUTS, ["output: T"], _PAD_ATTRS, doc="Surrounds `input` with zeros.")
declare_op(
    "PadV2", [*_PAD_INPUTS, "constant_values: T"], ["output: T"], _PAD_ATTRS, doc="Surrounds `input` with a scalar."
)
declare_op(
    "MirrorPad",
    _PAD_INPUTS,
    ["output: T"],
    [*_PAD_ATTRS, _MIRROR_MODE],
    doc="Surrounds `input` with its mirror image, which repeats the edge if `mode` is SYMMETRIC.",
)
declare_op(
    "MirrorPadGrad",
    _PAD_INPUTS,
    ["output: T"],
    ["T: numbertype", _PAD_ATTRS[1], _MIRROR_MODE],
    doc="Folds the borders that `MirrorPad` made back onto their sources, adding them up.",
)
declare_op(
    "ReverseV2",
    ["tensor: T", "axis: Tidx  # A vector of distinct axes."],
    ["output: T"],
    ["Tidx: {int32, int64} = DT_INT32", "T: type"],
    doc="Reverses the order along each of the axes.",
)
declare_op(
    "Roll",
    ["input: T", "shift: Tshift", "axis: Taxis  # A scalar or a vector, like `shift`."],
    ["output: T"],
    ["T: type", "Tshift: {int32, int64}", "Taxis: {int32, int64}"],
    doc="Moves elements forward by `shift` along `axis`. Those that pass the end come back at the start.",
)


def masks_of(op: Node) -> dict[str, Any]:
    return {mask: op.attr(mask) for mask in _MASKS}


@gradient("Slice")
def slice_grad(op: Node, grad: Tensor) -> Gradients:
    begin = as_int64(op.inputs[1])
    return (
        raw.StridedSliceGrad(sizes_of(op.inputs[0]), begin, begin + sizes_of(grad), raw.OnesLike(begin), grad),
        None,
        None,
    )


@gradient("StridedSlice")
def strided_slice_grad(op: Node, grad: Tensor) -> Gradients:
    begin, end, strides = map(as_int64, op.inputs[1:])
    return raw.StridedSliceGrad(sizes_of(op.inputs[0]), begin, end, strides, grad, **masks_of(op)), None, None, None


@gradient("StridedSliceGrad")
def strided_slice_grad_grad(op: Node, grad: Tensor) -> Gradients:
    _, *key, dy = op.inputs
    return None, None, None, None, with_dims_of(raw.StridedSlice(grad, *key, **masks_of(op)), dy)


@gradient("Pad")
@gradient("PadV2")
def pad_grad(op: Node, grad: Tensor) -> Gradients:
    x, paddings, *fill = op.inputs
    inside = raw.Slice(grad, as_int64(paddings)[:, 0], sizes_of(x))
    if not fill:
        return inside, None
    is_inside = raw.Pad(raw.Fill(sizes_of(x), True), paddings)
    return inside, None, raw.SumToShape(raw.SelectV2(is_inside, 0, grad), sizes_of(fill[0]))


@gradient("MirrorPad")
@gradient("MirrorPadGrad")
def mirror_pad_grad(op: Node, grad: Tensor) -> Gradients:
    adjoint = raw.MirrorPadGrad if op.type == "MirrorPad" else raw.MirrorPad
    return adjoint(grad, op.inputs[1], mode=op.attr("mode")), None


@gradient("ReverseV2")
def reverse_grad(op: Node, grad: Tensor) -> Gradients:
    return raw.ReverseV2(grad, op.inputs[1]), None


@gradient("Roll")
def roll_grad(op: Node, grad: Tensor) -> Gradients:
    return raw.Roll(grad, -as_int64(op.inputs[1]), op.inputs[2]), None, None


for _op in ("Slice", "Pad"):
    rewrite(_op)(skip_if_shape_is_kept)


@rewrite("StridedSlice")
def skip_whole_slice(op: Node) -> Tensor | None:
    strides = constant_of(op.inputs[3])
    keeps_axes = not (op.attr("new_axis_mask") or op.attr("shrink_axis_mask"))
    return skip_if_shape_is_kept(op) if keeps_axes and strides is not None and set(strides) <= {1} else None


@overload
def subscript(tensor: Ragged, key: Key | Ragged) -> RaggedOrDense: ...
@overload
def subscript(tensor: TensorLike, key: Key) -> Dense: ...
@dispatchable
def subscript(tensor: TensorLike, key: Key) -> Dense:
    """`tensor[key]`."""
    return index(tensor, key)


def slice(input_: TensorLike, begin: TensorLike, size: TensorLike, name: str | None = None) -> Dense:
    """`size[i]` elements from `begin[i]` along each axis; a size of -1 takes the rest."""
    return raw.Slice(input_, begin, size, name=name)


def strided_slice(
    input_: TensorLike,
    begin: TensorLike,
    end: TensorLike,
    strides: TensorLike | None = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    name: str | None = None,
) -> Dense:
    """What `input_[key]` does, with the key as vectors and bit masks."""
    bits = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    masks: dict[str, Any] = dict(zip(_MASKS, bits, strict=True))
    if strides is None:
        strides = [1] * len(begin) if isinstance(begin, list | tuple) else raw.OnesLike(begin)
    return raw.StridedSlice(input_, begin, end, strides, **masks, name=name)


def pad(
    tensor: TensorLike,
    paddings: TensorLike,
    mode: str = "CONSTANT",
    constant_values: TensorLike = 0,
    name: str | None = None,
) -> Dense:
    """Adds `paddings[i][0]` elements before axis i and `paddings[i][1]` after: a constant, or a mirror image."""
    if choice("mode", mode.upper(), ("CONSTANT", "REFLECT", "SYMMETRIC")) != "CONSTANT":
        return raw.MirrorPad(tensor, paddings, mode=mode.upper(), name=name)
    if isinstance(constant_values, int | np.integer) and constant_values == 0:
        return raw.Pad(tensor, paddings, name=name)
    return raw.PadV2(convert_to_tensor(tensor), paddings, constant_values, name=name)


@overload
def reverse(tensor: R, axis: TensorLike, name: str | None = None) -> R: ...
@overload
def reverse(tensor: TensorLike, axis: TensorLike, name: str | None = None) -> Dense: ...
@dispatchable
def reverse(tensor: TensorLike, axis: TensorLike, name: str | None = None) -> Dense:
    """`tensor` reversed along each of the axes in the list `axis`."""
    return raw.ReverseV2(tensor, axis, name=name)


def roll(input: TensorLike, shift: TensorLike, axis: TensorLike, name: str | None = None) -> Dense:
    """`input` moved forward by `shift` along `axis`, wrapping around."""
    return raw.Roll(input, shift, axis, name=name)
