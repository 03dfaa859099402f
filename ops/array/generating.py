"""Tensors made from sizes and scalars."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError
from opreg.graph import Node, convert_to_tensor
from opreg.ops.array_tools import as_dtype_of, as_int64, as_sizes, choice, rank_of, sizes_of
from opreg.ops.dispatch import dispatchable, elementwise
from opreg.registry import declare_op, gradient, not_differentiable
from opreg.schema import DType, as_dtype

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
declare_op("ZerosLike", ["x: T"], ["y: T"], ["T: type"], doc="Zeros, or empty strings, in the shape of `x`.")
declare_op("OnesLike", ["x: T"], ["y: T"], ["T: {numbertype, bool}"], doc="Ones in the shape of `x`.")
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
def fill_grad(op: Node, grad: Any) -> Any:
    return None, raw.SumToShape(grad, sizes_of(op.inputs[1]))


@gradient("OneHot")
def one_hot_grad(op: Node, grad: Any) -> Any:
    indices, depth, on_value, _ = op.inputs
    is_on = raw.OneHot(indices, depth, True, False, axis=op.attr("axis"))
    parts = raw.SelectV2(is_on, grad, 0), raw.SelectV2(is_on, 0, grad)
    return None, None, *(raw.SumToShape(part, sizes_of(on_value)) for part in parts)


def _scalar(number: int, dtype: Any) -> Any:
    dtype = as_dtype(dtype)
    if dtype.hasobject and number:
        raise DTypeError("a string has no 1")
    return np.array(b"" if dtype.hasobject else number, dtype)


def fill(dims: Any, value: Any, name: str | None = None) -> Any:
    """A tensor of the shape `dims`, with the scalar `value` everywhere."""
    return raw.Fill(as_sizes(dims), value, name=name)


def zeros(shape: Any, dtype: Any = "float32", name: str | None = None) -> Any:
    """Zeros, False or empty strings."""
    return fill(shape, _scalar(0, dtype), name)


def ones(shape: Any, dtype: Any = "float32", name: str | None = None) -> Any:
    """Ones or True."""
    return fill(shape, _scalar(1, dtype), name)


@elementwise(1)
def zeros_like(input: Any, dtype: Any = None, name: str | None = None) -> Any:
    """Zeros in the shape of `input`, and by default of its dtype."""
    return raw.ZerosLike(input, name=name) if dtype is None else zeros(sizes_of(input), dtype, name)


@elementwise(1)
def ones_like(input: Any, dtype: Any = None, name: str | None = None) -> Any:
    """Ones in the shape of `input`, and by default of its dtype."""
    return raw.OnesLike(input, name=name) if dtype is None else ones(sizes_of(input), dtype, name)


def _widest(values: list[Any]) -> DType:
    """Floats outrank integers, and then wide outranks narrow."""
    dtypes = [
        convert_to_tensor(value).dtype if getattr(value, "dtype", None) is None else value.dtype for value in values
    ]
    return max(dtypes, key=lambda dtype: (dtype.kind not in "iu", dtype.itemsize))


def range(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str | None = None) -> Any:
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


def linspace(start: Any, stop: Any, num: Any, name: str | None = None, axis: int = 0) -> Any:
    """`num` evenly spaced values from `start` to `stop`, both included, along a new `axis`."""
    start = convert_to_tensor(start, dtype_hint=_widest([start, stop]))
    ends = [start, convert_to_tensor(stop, dtype_hint=start.dtype)]
    dtype = as_dtype("float64") if start.dtype.kind in "iu" else start.dtype
    sizes = raw.BroadcastArgs(*map(sizes_of, ends))
    first, last = (raw.ExpandDims(raw.BroadcastTo(as_dtype_of(x, dtype), sizes), axis) for x in ends)
    rank, num = rank_of(first, "linspace"), as_int64(num)
    steps = raw.Reshape(range(num), [-1 if i == axis % rank else 1 for i in builtins.range(rank)])
    gaps = raw.Maximum(num - 1, 1)
    values = first + (last - first) / as_dtype_of(gaps, dtype) * as_dtype_of(steps, dtype)
    return raw.SelectV2(raw.Equal(steps, gaps), last, values, name=name)


def meshgrid(*args: Any, indexing: str = "xy", name: str | None = None) -> list[Any]:
    """Each vector, broadcast over the grid that they span. With "xy", the first two axes are swapped."""
    axes = list(builtins.range(len(args)))
    if choice("indexing", indexing, ("xy", "ij")) == "xy":
        axes[:2] = axes[:2][::-1]
    sizes = [raw.Size(args[i], out_type="int64") for i in axes]
    lines = [raw.Reshape(x, [-1 if axis == i else 1 for axis in axes]) for i, x in enumerate(args)]
    return [raw.BroadcastTo(line, sizes, name=name) for line in lines]


def eye(
    num_rows: Any, num_columns: Any = None, batch_shape: Any = None, dtype: Any = "float32", name: str | None = None
) -> Any:
    """An identity matrix, or `batch_shape` of them."""
    diagonal = range(num_rows)
    if batch_shape is not None:
        sizes = raw.ConcatV2([as_int64(as_sizes(batch_shape)), sizes_of(diagonal)], 0)
        diagonal = raw.BroadcastTo(diagonal, sizes)
    return one_hot(diagonal, num_rows if num_columns is None else num_columns, dtype=dtype, name=name)


@dispatchable
def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Any:
    """Along a new `axis` of size `depth`, `on_value` (1) at each index and `off_value` (0) elsewhere."""
    if dtype is None:
        given = [value for value in (on_value, off_value) if value is not None]
        dtype = _widest([value for value in given if hasattr(value, "dtype")] or given or [0.0])
    on_value = _scalar(1, dtype) if on_value is None else on_value
    off_value = _scalar(0, dtype) if off_value is None else off_value
    if getattr(depth, "dtype", None) == np.int64:
        # An overlarge depth must not wrap around to a valid one.
        depth = raw.Size(raw.BroadcastTo(False, [depth]))
    return raw.OneHot(indices, depth, on_value, off_value, axis=-1 if axis is None else axis, T=dtype, name=name)


def sequence_mask(lengths: Any, maxlen: Any = None, dtype: Any = "bool", name: str | None = None) -> Any:
    """`mask[..., j] = j < lengths[...]`, for j below `maxlen`: by default the greatest length."""
    lengths = as_int64(lengths)
    if maxlen is None:
        maxlen = raw.Maximum(raw.Max(raw.Reshape(lengths, [-1]), 0), 0)
    mask = raw.Less(range(as_int64(maxlen)), raw.ExpandDims(lengths, -1), name=name)
    return as_dtype_of(mask, as_dtype(dtype))
