"""Reading a tensor's shape, and changing its shape or dtype."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from math import prod
from typing import TYPE_CHECKING, overload

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import ShapeError
from opreg.graph import Dense, DTypeLike, Node, Tensor, TensorLike, convert_to_tensor
from opreg.graph.scopes import within
from opreg.ops.array_tools import (
    as_sizes,
    cannot_fail,
    constant_ints,
    constant_of,
    rank_of,
    raw_op,
    reshape_like,
    sizes_of,
    skip_if_shape_is_kept,
)
from opreg.ops.dispatch import Ragged, dispatchable, elementwise
from opreg.ops.types import Gradient, Gradients, Operand, R, RaggedOrDense
from opreg.registry import declare_op, gradient, infer_op, not_differentiable, rewrite
from opreg.schema import as_dtype
from opreg.shapes import Dim, Shape, ShapeLike, TensorSpec, all_of, is_provably_equal, prove

if TYPE_CHECKING:
    from opreg.ops.ragged.dynamic_shape import RaggedShape

__all__ = [
    "broadcast_dynamic_shape",
    "broadcast_static_shape",
    "broadcast_to",
    "cast",
    "ensure_shape",
    "expand_dims",
    "rank",
    "reshape",
    "shape",
    "shape_n",
    "size",
    "squeeze",
    "transpose",
]

_INDEX = "{int32, int64} = DT_INT32"

declare_op(
    "Shape",
    ["input: T"],
    ["output: out_type"],
    ["T: type", f"out_type: {_INDEX}"],
    doc="The sizes of `input`, as a vector. One that overflows `out_type` is an error.",
)
declare_op(
    "ShapeN",
    ["input: N * T"],
    ["output: N * out_type"],
    ["N: int >= 1", "T: type", f"out_type: {_INDEX}"],
    doc="`Shape` of each input.",
)
declare_op(
    "Size",
    ["input: T"],
    ["output: out_type"],
    ["T: type", f"out_type: {_INDEX}"],
    doc="The number of elements of `input`. One that overflows `out_type` is an error.",
)
declare_op("Rank", ["input: T"], ["output: int32"], ["T: type"], doc="The number of axes of `input`.")
declare_op(
    "Reshape",
    ["tensor: T", "shape: Tshape  # One size may be -1, for what is left. 0 means 0."],
    ["output: T"],
    ["T: type", f"Tshape: {_INDEX}"],
    doc="The same elements in another shape. In solving for -1, zeros cancel: [0,3,4] by [0,-1] is [0,12].",
)
declare_op(
    "ExpandDims",
    ["input: T", "dim: Tdim  # The new axis, in the result."],
    ["output: T"],
    ["T: type", f"Tdim: {_INDEX}"],
    doc="Inserts an axis of size 1.",
)
declare_op(
    "Squeeze",
    ["input: T"],
    ["output: T"],
    ["T: type", "squeeze_dims: list(int) >= 0 = []"],
    doc="Removes the axes `squeeze_dims`, which must have size 1. If none is listed, every axis of size 1.",
)
declare_op(
    "Transpose",
    ["x: T", "perm: Tperm"],
    ["y: T"],
    ["T: type", f"Tperm: {_INDEX}"],
    doc="Axis i of `y` is axis `perm[i]` of `x`.",
)
declare_op(
    "ConjugateTranspose",
    ["x: T", "perm: Tperm"],
    ["y: T"],
    ["T: type", f"Tperm: {_INDEX}"],
    doc="`Transpose`, with complex elements conjugated.",
)
declare_op("InvertPermutation", ["x: T"], ["y: T"], [f"T: {_INDEX}"], doc="The vector with `y[x[i]] = i`.")
declare_op(
    "BroadcastTo",
    ["input: T", "shape: Tidx"],
    ["output: T"],
    ["T: type", f"Tidx: {_INDEX}"],
    doc="Repeats `input` along its axes of size 1, and along new leading axes, to fill `shape`.",
)
declare_op("BroadcastArgs", ["s0: T", "s1: T"], ["r0: T"], [f"T: {_INDEX}"], doc="The shape that two broadcast to.")
declare_op(
    "EnsureShape",
    ["input: T"],
    ["output: T"],
    ["shape: shape", "T: type"],
    doc="Its input, which must have `shape`: numbers, and `?` for any size.",
)
declare_op(
    "Cast",
    ["x: SrcT"],
    ["y: DstT"],
    ["SrcT: type", "DstT: type", "Truncate: bool = false"],
    doc="Converts to `DstT`. Floats round toward zero to integers, and with `Truncate` to narrower floats too.",
    elementwise=True,
)
not_differentiable("Shape", "ShapeN", "Size", "Rank", "InvertPermutation", "BroadcastArgs")


@gradient("Reshape")
@gradient("ExpandDims")
def reshape_grad(op: Node, grad: Tensor) -> Gradients:
    return reshape_like(grad, op.inputs[0]), None


@gradient("Squeeze")
def squeeze_grad(op: Node, grad: Tensor) -> Gradients:
    return reshape_like(grad, op.inputs[0])


@gradient("Transpose")
@gradient("ConjugateTranspose")
def transpose_grad(op: Node, grad: Tensor) -> Gradients:
    perm = op.inputs[1]
    inverse: Tensor | list[int]
    if (axes := constant_of(perm)) is None:
        inverse = raw.InvertPermutation(perm % raw.Size(perm, out_type=perm.dtype))
    else:
        inverse = sorted(range(len(axes)), key=lambda i: axes[i] % len(axes))
    return raw_op(op.type)(grad, inverse), None


@gradient("BroadcastTo")
def broadcast_to_grad(op: Node, grad: Tensor) -> Gradients:
    return raw.SumToShape(grad, sizes_of(op.inputs[0])), None


@gradient("EnsureShape", takes_slices=True)
def ensure_shape_grad(op: Node, grad: Gradient) -> Gradients:
    return grad


@gradient("Cast")
def cast_grad(op: Node, grad: Tensor) -> Gradients:
    source = op.inputs[0].dtype
    return None if source is None or source.kind in "biuO" else cast(grad, source)


for _op in ("Reshape", "Squeeze", "BroadcastTo", "EnsureShape"):
    rewrite(_op)(skip_if_shape_is_kept)


@rewrite("Cast")
def skip_needless_cast(op: Node) -> Tensor | None:
    """Drops one to the same dtype, and one that undoes a widening."""
    x, target = op.flat_inputs[0], op.attr("DstT")
    if x.dtype == target:
        return x
    if x.op.type != "Cast" or x.op.attr("SrcT") != target:
        return None
    between = x.op.attr("DstT")
    return x.op.flat_inputs[0] if between.kind == target.kind and np.can_cast(target, between) else None


@rewrite("Transpose")
def simplify_transpose(op: Node) -> Tensor | None:
    """Drops one that keeps the order, and fuses two."""
    x, perm = op.flat_inputs[0], constant_of(op.inputs[1])
    if perm is None or not cannot_fail(op):
        return None
    if [axis % len(perm) for axis in perm] == list(range(len(perm))):
        return x
    if x.op.type == "Transpose" and cannot_fail(x.op) and (first := constant_of(x.op.inputs[1])) is not None:
        return raw.Transpose(x.op.inputs[0], [first[axis] for axis in perm])
    return None


@rewrite("Reshape")
def fuse_reshapes(op: Node) -> Tensor | None:
    x, sizes = op.inputs
    if x.op.type not in ("Reshape", "ExpandDims", "Squeeze") or not cannot_fail(x.op) or sizes.spec.value is None:
        return None
    source = x.op.inputs[0]
    targets = sizes.spec.value.tolist()
    # Beside a size that may be 0, what -1 stands for depends on the input's dims.
    is_explicit = prove(all_of(*(size >= 0 for size in targets))) or all(prove(size != 0) for size in targets)
    is_whole = is_provably_equal(x.shape.num_elements(), source.shape.num_elements())
    return raw.Reshape(source, sizes) if is_explicit and is_whole else None


@overload
def shape(input: Ragged, out_type: DTypeLike = None, name: str | None = None) -> RaggedShape: ...
@overload
def shape(input: TensorLike, out_type: DTypeLike = None, name: str | None = None) -> Dense: ...
@dispatchable
def shape(input: TensorLike, out_type: DTypeLike = None, name: str | None = None) -> Dense:
    """The sizes of `input`, as a vector of `out_type`: int32 by default."""
    return raw.Shape(input, out_type=out_type, name=name)


def shape_n(input: Sequence[TensorLike], out_type: DTypeLike = None, name: str | None = None) -> list[Dense]:
    """`shape` of each tensor."""
    return raw.ShapeN(input, out_type=out_type, name=name)


@overload
def size(input: Ragged, out_type: DTypeLike = None, name: str | None = None) -> Dense: ...
@overload
def size(input: TensorLike, out_type: DTypeLike = None, name: str | None = None) -> Dense: ...
@dispatchable
def size(input: TensorLike, out_type: DTypeLike = None, name: str | None = None) -> Dense:
    """The number of elements, as a scalar of `out_type`: int32 by default."""
    return raw.Size(input, out_type=out_type, name=name)


@overload
def rank(input: Ragged, name: str | None = None) -> Dense: ...
@overload
def rank(input: TensorLike, name: str | None = None) -> Dense: ...
@dispatchable
def rank(input: TensorLike, name: str | None = None) -> Dense:
    """The number of axes, as an int32 scalar."""
    return raw.Rank(input, name=name)


def _spell_out(tensor: Tensor, sizes: TensorLike) -> Dense:
    """`sizes` with the dim that -1 stands for, where an empty input would leave Reshape unable to tell."""
    sizes = convert_to_tensor(sizes, dtype_hint="int32")
    if not isinstance(sizes, Tensor) or sizes.spec.value is None or sizes.ndim != 1 or tensor.ndim is None:
        return sizes
    targets = sizes.spec.value.tolist()
    others = [size for size in targets if not is_provably_equal(size, -1)]
    known, total = prod(others), tensor.shape.num_elements()
    if len(others) != len(targets) - 1 or not isinstance(known, Dim) or not all(prove(size >= 0) for size in others):
        return sizes
    if is_provably_equal(total // known * known, total):

        def spelled_out() -> Dense:
            parts = [total // known if is_provably_equal(size, -1) else sizes[i] for i, size in enumerate(targets)]
            return convert_to_tensor(parts, sizes.dtype)

        with suppress(ShapeError):  # No tensor may have the dim's symbols.
            return within(tensor.graph, spelled_out)()
    return sizes


@overload
def reshape(tensor: Operand, shape: TensorLike, name: str | None = None) -> Dense: ...
@overload
def reshape(tensor: Operand, shape: RaggedShape, name: str | None = None) -> RaggedOrDense: ...
@dispatchable
def reshape(tensor: TensorLike, shape: TensorLike, name: str | None = None) -> Dense:
    """The same elements in `shape`, where one size may be -1."""
    sizes = as_sizes(shape)
    return raw.Reshape(tensor, _spell_out(tensor, sizes) if isinstance(tensor, Tensor) else sizes, name=name)


@overload
def expand_dims(input: R, axis: TensorLike, name: str | None = None) -> R: ...
@overload
def expand_dims(input: TensorLike, axis: TensorLike, name: str | None = None) -> Dense: ...
@dispatchable
def expand_dims(input: TensorLike, axis: TensorLike, name: str | None = None) -> Dense:
    """`input` with a new axis of size 1."""
    return raw.ExpandDims(input, axis, name=name)


@overload
def squeeze(input: Ragged, axis: TensorLike | None = None, name: str | None = None) -> RaggedOrDense: ...
@overload
def squeeze(input: TensorLike, axis: TensorLike | None = None, name: str | None = None) -> Dense: ...
@dispatchable
def squeeze(input: TensorLike, axis: TensorLike | None = None, name: str | None = None) -> Dense:
    """`input` without the given axes of size 1, or without all of them."""
    axes = [] if axis is None else constant_ints(axis, "axis")
    return raw.Squeeze(input, squeeze_dims=axes, name=name)


def transpose(a: TensorLike, perm: TensorLike | None = None, conjugate: bool = False, name: str | None = None) -> Dense:
    """Axis i of the result is axis `perm[i]` of `a`. By default the axes are reversed."""
    if perm is None:
        a = convert_to_tensor(a)
        perm = raw.Range(rank(a) - 1, -1, -1) if a.ndim is None else list(range(a.ndim))[::-1]
    return (raw.ConjugateTranspose if conjugate else raw.Transpose)(a, perm, name=name)


def matrix_transpose(a: TensorLike, name: str | None = None, conjugate: bool = False) -> Dense:
    """`a` with its last two axes swapped."""
    a = convert_to_tensor(a)
    count = rank_of(a, "matrix_transpose")
    if count < 2:
        raise ShapeError(f"a must have rank at least 2, but {Shape(a.shape)} has rank {count}")
    return transpose(a, [*range(count - 2), count - 1, count - 2], conjugate, name)


def adjoint(matrix: TensorLike, name: str | None = None) -> Dense:
    """The conjugate transpose of the last two axes."""
    return matrix_transpose(matrix, name, conjugate=True)


def invert_permutation(x: TensorLike, name: str | None = None) -> Dense:
    """The vector `y` with `y[x[i]] = i`."""
    return raw.InvertPermutation(x, name=name)


@overload
def broadcast_to(input: Operand, shape: TensorLike, name: str | None = None) -> Dense: ...
@overload
def broadcast_to(input: Operand, shape: RaggedShape, name: str | None = None) -> RaggedOrDense: ...
@dispatchable
def broadcast_to(input: TensorLike, shape: TensorLike, name: str | None = None) -> Dense:
    """`input` broadcast to `shape`. Eagerly this is a read-only view, as in NumPy."""
    return raw.BroadcastTo(input, as_sizes(shape), name=name)


def broadcast_dynamic_shape(shape_x: TensorLike, shape_y: TensorLike) -> Dense:
    """The shape that two shapes broadcast to, as a vector."""
    return raw.BroadcastArgs(shape_x, shape_y)


def broadcast_static_shape(shape_x: ShapeLike, shape_y: ShapeLike) -> Shape:
    """The `Shape` that two shapes broadcast to."""
    return infer_op("AddV2", {"x": TensorSpec(shape_x, "int32"), "y": TensorSpec(shape_y, "int32")})[0].shape


def ensure_shape(x: TensorLike, shape: ShapeLike, name: str | None = None) -> Dense:
    """`x`, which must have `shape`. Names in it stand for a graph's sizes; eagerly they match any size."""
    x, wanted = convert_to_tensor(x), Shape(shape)
    if isinstance(x, Tensor) and any(symbol.name for symbol in wanted.symbols):
        result = raw.Identity(x, name=name)
        result.set_shape(wanted)
        return result
    return raw.EnsureShape(x, shape=wanted if wanted.rank is None else wanted.as_list(), name=name)


@overload
def cast(x: R, dtype: DTypeLike, name: str | None = None) -> R: ...
@overload
def cast(x: TensorLike, dtype: DTypeLike, name: str | None = None) -> Dense: ...
@elementwise(1)
def cast(x: TensorLike, dtype: DTypeLike, name: str | None = None) -> Dense:
    """`x` converted to `dtype`. Floats round toward zero to integers."""
    dtype = as_dtype(dtype)
    x = convert_to_tensor(x, dtype_hint=dtype)
    is_same = x.dtype is not None and x.dtype == dtype
    return x if is_same and name is None else raw.Cast(x, DstT=dtype, name=name)
