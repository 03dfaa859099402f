"""Joining tensors, splitting one, and repeating its elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import overload

from opreg import builtin_ops as raw
from opreg.errors import ShapeError
from opreg.graph import Dense, Node, Tensor, TensorLike, TensorOrArray, convert_to_tensor
from opreg.ops.array_tools import (
    as_dtype_of,
    as_int64,
    constant_int,
    constant_of,
    resolve_axis,
    sizes_of,
    skip_if_shape_is_kept,
    with_dims_of,
)
from opreg.ops.dispatch import Ragged, dispatchable
from opreg.ops.types import Gradients, Operand, R, RaggedOrDense
from opreg.registry import declare_op, gradient, rewrite
from opreg.schema import as_dtype
from opreg.shapes import DimLike, Shape

__all__ = ["concat", "repeat", "split", "stack", "tile", "unstack"]

declare_op(
    "ConcatV2",
    ["values: N * T", "axis: Tidx"],
    ["output: T"],
    ["N: int >= 2", "T: type", "Tidx: {int32, int64} = DT_INT32"],
    doc="Joins `values` along `axis`. Their other sizes must be equal.",
)
declare_op(
    "Pack",
    ["values: N * T"],
    ["output: T"],
    ["N: int >= 1", "T: type", "axis: int = 0"],
    doc="Stacks tensors of one shape along a new `axis`.",
)
declare_op(
    "Unpack",
    ["value: T"],
    ["output: num * T"],
    ["num: int >= 0", "T: type", "axis: int = 0"],
    doc="The `num` slices of `value` along `axis`, each without that axis.",
)
declare_op(
    "Split",
    ["split_dim: int32", "value: T"],
    ["output: num_split * T"],
    ["num_split: int >= 1", "T: type"],
    doc="Cuts `value` into equal parts along the axis `split_dim`.",
)
declare_op(
    "SplitV",
    ["value: T", "size_splits: Tlen  # One may be -1, for the rest.", "split_dim: int32"],
    ["output: num_split * T"],
    ["num_split: int >= 1", "T: type", "Tlen: {int8, int32, int64} = DT_INT64"],
    doc="Cuts `value` into parts of the given sizes along the axis `split_dim`.",
)
declare_op(
    "Tile",
    ["input: T", "multiples: Tmultiples"],
    ["output: T"],
    ["T: type", "Tmultiples: {int32, int64} = DT_INT32"],
    doc="`multiples[i]` copies of `input`, end to end, along each axis i.",
)
declare_op(
    "Repeat",
    ["input: T", "repeats: Trepeats  # A count per slice, or one for all."],
    ["output: T"],
    ["T: type", "Trepeats: {int32, int64} = DT_INT32", "axis: int = 0"],
    doc="Each slice of `input` along `axis`, as many times in a row as `repeats` says.",
)
declare_op(
    "RepeatGradient",
    ["grad: T", "repeats: Trepeats", "shape: int64  # Of the input of `Repeat`."],
    ["output: T"],
    ["T: numbertype", "Trepeats: {int32, int64} = DT_INT32", "axis: int = 0"],
    doc="Adds up the copies that `Repeat` made of each slice.",
)


@gradient("ConcatV2")
def concat_grad(op: Node, grad: Tensor) -> Gradients:
    values, axis = op.inputs
    known = constant_of(axis)
    sizes = [sizes_of(x)[axis if known is None else known] for x in values]
    parts = raw.SplitV(grad, sizes, as_dtype_of(axis, as_dtype("int32")), num_split=len(values))
    return list(map(with_dims_of, parts, values)), None


@gradient("Pack")
def pack_grad(op: Node, grad: Tensor) -> Gradients:
    return [raw.Unpack(grad, num=op.attr("N"), axis=op.attr("axis"))]


@gradient("Unpack")
def unpack_grad(op: Node, grads: list[Tensor]) -> Gradients:
    return raw.Pack(grads, axis=op.attr("axis"))


@gradient("Split")
def split_grad(op: Node, grads: list[Tensor]) -> Gradients:
    axis, value = op.inputs
    return None, with_dims_of(concat(grads, axis), value)


@gradient("SplitV")
def split_v_grad(op: Node, grads: list[Tensor]) -> Gradients:
    value, _, axis = op.inputs
    return with_dims_of(concat(grads, axis), value), None, None


@gradient("Tile")
def tile_grad(op: Node, grad: Tensor) -> Gradients:
    x, multiples = op.inputs
    # Each axis splits in two: which copy, and where in it.
    sizes = raw.Reshape(raw.Pack([as_int64(multiples), sizes_of(x)], axis=1), [-1])
    copy_axes = raw.Range(0, raw.Size(sizes), 2)
    return with_dims_of(raw.Sum(raw.Reshape(grad, sizes), copy_axes), x), None


@gradient("Repeat")
def repeat_grad(op: Node, grad: Tensor) -> Gradients:
    x, repeats = op.inputs
    return raw.RepeatGradient(grad, repeats, sizes_of(x), axis=op.attr("axis")), None


@gradient("RepeatGradient")
def repeat_gradient_grad(op: Node, grad: Tensor) -> Gradients:
    return with_dims_of(raw.Repeat(grad, op.inputs[1], axis=op.attr("axis")), op.inputs[0]), None, None


rewrite("Tile")(skip_if_shape_is_kept)


def _as_list(values: TensorLike) -> Sequence[TensorLike]:
    return values if isinstance(values, list | tuple) else unstack(values)


@overload
def concat(values: Sequence[R] | R, axis: TensorLike, name: str | None = None) -> R: ...  # type: ignore[overload-overlap]
@overload
def concat(values: Sequence[Tensor] | TensorOrArray, axis: TensorLike, name: str | None = None) -> Dense: ...  # type: ignore[overload-overlap]
@overload
def concat(values: Sequence[Operand], axis: TensorLike, name: str | None = None) -> RaggedOrDense: ...
@dispatchable
def concat(values: TensorLike, axis: TensorLike, name: str | None = None) -> Dense:
    """The tensors in `values`, joined along `axis`."""
    values = values if isinstance(values, list | tuple) else [values]
    if len(values) != 1:
        return raw.ConcatV2(values, axis, name=name)
    only = raw.Identity(values[0], name=name)
    if isinstance(axis, int) and only.ndim:
        resolve_axis(axis, only.ndim)
    return only


@overload
def stack(values: Sequence[R] | R, axis: int | TensorOrArray = 0, name: str | None = None) -> R: ...  # type: ignore[overload-overlap]
@overload
def stack(  # type: ignore[overload-overlap]
    values: Sequence[Tensor] | TensorOrArray, axis: int | TensorOrArray = 0, name: str | None = None
) -> Dense: ...
@overload
def stack(values: Sequence[Operand], axis: int | TensorOrArray = 0, name: str | None = None) -> RaggedOrDense: ...
@dispatchable
def stack(values: TensorLike, axis: int | TensorOrArray = 0, name: str | None = None) -> Dense:
    """Tensors of one shape, stacked along a new `axis`."""
    items, axis = _as_list(values), constant_int(axis, "axis")
    return raw.Pack(items, axis=axis, name=name) if items or axis else convert_to_tensor(items, name=name)


def _count(size: DimLike, what: str) -> int:
    """A size that decides how many tensors there are. A traced function is specialised on it."""
    try:
        return int(size)
    except ShapeError:
        raise ShapeError(f"{what} is {size}, so the number of results is not known; pass num") from None


def unstack(
    value: TensorLike, num: int | None = None, axis: int | TensorOrArray = 0, name: str | None = None
) -> list[Dense]:
    """The list of slices along `axis`. `num`, their number, is needed where the shape does not tell."""
    axis = constant_int(axis, "axis")
    if num is None:
        value = convert_to_tensor(value)
        num = _count(Shape(value.shape)[axis], f"the size of axis {axis}")
    return raw.Unpack(value, num=num, axis=axis, name=name)


@overload
def split(
    value: R, num_or_size_splits: TensorLike, axis: TensorLike = 0, num: int | None = None, name: str | None = None
) -> list[R]: ...
@overload
def split(
    value: TensorLike,
    num_or_size_splits: TensorLike,
    axis: TensorLike = 0,
    num: int | None = None,
    name: str | None = None,
) -> list[Dense]: ...
@dispatchable
def split(
    value: TensorLike,
    num_or_size_splits: TensorLike,
    axis: TensorLike = 0,
    num: int | None = None,
    name: str | None = None,
) -> list[Dense]:
    """A list of parts along `axis`: that many equal ones, or ones of those sizes, of which one may be -1."""
    if isinstance(num_or_size_splits, int):
        return raw.Split(axis, value, num_split=num_or_size_splits, name=name)
    sizes = convert_to_tensor(num_or_size_splits, dtype_hint="int64")
    if sizes.ndim == 0 and (count := constant_of(sizes)) is not None:
        return raw.Split(axis, value, num_split=count, name=name)
    num = _count(Shape(sizes.shape)[0], "the number of sizes") if num is None else num
    return raw.SplitV(value, sizes, axis, num_split=num, name=name)


@overload
def tile(input: R, multiples: TensorLike, name: str | None = None) -> R: ...
@overload
def tile(input: TensorLike, multiples: TensorLike, name: str | None = None) -> Dense: ...
@dispatchable
def tile(input: TensorLike, multiples: TensorLike, name: str | None = None) -> Dense:
    """`multiples[i]` copies of `input`, end to end, along each axis i."""
    return raw.Tile(input, multiples, name=name)


@overload
def repeat(
    input: Ragged, repeats: TensorLike, axis: int | TensorOrArray | None = None, name: str | None = None
) -> RaggedOrDense: ...
@overload
def repeat(
    input: TensorLike, repeats: TensorLike, axis: int | TensorOrArray | None = None, name: str | None = None
) -> Dense: ...
@dispatchable
def repeat(
    input: TensorLike, repeats: TensorLike, axis: int | TensorOrArray | None = None, name: str | None = None
) -> Dense:
    """Each slice along `axis`, `repeats` times in a row: one count, or one per slice. With no axis, each element."""
    input = convert_to_tensor(input)
    if axis is None or input.ndim == 0:
        input = raw.Reshape(input, [-1])
    return raw.Repeat(input, repeats, axis=0 if axis is None else constant_int(axis, "axis"), name=name)
