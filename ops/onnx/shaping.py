"""Ops that measure a tensor or give its elements another shape."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.onnx.common import (
    INT64,
    axes_of,
    decomposes,
    is_proven,
    planned_shape,
    reshape,
    shape_of,
    slice_axis,
)
from opreg.shapes import equal, negate


@decomposes("Identity")
def identity(op: Node) -> Tensor:
    x: Tensor = op.inputs[0]
    return x


@decomposes("Shape")
def shape(op: Node) -> Tensor:
    sizes, start, end = shape_of(op.inputs[0]), op.attrs.get("start", 0), op.attrs.get("end")
    return sizes if start == 0 and end is None else slice_axis(sizes, 0, start, end)


@decomposes("Size")
def size(op: Node) -> Tensor:
    return raw.Size(op.inputs[0], out_type=INT64)


@decomposes("Reshape")
def reshape_(op: Node) -> Tensor:
    x, target = op.inputs
    if (sizes := planned_shape(op)) is not None:
        return reshape(x, sizes)
    if op.attrs.get("allowzero") or not _may_copy(x, target):
        return reshape(x, target)
    length = raw.Size(target, out_type=INT64)
    own = raw.Pad(shape_of(x), [[0, length]], Tpaddings=INT64)[:length]
    return reshape(x, raw.SelectV2(raw.Equal(target, 0), own, target))


def _may_copy(x: Tensor, target: Tensor) -> bool:
    """Whether a size may be 0, which stands for the input's size, and that may not be 0 too."""
    if target.spec.value is None:
        return True
    for axis, size in enumerate(target.spec.value.tolist()):
        is_own = axis < len(x.shape) and is_proven(equal(size, x.shape[axis]))
        if not (is_own or is_proven(negate(equal(size, 0)))):
            return True
    return False


@decomposes("Flatten")
def flatten(op: Node) -> Tensor:
    (x,), axis = op.inputs, op.attr("axis")
    return reshape(x, [x.shape[:axis].num_elements(), x.shape[axis:].num_elements()])


@decomposes("Squeeze")
def squeeze(op: Node) -> Tensor:
    x = op.inputs[0]
    return raw.Squeeze(x, squeeze_dims=axes_of(op, x.ndim) or [])


@decomposes("Unsqueeze")
def unsqueeze(op: Node) -> Tensor:
    x: Tensor = op.inputs[0]
    rank = len(x.shape) + len(axes_of(op, 1) or ())
    for axis in sorted(axes_of(op, rank) or ()):
        x = raw.ExpandDims(x, axis)
    return x


@decomposes("Transpose")
def transpose(op: Node) -> Tensor:
    (x,), perm = op.inputs, op.attr("perm")
    return raw.Transpose(x, list(reversed(range(x.ndim))) if perm is None else perm)


@decomposes("Expand")
def expand(op: Node) -> Tensor:
    x, target = op.inputs
    if (sizes := planned_shape(op)) is None:
        sizes = raw.BroadcastArgs(shape_of(x), as_vector(target))
    return raw.BroadcastTo(x, sizes)


def as_vector(sizes: Tensor) -> Tensor:
    """ONNX Runtime takes a scalar for a shape of one size."""
    return raw.ExpandDims(sizes, 0) if sizes.ndim == 0 else sizes


@decomposes("Tile")
def tile(op: Node) -> Tensor:
    return raw.Tile(*op.inputs)
