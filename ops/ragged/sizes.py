"""Sizes and index vectors, alike for arrays and for the tensors of a graph. A size is an int or a `Size`."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, ShapeError
from opreg.graph import Graph, Tensor, convert_to_tensor, current_graph
from opreg.graph.scopes import within
from opreg.ops.array_tools import as_int64, constant_of, rank_of, sizes_of
from opreg.schema import DType, as_dtype
from opreg.schema.dtypes import dtype_name
from opreg.shapes import DimLike, equal
from opreg.shapes.atoms import INPUT
from opreg.shapes.dim import is_same, symbols_of, unknown

INT32, INT64 = np.dtype(np.int32), np.dtype(np.int64)


def index_dtype(dtype: Any, what: str = "row_splits_dtype") -> DType:
    found = as_dtype(dtype)
    if found not in (INT32, INT64):
        raise DTypeError(f"{what} must be int32 or int64, got {dtype_name(found)}")
    return found


def as_indices(x: Any, what: str) -> Any:
    """`x` as a tensor of integers. Python data becomes int64."""
    x = convert_to_tensor(x, dtype_hint=INT64)
    if x.dtype is None or x.dtype.kind not in "iu":
        raise DTypeError(f"{what} must be integers, got {dtype_name(x.dtype)}")
    return x if x.dtype in (INT32, INT64) else as_int64(x)


def with_rank(x: Any, rank: int, what: str) -> Any:
    if x.ndim is None:
        return raw.CheckShape(x, np.full(rank, -1))
    if x.ndim != rank:
        raise ShapeError(f"{what} must have rank {rank}, got the shape {list(x.shape)}")
    return x


class Size:
    """A size that only a run will tell. It adds nodes to its graph only if an op needs it as a tensor."""

    def __init__(self, dim: DimLike, graph: Graph, build: Callable[[], Any]) -> None:
        self.dim, self._graph, self._build = dim, graph, build

    @cached_property
    def tensor(self) -> Any:
        return within(current_graph() or self._graph, self._build)()

    def _apply(self, function: Callable[[Any, Any], Any], other: Any) -> Any:
        dim = function(self.dim, dim_of(other))
        if isinstance(dim, int) or is_same(dim, self.dim):
            return dim if isinstance(dim, int) else self
        return Size(dim, self._graph, lambda: function(self.tensor, scalar(other)))

    def __add__(self, other: Any) -> Any:
        return self._apply(operator.add, other)

    def __sub__(self, other: Any) -> Any:
        return self._apply(operator.sub, other)

    def __mul__(self, other: Any) -> Any:
        return self._apply(operator.mul, other)

    __radd__, __rmul__ = __add__, __mul__


def as_size(x: Any, what: str = "a size") -> Any:
    if type(x) is int or isinstance(x, Size):
        return x
    x = with_rank(as_indices(x, what), 0, what)
    if (value := constant_of(x)) is not None:
        return value
    return Size(unknown(-math.inf) if x.spec.value is None else x.spec.value.item(), x.graph, lambda: as_int64(x))


def size_of(x: Any, axis: int = 0) -> Any:
    size = x.shape[axis]
    return size if isinstance(size, int) else Size(size, x.graph, lambda: pick(sizes_of(x), axis))


def all_sizes(x: Any) -> list[Any]:
    return [size_of(x, axis) for axis in range(rank_of(x, "this ragged op"))]


def dim_of(size: Any) -> DimLike:
    """What inference knows of a size."""
    return size.dim if isinstance(size, Size) else int(size)


def is_equal(a: Any, b: Any) -> bool | None:
    """Whether two sizes are equal; None if only a run will tell."""
    if type(a) is type(b) is int:
        return bool(a == b)
    truth = equal(dim_of(a), dim_of(b))
    return truth if isinstance(truth, bool) else None


def scalar(size: Any) -> Any:
    return size.tensor if isinstance(size, Size) else size if isinstance(size, Tensor) else np.array(size, INT64)


def vector(sizes: list[Any]) -> Any:
    if any(isinstance(size, Size | Tensor) for size in sizes):
        return raw.Pack([scalar(size) for size in sizes])
    return np.array(sizes, INT64)


def arange(size: Any) -> Any:
    return raw.Range(0, scalar(size), 1)


def filled(size: Any, value: Any) -> Any:
    return raw.Fill(vector([size]), scalar(value))


def pick(x: Any, indices: Any) -> Any:
    return raw.GatherV2(x, indices, 0)


def with_size(x: Any, size: Any, axis: int = 0) -> Any:
    """`x`, checked to have that size where it is not proven."""
    if is_equal(own := size_of(x, axis), size):
        return x
    if axis == 0 and any(symbol.role != INPUT for side in (own, size) for symbol in symbols_of(dim_of(side))):
        return raw.CheckCount(x, scalar(size))
    return raw.CheckShape(x, vector([size if i == axis else -1 for i in range(x.ndim)]))


def regroup(x: Any, axes: int, sizes: list[Any]) -> Any:
    """`x` with its first `axes` axes reshaped to `sizes`."""
    if axes == len(sizes) == 1:
        return x
    if x.ndim is None:
        return raw.Reshape(x, raw.ConcatV2([vector(sizes), sizes_of(x)[axes:]], 0))
    return raw.Reshape(x, vector([*sizes, *(size_of(x, axis) for axis in range(axes, x.ndim))]))


def static_int(x: Any, what: str) -> int:
    value = x if type(x) is int else constant_of(convert_to_tensor(x))
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if type(value) is not int:
        raise DTypeError(f"with a ragged tensor, {what} must be a constant integer, got {x!r:.100}")
    return value


def static_axis(axis: Any, rank: int) -> int:
    found = static_int(axis, "axis")
    if not -rank <= found < rank:
        raise ShapeError(f"axis {found} is not in [{-rank}, {rank})")
    return found % rank


def static_axes(axis: Any, rank: int) -> list[int]:
    """One axis or several, sorted and counted from 0."""
    if getattr(axis, "ndim", 0) == 1 and (listed := constant_of(axis)) is not None:
        axis = listed
    axes = sorted(static_axis(item, rank) for item in (axis if isinstance(axis, list | tuple | range) else [axis]))
    if len(set(axes)) < len(axes):
        raise ShapeError(f"an axis is repeated in {list(axis)}")
    return axes
