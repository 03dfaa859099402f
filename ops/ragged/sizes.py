"""Sizes and index vectors, alike for arrays and for the tensors of a graph. A size is an int or a `Size`."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, ShapeError
from opreg.graph import Dense, DTypeLike, Graph, Tensor, TensorLike, TensorOrArray, convert_to_tensor, current_graph
from opreg.graph.conversion import as_dense
from opreg.graph.scopes import within
from opreg.ops.array_tools import as_int64, constant_int, constant_of, rank_of, resolve_axis, sizes_of
from opreg.schema import DType, as_dtype
from opreg.schema.dtypes import dtype_name
from opreg.shapes import DimLike, equal
from opreg.shapes.atoms import INPUT
from opreg.shapes.dim import is_same, symbols_of, unknown

INT32, INT64 = np.dtype(np.int32), np.dtype(np.int64)


def index_dtype(dtype: DTypeLike, what: str = "row_splits_dtype") -> DType:
    found = as_dtype(dtype)
    if found not in (INT32, INT64):
        raise DTypeError(f"{what} must be int32 or int64, got {dtype_name(found)}")
    return found


def as_indices(x: TensorLike, what: str) -> Dense:
    """`x` as a tensor of integers. Python data becomes int64."""
    x = convert_to_tensor(x, dtype_hint=INT64)
    if x.dtype is None or x.dtype.kind not in "iu":
        raise DTypeError(f"{what} must be integers, got {dtype_name(x.dtype)}")
    return x if x.dtype in (INT32, INT64) else as_int64(x)


def with_rank(x: Dense, rank: int, what: str) -> Dense:
    if x.ndim is None:
        return raw.CheckShape(x, np.full(rank, -1))
    if x.ndim != rank:
        raise ShapeError(f"{what} must have rank {rank}, got the shape {list(x.shape)}")
    return x


class Size:
    """A size that only a run will tell. It adds nodes to its graph only if an op needs it as a tensor."""

    def __init__(self, dim: DimLike, graph: Graph, build: Callable[[], Dense]) -> None:
        self.dim, self._graph, self._build = dim, graph, build

    @functools.cached_property
    def tensor(self) -> Dense:
        return within(current_graph() or self._graph, self._build)()

    def _apply(self, function: Callable[[Any, Any], Any], other: SizeLike) -> SizeLike:
        dim = function(self.dim, dim_of(other))
        if isinstance(dim, int) or is_same(dim, self.dim):
            return dim if isinstance(dim, int) else self
        return Size(dim, self._graph, lambda: function(self.tensor, scalar(other)))

    def __add__(self, other: SizeLike) -> SizeLike:
        return self._apply(operator.add, other)

    def __sub__(self, other: SizeLike) -> SizeLike:
        return self._apply(operator.sub, other)

    def __mul__(self, other: SizeLike) -> SizeLike:
        return self._apply(operator.mul, other)

    def __radd__(self, other: int) -> SizeLike:
        return self + other

    def __rmul__(self, other: int) -> SizeLike:
        return self * other


SizeLike: TypeAlias = int | Size


def as_size(x: TensorLike | Size, what: str = "a size") -> SizeLike:
    if type(x) is int or isinstance(x, Size):
        return x
    x = with_rank(as_indices(x, what), 0, what)
    if (value := constant_of(x)) is not None:
        return int(value)
    return Size(unknown(-math.inf) if x.spec.value is None else x.spec.value.item(), x.graph, lambda: as_int64(x))


def size_of(x: TensorOrArray, axis: int = 0) -> SizeLike:
    size = x.shape[axis]
    return size if isinstance(size, int) else Size(size, cast(Tensor, x).graph, lambda: pick(sizes_of(x), axis))


def all_sizes(x: Dense) -> list[SizeLike]:
    return [size_of(x, axis) for axis in range(rank_of(x, "this ragged op"))]


def product(sizes: Sequence[SizeLike]) -> SizeLike:
    return functools.reduce(operator.mul, sizes, cast(SizeLike, 1))


def dim_of(size: SizeLike) -> DimLike:
    """What inference knows of a size."""
    return size.dim if isinstance(size, Size) else int(size)


def is_equal(a: SizeLike, b: SizeLike) -> bool | None:
    """Whether two sizes are equal; None if only a run will tell."""
    if type(a) is type(b) is int:
        return bool(a == b)
    truth = equal(dim_of(a), dim_of(b))
    return truth if isinstance(truth, bool) else None


def scalar(size: SizeLike | TensorOrArray) -> Dense:
    if isinstance(size, Size):
        return size.tensor
    return as_dense(size if isinstance(size, Tensor) else np.array(size, INT64))


def vector(sizes: Sequence[SizeLike | Dense]) -> Dense:
    if any(isinstance(size, Size | Tensor) for size in sizes):
        return raw.Pack([scalar(size) for size in sizes])
    return as_dense(np.array(sizes, INT64))


def arange(size: SizeLike) -> Dense:
    return raw.Range(0, scalar(size), 1)


def filled(size: SizeLike, value: SizeLike) -> Dense:
    return raw.Fill(vector([size]), scalar(value))


def pick(x: TensorLike, indices: TensorLike) -> Dense:
    return raw.GatherV2(x, indices, 0)


def with_size(x: Dense, size: SizeLike, axis: int = 0) -> Dense:
    """`x`, checked to have that size where it is not proven."""
    if is_equal(own := size_of(x, axis), size):
        return x
    if axis == 0 and any(symbol.role != INPUT for side in (own, size) for symbol in symbols_of(dim_of(side))):
        return raw.CheckCount(x, scalar(size))
    return raw.CheckShape(x, vector([size if i == axis else -1 for i in range(x.ndim)]))


def regroup(x: Dense, axes: int, sizes: Sequence[SizeLike]) -> Dense:
    """`x` with its first `axes` axes reshaped to `sizes`."""
    if axes == len(sizes) == 1:
        return x
    if x.ndim is None:
        return raw.Reshape(x, raw.ConcatV2([vector(sizes), sizes_of(x)[axes:]], 0))
    return raw.Reshape(x, vector([*sizes, *(size_of(x, axis) for axis in range(axes, x.ndim))]))


def static_int(x: TensorLike, what: str) -> int:
    return x if type(x) is int else constant_int(x, f"with a ragged tensor, {what}")


def static_axis(axis: TensorLike, rank: int) -> int:
    return resolve_axis(static_int(axis, "axis"), rank)
