"""Windows, padding, and reordering along axes."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor, TensorLike
from opreg.ops.array.slicing import masks_of
from opreg.ops.array_tools import as_int64
from opreg.ops.export.calling import form, formula, onnx
from opreg.ops.export.common import (
    END,
    Int,
    arange,
    concat,
    count,
    elements,
    expand_dims,
    filled,
    flat,
    product,
    rank,
    reshaped,
    scatter,
    shape,
    size,
    take,
    vector,
    where,
    zeros,
)
from opreg.ops.onnx.common import zero_of
from opreg.schema.dtypes import STRING
from opreg.shapes import is_provably_equal
from opreg.shapes.slice_keys import read_key
from opreg.transforms import known_value

_BEFORE_START = -END - 1


@form("Slice")
def slice_(op: Node) -> Tensor:
    x, begin, sizes = op.inputs[0], as_int64(op.inputs[1]), as_int64(op.inputs[2])
    return x if x.ndim == 0 else onnx("Slice", x, begin, where(sizes < 0, END, begin + sizes))


def _bounds(begin: Int | None, end: Int | None, stride: Int, length: Int) -> tuple[Int, Int]:
    """ONNX's for Python's. Going backwards, ONNX would start at 0 from before it, and run on from far past the end."""
    forwards = 0 if begin is None else begin, END if end is None else end
    if isinstance(stride, int) and stride > 0:
        return forwards
    start: Int = -1 if begin is None else begin
    stop: Int = _BEFORE_START if end is None else raw.Minimum(as_int64(end), length)
    if begin is not None:
        stop = where(raw.Less(as_int64(begin), -length), 0, as_int64(stop))
    if isinstance(stride, int):
        return start, stop
    return where(stride > 0, as_int64(forwards[0]), start), where(stride > 0, as_int64(forwards[1]), stop)


@form("StridedSlice")
def strided_slice(op: Node) -> Tensor:
    x, *vectors = op.inputs
    bounds = list(zip(*map(elements, vectors), strict=True))
    windows: list[tuple[Int, Int, Int, Int]] = []
    picks: list[tuple[Int, int]] = []
    new_axes: list[int] = []
    for entry, (begin, end, stride) in zip(read_key(op.attr, len(bounds), rank(x)), bounds, strict=True):
        is_whole = not entry.has_begin and not entry.has_end and isinstance(stride, int) and stride == 1
        if entry.kind == "new_axis":
            new_axes.append(entry.axis - len(picks) + len(new_axes))
        elif entry.kind == "shrink_axis":
            picks.append((begin, entry.axis))
        elif entry.kind == "range" and not is_whole:
            start, stop = begin if entry.has_begin else None, end if entry.has_end else None
            windows.append((*_bounds(start, stop, stride, size(x, entry.axis)), entry.axis, stride))
    if windows:
        x = onnx("Slice", x, *(vector(*column) for column in zip(*windows, strict=True)))
    for index, axis in reversed(picks):
        x = take(x, index, axis)
    return expand_dims(x, *new_axes)


@form("StridedSliceGrad")
def strided_slice_grad(op: Node) -> Tensor:
    sizes, *key, grad = op.inputs
    total = product(sizes)
    positions = raw.StridedSlice(reshaped(arange(total), sizes), *key, **masks_of(op))
    return reshaped(scatter(zeros(grad, total), flat(positions), flat(grad), "none"), sizes)


def _pad(x: Tensor, paddings: Tensor, value: TensorLike) -> Tensor:
    if x.ndim == 0:
        return x
    if x.dtype == STRING:  # ONNX Runtime pads numbers only.
        return take(concat(filled(value, 1), flat(x)), _pad(reshaped(arange(count(x) + 1, 1), shape(x)), paddings, 0))
    return onnx("Pad", x, flat(raw.Transpose(as_int64(paddings), [1, 0])), value)


formula("Pad", lambda x, paddings: _pad(x, paddings, zero_of(x)))
formula("PadV2", _pad)


def _mirrored(op: Node, length: Int, before: Int, after: Int) -> Tensor:
    """Where each element of a padded axis comes from."""
    places, repeats_edge = arange(length + after, -before), int(op.attr("mode") == "SYMMETRIC")
    return where(
        places < 0, -places - repeats_edge, where(places < length, places, 2 * length - 2 + repeats_edge - places)
    )


def _padded_axes(paddings: Tensor) -> list[tuple[int, Int, Int]]:
    amounts = elements(paddings)
    axes = [(axis, *pair) for axis, pair in enumerate(zip(amounts[::2], amounts[1::2], strict=True))]
    return [(axis, a, b) for axis, a, b in axes if isinstance(a, Tensor) or isinstance(b, Tensor) or a or b]


@form("MirrorPad")
def mirror_pad(op: Node) -> Tensor:
    x: Tensor = op.inputs[0]
    for axis, before, after in _padded_axes(op.inputs[1]):
        x = take(x, _mirrored(op, size(x, axis), before, after), axis)
    return x


@form("MirrorPadGrad")
def mirror_pad_grad(op: Node) -> Tensor:
    grad: Tensor = op.inputs[0]
    for axis, before, after in _padded_axes(op.inputs[1]):
        length = size(grad, axis) - before - after
        sizes = vector(shape(grad, 0, axis), length, shape(grad, axis + 1))
        grad = raw.GatherV2Gradient(sizes, _mirrored(op, length, before, after), axis, grad)
    return grad


@form("ReverseV2")
def reverse(op: Node) -> Tensor:
    x, axes = op.flat_inputs[0], flat(as_int64(op.inputs[1]))
    if is_provably_equal(axes.shape[0], 0):
        return x
    backwards = filled(-1, shape(axes))
    return onnx("Slice", x, backwards, filled(_BEFORE_START, shape(axes)), axes, backwards)


@form("Roll")
def roll(op: Node) -> Tensor:
    x: Tensor = op.inputs[0]
    for shift, axis in zip(elements(op.inputs[1]), known_value(op.inputs[2]).ravel().tolist(), strict=True):
        length = as_int64(size(x, axis))
        x = take(x, (arange(length) - shift) % raw.Maximum(length, 1), axis)
    return x
