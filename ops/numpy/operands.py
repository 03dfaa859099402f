"""Reads arguments as NumPy would: its dtypes for Python data, its promotion, and its axes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, cast

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, ShapeError
from opreg.graph import Composite, Dense, DTypeLike, Tensor, TensorLike, convert_to_tensor
from opreg.graph.conversion import symbolic_parts
from opreg.graph.node import TensorComparison
from opreg.isolation import quietly
from opreg.ops.array_tools import as_dtype_of, constant_int, rank_of, resolve_axis
from opreg.schema import DType, as_dtype
from opreg.shapes import Dim, DimLike, Shape

Axes: TypeAlias = int | Sequence[int] | None
Size: TypeAlias = DimLike | Dense

BOOL, INT64, FLOAT64 = np.dtype(bool), np.dtype(np.int64), np.dtype(np.float64)


def weak_type(value: object) -> type | None:
    """The type of a Python number, which adapts to the other operands. A dim is an int."""
    if isinstance(value, Dim):
        return int
    return type(value) if type(value) in (int, float, complex) else None


def tensor(value: TensorLike, dtype: DTypeLike = None) -> Dense:
    """`np.asarray(value, dtype)`."""
    dtype = None if dtype is None else as_dtype(dtype)
    if isinstance(value, Tensor | TensorComparison | Composite):
        result = convert_to_tensor(value)
    elif isinstance(value, Dim):
        result = convert_to_tensor(value, INT64)
    elif isinstance(value, Shape) or next(symbolic_parts(value), None) is not None:
        items = [tensor(item) for item in cast(Iterable[TensorLike], value)]
        result = raw.Pack(promoted(*items)) if items else tensor((), INT64)
    elif isinstance(value, str | bytes):
        result = convert_to_tensor(value)
    else:
        result = convert_to_tensor(quietly(np.asarray)(value, dtype))
    return result if dtype is None else as_dtype_of(result, dtype)


def dtype_of(x: Dense) -> DType:
    if x.dtype is None:
        raise DTypeError(f"the dtype of {x!r} is not known; give it one with opreg.cast")
    return x.dtype


def operand(value: TensorLike) -> TensorLike:
    """A tensor, unless `value` is a Python number or a dim."""
    return value if weak_type(value) else tensor(value)


def common_dtype(*operands: TensorLike) -> DType:
    return np.result_type(*[kind() if (kind := weak_type(x)) else dtype_of(cast(Dense, x)) for x in operands])


def promoted(*values: TensorLike, dtype: DTypeLike = None) -> list[Dense]:
    """The values as tensors of `dtype`, by default the one that NumPy would choose for them."""
    operands = list(map(operand, values))
    target = common_dtype(*operands) if dtype is None else dtype
    return [tensor(x, target) for x in operands]


def dtype_from(function: Callable[..., Any], x: Dense, **options: object) -> DType:
    """The dtype that a NumPy function gives for an argument like `x`, found by trying it."""
    return np.asarray(function(np.ones(1, dtype_of(x)), **options)).dtype


def inexact(value: TensorLike) -> Dense:
    """Integers and bools become float64."""
    x = tensor(value)
    return x if dtype_of(x).kind in "fc" else tensor(x, FLOAT64)


def countable(x: Dense) -> Dense:
    """Bools become int64, for the ops that take only numbers."""
    return tensor(x, INT64) if x.dtype == BOOL else x


def integers(value: TensorLike, what: str) -> Dense:
    x = tensor(value, INT64 if isinstance(value, list | tuple) and not value else None)
    if x.dtype is not None and x.dtype.kind not in "iub":
        raise DTypeError(f"{what} must be integers, got {x.dtype}")
    return x if x.dtype == np.int32 else tensor(x, INT64)


def rank(x: Dense) -> int:
    return rank_of(x, "it")


def dims(x: Dense) -> list[DimLike]:
    rank(x)
    return list(x.shape)


def axis_of(axis: int, count: int) -> int:
    """One of `count` axes, counted from the front."""
    return resolve_axis(constant_int(axis, "axis"), count)


def as_list(value: Any) -> list[Any]:
    """For the parameters that take one item or several."""
    if isinstance(value, np.ndarray):
        return as_list(value.tolist())
    if isinstance(value, list | tuple | range | Shape) or (isinstance(value, Tensor) and value.ndim):
        return list(value)
    return [value]


def axes_of(axis: Axes, count: int) -> list[int]:
    """Distinct axes, counted from the front. None means all."""
    axes = list(range(count)) if axis is None else [axis_of(item, count) for item in as_list(axis)]
    if len(set(axes)) != len(axes):
        raise ShapeError(f"an axis is repeated in {axis}")
    return axes


def size(value: Any) -> Size:
    """One size or position: an int, a dim or an int64 tensor."""
    if isinstance(value, Tensor):
        return tensor(integers(value, "sizes"), INT64)
    return value if isinstance(value, Dim) else operator.index(value)


def sizes(shape: TensorLike) -> Dense:
    """A shape argument as an int64 vector."""
    if isinstance(shape, Tensor) and shape.ndim != 0:
        return tensor(integers(shape, "sizes"), INT64)
    return convert_to_tensor([size(item) for item in as_list(shape)], INT64)


def positions(start: Size, stop: Size) -> Dense:
    """The int64 values in `[start, stop)`, where `start <= stop`."""
    return raw.Range(start, stop, 1, Tidx=INT64)
