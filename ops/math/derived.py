"""TensorFlow's conveniences that need no op of their own."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import overload

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError
from opreg.graph import (
    Composite,
    Dense,
    DTypeLike,
    Node,
    Tensor,
    TensorLike,
    TensorOrArray,
    control_dependencies,
    convert_to_tensor,
)
from opreg.graph.composite import leaves_of
from opreg.graph.scopes import current_graph, within
from opreg.ops.array_tools import as_dtype_of, as_int64, constant_int, rank_of, resolve_axis, sizes_of
from opreg.ops.dispatch import elementwise
from opreg.ops.math.elementwise import binary, convert_together, kind_of, unary
from opreg.ops.math.reduction import count_nonzero, reduce
from opreg.ops.types import R
from opreg.schema import DType, as_dtype, dtype_name
from opreg.schema.arrays import Array

__all__ = [
    "executing_eagerly",
    "get_static_value",
    "group",
    "is_tensor",
    "reverse_sequence",
    "saturate_cast",
    "unravel_index",
]


def executing_eagerly() -> bool:
    """Whether ops run at once, rather than adding nodes to a graph."""
    return current_graph() is None


def is_tensor(x: object) -> bool:
    """Whether `x` is of a type that ops return: an array, a graph's tensor, a ragged tensor or `IndexedSlices`."""
    return isinstance(x, np.ndarray | Tensor | Composite)


def get_static_value(tensor: TensorOrArray) -> Array | None:
    """The value as an array, if it is known without a run; otherwise None."""
    if not isinstance(tensor, Tensor):
        return tensor
    value = tensor.op.attr("value") if tensor.op.type == "Const" else tensor.spec.value
    return np.array(value) if tensor.op.type == "Const" or tensor.spec.is_constant else None


def group(*inputs: object, name: str | None = None) -> Node | None:
    """A node that runs after all of `inputs`, which are nodes, tensors or nests of them."""
    graph = current_graph() or next((x.graph for x in leaves_of(inputs) if isinstance(x, Tensor | Node)), None)
    return within(graph, control_dependencies(inputs)(raw.NoOp))(name=name)


def _limits(dtype: DType) -> tuple[float, float]:
    if dtype.kind in "iu":
        return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    return float(np.finfo(dtype).min), float(np.finfo(dtype).max)


@overload
def saturate_cast(value: R, dtype: DTypeLike, name: str | None = None) -> R: ...
@overload
def saturate_cast(value: TensorLike, dtype: DTypeLike, name: str | None = None) -> Dense: ...
@elementwise(1)
def saturate_cast(value: TensorLike, dtype: DTypeLike, name: str | None = None) -> Dense:
    """`cast`, but a number beyond the range of `dtype` becomes the nearest one inside it."""
    x, dtype = convert_to_tensor(value), as_dtype(dtype)
    if kind_of(x) not in "iuf" or dtype.kind not in "iuf":
        raise DTypeError(f"saturate_cast takes real numbers, got {dtype_name(x.dtype)} and {dtype_name(dtype)}")
    result, (own_low, own_high), (low, high) = raw.Cast(x, DstT=dtype), _limits(x.dtype), _limits(dtype)
    for reaches, limit, own in ((raw.LessEqual, low, own_low), (raw.GreaterEqual, high, own_high)):
        # The limit may round outward in the dtype of `x`, so clipping before the cast would not do.
        edge = limit if abs(limit) < abs(own) else math.copysign(math.inf, own) if kind_of(x) == "f" else None
        if edge is not None and not (x.dtype.kind == dtype.kind == "f" and abs(limit) >= abs(own)):
            result = raw.SelectV2(reaches(x, np.array(edge).astype(x.dtype)), np.array(limit, dtype), result)
    return convert_to_tensor(result, name=name)


def reverse_sequence(
    input: TensorLike, seq_lengths: TensorLike, seq_axis: int = 1, batch_axis: int = 0, name: str | None = None
) -> Dense:
    """For each entry i along `batch_axis`, reverses the first `seq_lengths[i]` elements along `seq_axis`."""
    x = convert_to_tensor(input)
    rank = rank_of(x, "reverse_sequence")
    axes = 0 if batch_axis is None else batch_axis, seq_axis
    perm = [resolve_axis(constant_int(axis, "an axis"), rank) for axis in axes]
    perm += [axis for axis in range(rank) if axis not in perm]
    x = raw.Transpose(x, perm)
    sizes = sizes_of(x)
    lengths = raw.CheckShape(as_int64(seq_lengths), sizes[:1])
    fits = raw.LogicalAnd(raw.GreaterEqual(lengths, 0), raw.LessEqual(lengths, sizes[1]))
    lengths = raw.Guard(lengths, fits, message="seq_lengths must be between 0 and the size of seq_axis")[:, None]
    steps = raw.Range(0, sizes[1], 1)
    sources = raw.SelectV2(raw.Less(steps, lengths), raw.Sub(raw.Sub(lengths, 1), steps), steps)
    return raw.Transpose(raw.GatherV2(x, sources, 1, batch_dims=1), np.argsort(perm), name=name)


def unravel_index(indices: TensorLike, dims: TensorLike, name: str | None = None) -> Dense:
    """The coordinates in the shape `dims` of flat `indices`, with a leading axis that has an entry per dim."""
    given, dims = convert_together(indices, dims)
    indices, dims = as_int64(given), as_int64(dims)
    dims = raw.Guard(dims, raw.Greater(dims, 0), message="dims must be positive")
    fits = raw.LogicalAnd(raw.GreaterEqual(indices, 0), raw.Less(indices, raw.Prod(dims, 0)))
    indices = raw.Guard(indices, fits, message="indices must lie inside dims")
    column = raw.ConcatV2([sizes_of(dims), raw.OnesLike(sizes_of(indices))], 0)
    strides = raw.Reshape(raw.Cumprod(dims, 0, exclusive=True, reverse=True), column)
    coordinates = raw.FloorMod(raw.FloorDiv(indices, strides), raw.Reshape(dims, column))
    return raw.Cast(coordinates, DstT=given.dtype, name=name)


def confusion_matrix(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: TensorLike | None = None,
    weights: TensorLike | None = None,
    dtype: DTypeLike = "int32",
    name: str | None = None,
) -> Dense:
    """Entry `[i, j]` counts, or sums the `weights` of, the examples with label i and prediction j."""
    pairs = raw.Pack([raw.Reshape(as_int64(x), [-1]) for x in (labels, predictions)], axis=-1)
    count = raw.Maximum(reduce("Max", pairs), -1) + 1 if num_classes is None else as_int64(num_classes)
    weights = raw.Reshape(as_dtype_of(1 if weights is None else weights, as_dtype(dtype)), [-1])
    return raw.ScatterNd(pairs, raw.BroadcastTo(weights, sizes_of(pairs)[:-1]), raw.Pack([count, count]), name=name)


def polyval(coeffs: Sequence[TensorLike], x: TensorLike, name: str | None = None) -> Dense:
    """The polynomial with `coeffs`, highest power first, at `x`."""
    x, *coeffs = convert_together(x, *coeffs)
    total = raw.AddV2(raw.ZerosLike(x), coeffs[0] if coeffs else 0)
    for coefficient in coeffs[1:]:
        total = raw.AddV2(raw.Mul(total, x), coefficient)
    return convert_to_tensor(total, name=name)


def zero_fraction(value: TensorLike, name: str | None = None) -> Dense:
    """The share of elements that are 0, as float32; NaN if there are none."""
    x = convert_to_tensor(value)
    size = raw.Size(x, out_type="int64")
    return raw.Cast(raw.Sub(size, count_nonzero(x)) / size, DstT="float32", name=name)


def _holds_between_neighbours(compare: Callable[[Dense, Dense], Dense], x: TensorLike, name: str | None) -> Dense:
    flat = raw.Reshape(x, [-1])
    return raw.All(compare(flat[:-1], flat[1:]), 0, name=name)


def is_non_decreasing(x: TensorLike, name: str | None = None) -> Dense:
    """Whether no element, in row-major order, is below the one before."""
    return _holds_between_neighbours(raw.LessEqual, x, name)


def is_strictly_increasing(x: TensorLike, name: str | None = None) -> Dense:
    """Whether each element, in row-major order, is above the one before."""
    return _holds_between_neighbours(raw.Less, x, name)


@unary
def reciprocal_no_nan(x: TensorLike, name: str | None = None) -> Dense:
    """`1 / x`, but 0 wherever `x` is 0."""
    return raw.DivNoNan(1, convert_to_tensor(x, dtype_hint="float32"), name=name)


@binary
def xlog1py(x: TensorLike, y: TensorLike, name: str | None = None) -> Dense:
    """`x * log1p(y)`, but 0 wherever `x` is 0."""
    x, y = convert_together(x, y)
    is_undefined = raw.LogicalAnd(raw.Equal(x, 0), raw.Equal(y, -1))
    return raw.MulNoNan(raw.Log1p(raw.SelectV2(is_undefined, 0, y)), x, name=name)
