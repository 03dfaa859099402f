"""What the formulas of neural networks share."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import ShapeError
from opreg.graph import Dense, DTypeLike, TensorLike, TensorOrArray, convert_to_tensor
from opreg.ops.array_tools import rank_of
from opreg.shapes import DimLike, Shape


def as_floats(x: TensorLike) -> Dense:
    return convert_to_tensor(x, dtype_hint="float32")


def dims_of(x: TensorOrArray, user: str = "this op") -> list[DimLike]:
    rank_of(x, user)
    return list(Shape(x.shape))


def with_rank(x: TensorLike, rank: int, name: str) -> Dense:
    x = convert_to_tensor(x)
    if x.ndim is None:
        return raw.EnsureShape(x, shape=[None] * rank)
    if x.ndim != rank:
        raise ShapeError(f"{name} must have rank {rank}, but has the shape {Shape(x.shape)}")
    return x


def cast(x: TensorLike, dtype: DTypeLike) -> Dense:
    """`x` as `dtype`, with no op where it has that already."""
    x = convert_to_tensor(x, dtype_hint=dtype)
    return x if dtype is None or (x.dtype is not None and x.dtype == dtype) else raw.Cast(x, DstT=dtype)


def widened(x: TensorOrArray) -> Dense:
    """Floats of fewer than 32 bits as float32, since their sums stall and their squares overflow."""
    is_narrow = x.dtype is not None and x.dtype.kind in "fV" and x.dtype.itemsize < 4
    return cast(x, "float32" if is_narrow else x.dtype)


def cast_like(x: TensorLike, like: TensorOrArray) -> Dense:
    return cast(x, like.dtype)


def as_number(size: DimLike | TensorOrArray, dtype: DTypeLike) -> Dense:
    """A size as a scalar of `dtype`. Arithmetic of a symbolic size with a float would fix the size."""
    return cast(convert_to_tensor(size, dtype_hint=np.int64), dtype)


def count_to(size: DimLike | TensorOrArray) -> Dense:
    """`[0, 1, ..., size - 1]` as int64."""
    return raw.Range(np.int64(0), size, np.int64(1))


def along(vector: TensorOrArray, axis: int, rank: int) -> Dense:
    """`vector`, shaped to broadcast along one axis of a tensor of this rank."""
    return raw.Reshape(vector, [*dims_of(vector), *[1] * (rank - axis - 1)])


def product(dims: Iterable[DimLike]) -> DimLike:
    return Shape(list(dims)).num_elements()
