"""Choosing elements by a condition."""

from __future__ import annotations

from typing import overload

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, ShapeError
from opreg.graph import Dense, Node, Tensor, TensorLike, convert_to_tensor
from opreg.ops.array_tools import constant_int, rank_of, resolve_axis, sizes_of
from opreg.ops.dispatch import Ragged, dispatchable
from opreg.ops.math.broadcasting import unbroadcast
from opreg.ops.types import Gradients, Operand, R, RaggedOrDense
from opreg.registry import declare_op, gradient, not_differentiable
from opreg.shapes import Shape

__all__ = ["boolean_mask", "where"]

declare_op(
    "Where",
    ["input: T"],
    ["index: int64"],
    ["T: {numbertype, bool} = DT_BOOL"],
    doc="The coordinates of the true or non-zero elements, one row each, in row-major order.",
)
declare_op(
    "Select",
    ["condition: bool  # A scalar, a vector with an entry per row, or of the shape of `t`.", "t: T", "e: T"],
    ["output: T"],
    ["T: type"],
    doc="`t` where `condition` holds and `e` elsewhere. The two have one shape.",
)
declare_op(
    "SelectV2",
    ["condition: bool", "t: T", "e: T"],
    ["output: T"],
    ["T: type"],
    doc="`t` where `condition` holds and `e` elsewhere. All three broadcast.",
    elementwise=True,
)
declare_op(
    "MatrixBandPart",
    ["input: T", "num_lower: Tindex  # Negative keeps all.", "num_upper: Tindex  # Likewise."],
    ["band: T"],
    ["T: type", "Tindex: {int32, int64} = DT_INT64"],
    doc="Each matrix with zeros outside the diagonal, `num_lower` diagonals below it and `num_upper` above it.",
)
not_differentiable("Where")


@gradient("Select")
def select_grad(op: Node, grad: Tensor) -> Gradients:
    condition, zeros = op.inputs[0], raw.ZerosLike(grad)
    return None, raw.Select(condition, grad, zeros), raw.Select(condition, zeros, grad)


@gradient("SelectV2")
def select_v2_grad(op: Node, grad: Tensor) -> Gradients:
    condition, t, e = op.inputs
    d_t, d_e = raw.SelectV2(condition, grad, 0), raw.SelectV2(condition, 0, grad)
    return None, unbroadcast(d_t, t), unbroadcast(d_e, e)


@gradient("MatrixBandPart")
def band_part_grad(op: Node, grad: Tensor) -> Gradients:
    return raw.MatrixBandPart(grad, *op.inputs[1:]), None, None


@overload
def where(
    condition: Ragged, x: Operand | None = None, y: Operand | None = None, name: str | None = None
) -> RaggedOrDense: ...
@overload
def where(condition: TensorLike, x: R, y: Operand, name: str | None = None) -> R: ...
@overload
def where(condition: TensorLike, x: TensorLike, y: R, name: str | None = None) -> R: ...
@overload
def where(
    condition: TensorLike, x: TensorLike | None = None, y: TensorLike | None = None, name: str | None = None
) -> Dense: ...
@dispatchable
def where(
    condition: TensorLike, x: TensorLike | None = None, y: TensorLike | None = None, name: str | None = None
) -> Dense:
    """`x` where `condition` holds and `y` elsewhere. Given neither, the coordinates at which it holds."""
    if (x is None) != (y is None):
        raise InvalidArgumentError("where takes both x and y, or neither")
    return raw.Where(condition, name=name) if x is None or y is None else raw.SelectV2(condition, x, y, name=name)


@overload
def boolean_mask(
    tensor: Ragged, mask: Operand, axis: TensorLike | None = None, name: str | None = None
) -> RaggedOrDense: ...
@overload
def boolean_mask(
    tensor: TensorLike, mask: Ragged, axis: TensorLike | None = None, name: str | None = None
) -> RaggedOrDense: ...
@overload
def boolean_mask(
    tensor: TensorLike, mask: TensorLike, axis: TensorLike | None = None, name: str | None = None
) -> Dense: ...
@dispatchable
def boolean_mask(
    tensor: TensorLike, mask: TensorLike, axis: TensorLike | None = None, name: str | None = None
) -> Dense:
    """The slices of `tensor` where `mask` is true or not 0. It covers the axes from `axis` on, which become one."""
    tensor, mask = convert_to_tensor(tensor), convert_to_tensor(mask, dtype_hint="bool")
    first = 0 if axis is None else constant_int(axis, "axis")
    first = first if first >= 0 else resolve_axis(first, rank_of(tensor, "a negative axis"))
    last = first + rank_of(mask, "boolean_mask")
    if first == last or not Shape(tensor.shape)[first:last].is_compatible_with(mask.shape):
        raise ShapeError(f"a mask of shape {Shape(mask.shape)} does not fit {Shape(tensor.shape)} at axis {first}")
    sizes = sizes_of(tensor)
    mask = raw.CheckShape(mask, sizes[first:last])
    if last - first > 1:
        merged = [raw.Size(mask, out_type="int64")]
        tensor = raw.Reshape(tensor, raw.ConcatV2([sizes[:first], merged, sizes[last:]], 0))
        mask = raw.Reshape(mask, [-1])
    return raw.GatherV2(tensor, raw.Squeeze(raw.Where(mask), squeeze_dims=[1]), first, name=name)


def band_part(input: TensorLike, num_lower: TensorLike, num_upper: TensorLike, name: str | None = None) -> Dense:
    """Each matrix with zeros outside a band. `band_part(x, -1, 0)` is the lower triangle."""
    return raw.MatrixBandPart(input, num_lower, num_upper, name=name)
