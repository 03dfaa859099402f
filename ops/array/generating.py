"""Tensors made from sizes and scalars."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import overload

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError
from opreg.graph import Dense, DTypeLike, Node, Tensor, TensorLike, convert_to_tensor
from opreg.graph.operators import dtypes_among
from opreg.ops.array_tools import as_dtype_of, as_int64, as_sizes, choice, constant_int, rank_of, sizes_of
from opreg.ops.dispatch import dispatchable, elementwise
from opreg.ops.types import Gradients, R
from opreg.registry import declare_op, gradient, not_differentiable
from opreg.schema import DType, as_dtype
from opreg.schema.arrays import Array

__all__ = [
    "eye",
    "fill",
    "linspace",
    "meshgrid",
    "one_hot",
    "ones",
    "ones_like",
    "range",
    "sequence_mask",
    "zeros",
    "zeros_like",
]

declare_op(
    "Fill",
    ["dims: index_type", "value: T  # A scalar."],
    ["output: T"],
    ["T: type", "index_type: {int32, int64} = DT_INT32"],
    doc="A tensor of the shape `dims`, with `value` everywhere.",
)
declare_op(
    "ZerosLike", ["x: T"], ["y: T"], ["T: type"], doc="Zeros, or empty strings, in the shape of `x`.", elementwise=True
)
declare_op("OnesLike", ["x: T"], ["y: T"], ["T: {numbertype, bool}"], doc="Ones in the shape of `x`.", elementwise=True)
declare_op(
    "Range",
    ["start: Tidx", "limit: Tidx", "delta: Tidx"],
    ["output: Tidx"],
    ["Tidx: realnumbertype = DT_INT32"],
    doc="`start`, `start + delta` and so on, stopping before `limit`. A `delta` that leads away from it is an error.",
)
declare_op(
    "OneHot",
    ["indices: TI", "depth: int32", "on_value: T", "off_value: T"],
    ["output: T"],
    ["axis: int = -1", "T: type", "TI: {uint8, int8, int32, int64} = DT_INT64"],
    doc="Along a new `axis` of size `depth`, `on_value` at each index and `off_value` elsewhere. An index outside "
    "[0, depth) turns nothing on.",
)
not_differentiable("ZerosLike", "OnesLike", "Range")


@gradient("Fill")
def fill_grad(op: Node, grad: Tensor) -> Gradients:
    return None, raw.SumToShape(grad, sizes_of(op.inputs[1]))


@gradient("OneHot")
def one_hot_grad(op: Node, grad: Tensor) -> Gradients:
    indices, depth, on_value, _ = op.inputs
    is_on = raw.OneHot(indices, depth, True, False, axis=op.attr("axis"))
    parts = raw.SelectV2(is_on, grad, 0), raw.SelectV2(is_on, 0, grad)
    return None, None, *(raw.SumToShape(part, sizes_of(on_value)) for part in parts)


def _scalar(number: int, dtype: DTypeLike) -> Array:
    dtype = as_dtype(dtype)
    if dtype.hasobject and number:
        raise DTypeError("a string has no 1")
    return np.array(b"" if dtype.hasobject else number, dtype)


def fill(dims: TensorLike, value: TensorLike, name: str | None = None) -> Dense:
    """A tensor of the shape `dims`, with the scalar `value` everywhere."""
    return raw.Fill(as_sizes(dims), value, name=name)


def zeros(shape: TensorLike, dtype: DTypeLike = "float32", name: str | None = None) -> Dense:
    """Zeros, False or empty strings."""
    return fill(shape, _scalar(0, dtype), name)


def ones(shape: TensorLike, dtype: DTypeLike = "float32", name: str | None = None) -> Dense:
    """Ones or True."""
    return fill(shape, _scalar(1, dtype), name)


@overload
def zeros_like(input: R, dtype: DTypeLike = None, name: str | None = None) -> R: ...
@overload
def zeros_like(input: TensorLike, dtype: DTypeLike = None, name: str | None = None) -> Dense: ...
@elementwise(1)
def zeros_like(input: TensorLike, dtype: DTypeLike = None, name: str | None = None) -> Dense:
    """Zeros in the shape of `input`, and by default of its dtype."""
    return raw.ZerosLike(input, name=name) if dtype is None else zeros(sizes_of(input), dtype, name)


@overload
def ones_like(input: R, dtype: DTypeLike = None, name: str | None = None) -> R: ...
@overload
def ones_like(input: TensorLike, dtype: DTypeLike = None, name: str | None = None) -> Dense: ...
@elementwise(1)
def ones_like(input: TensorLike, dtype: DTypeLike = None, name: str | None = None) -> Dense:
    """Ones in the shape of `input`, and by default of its dtype."""
    return raw.OnesLike(input, name=name) if dtype is None else ones(sizes_of(input), dtype, name)


def _widest(values: Sequence[TensorLike]) -> DType:
    """Floats outrank integers, and then wide outranks narrow."""
    dtypes = [(dtypes_among(value) or [convert_to_tensor(value).dtype])[0] for value in values]
    return max(dtypes, key=lambda dtype: (dtype.kind not in "iu", dtype.itemsize))


def range(
    start: TensorLike,
    limit: TensorLike | None = None,
    delta: TensorLike = 1,
    dtype: DTypeLike = None,
    name: str | None = None,
) -> Dense:
    """`start`, `start + delta` and so on, stopping before `limit`. With one argument, from 0 up to it."""
    bounds = [0, start, delta] if limit is None else [start, limit, delta]
    natural = _widest(bounds)
    dtype = natural if dtype is None else as_dtype(dtype)
    if natural.kind == "i" and dtype.kind == "f":
        # Counting in integers keeps a symbolic length.
        return raw.Cast(raw.Range(*map(as_int64, bounds)), DstT=dtype, name=name)
    if natural.kind == "f" and dtype.kind in "iu":
        raise DTypeError(f"a range of {dtype} needs integer bounds, got {natural}")
    return raw.Range(*(as_dtype_of(x, dtype) if hasattr(x, "dtype") else x for x in bounds), Tidx=dtype, name=name)


def linspace(start: TensorLike, stop: TensorLike, num: TensorLike, name: str | None = None, axis: int = 0) -> Dense:
    """`num` evenly spaced values from `start` to `stop`, both included, along a new `axis`."""
    start = convert_to_tensor(start, dtype_hint=_widest([start, stop]))
    ends = [start, convert_to_tensor(stop, dtype_hint=start.dtype)]
    dtype = as_dtype("float64") if start.dtype.kind in "iu" else start.dtype
    sizes = raw.BroadcastArgs(*map(sizes_of, ends))
    first, last = (raw.ExpandDims(raw.BroadcastTo(as_dtype_of(x, dtype), sizes), axis) for x in ends)
    rank, num, axis = rank_of(first, "linspace"), as_int64(num), constant_int(axis, "axis")
    steps = raw.Reshape(range(num), [-1 if i == axis % rank else 1 for i in builtins.range(rank)])
    gaps = raw.Maximum(num - 1, 1)
    values = first + (last - first) / as_dtype_of(gaps, dtype) * as_dtype_of(steps, dtype)
    return raw.SelectV2(raw.Equal(steps, gaps), last, values, name=name)


def meshgrid(*args: TensorLike, indexing: str = "xy", name: str | None = None) -> list[Dense]:
    """Each vector, broadcast over the grid that they span. With "xy", the first two axes are swapped."""
    axes = list(builtins.range(len(args)))
    if choice("indexing", indexing, ("xy", "ij")) == "xy":
        axes[:2] = axes[:2][::-1]
    sizes = [raw.Size(args[i], out_type="int64") for i in axes]
    lines = [raw.Reshape(x, [-1 if axis == i else 1 for axis in axes]) for i, x in enumerate(args)]
    return [raw.BroadcastTo(line, sizes, name=name) for line in lines]


def eye(
    num_rows: TensorLike,
    num_columns: TensorLike | None = None,
    batch_shape: TensorLike | None = None,
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> Dense:
    """An identity matrix, or `batch_shape` of them."""
    diagonal = range(num_rows)
    if batch_shape is not None:
        sizes = raw.ConcatV2([as_int64(as_sizes(batch_shape)), sizes_of(diagonal)], 0)
        diagonal = raw.BroadcastTo(diagonal, sizes)
    return one_hot(diagonal, num_rows if num_columns is None else num_columns, dtype=dtype, name=name)


@overload
def one_hot(
    indices: R,
    depth: TensorLike,
    on_value: TensorLike | None = None,
    off_value: TensorLike | None = None,
    axis: int | None = None,
    dtype: DTypeLike = None,
    name: str | None = None,
) -> R: ...
@overload
def one_hot(
    indices: TensorLike,
    depth: TensorLike,
    on_value: TensorLike | None = None,
    off_value: TensorLike | None = None,
    axis: int | None = None,
    dtype: DTypeLike = None,
    name: str | None = None,
) -> Dense: ...
@dispatchable
def one_hot(
    indices: TensorLike,
    depth: TensorLike,
    on_value: TensorLike | None = None,
    off_value: TensorLike | None = None,
    axis: int | None = None,
    dtype: DTypeLike = None,
    name: str | None = None,
) -> Dense:
    """Along a new `axis` of size `depth`, `on_value` (1) at each index and `off_value` (0) elsewhere."""
    if dtype is None:
        given = [value for value in (on_value, off_value) if value is not None]
        dtype = _widest([value for value in given if hasattr(value, "dtype")] or given or [0.0])
    on_value = _scalar(1, dtype) if on_value is None else on_value
    off_value = _scalar(0, dtype) if off_value is None else off_value
    if getattr(depth, "dtype", None) == np.int64:
        # An overlarge depth must not wrap around to a valid one.
        depth = raw.Size(raw.BroadcastTo(False, [depth]))
    axis = -1 if axis is None else constant_int(axis, "axis")
    return raw.OneHot(indices, depth, on_value, off_value, axis=axis, T=dtype, name=name)


def sequence_mask(
    lengths: TensorLike, maxlen: TensorLike | None = None, dtype: DTypeLike = "bool", name: str | None = None
) -> Dense:
    """`mask[..., j] = j < lengths[...]`, for j below `maxlen`: by default the greatest length."""
    lengths = as_int64(lengths)
    if maxlen is None:
        maxlen = raw.Maximum(raw.Max(raw.Reshape(lengths, [-1]), 0), 0)
    mask = raw.Less(range(as_int64(maxlen)), raw.ExpandDims(lengths, -1), name=name)
    return as_dtype_of(mask, as_dtype(dtype))
