"""What the formulas of neural networks share."""

# mypy: warn-return-any=False
from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import TensorLike, TensorOrArray, convert_to_tensor
from opreg.ops.array_tools import as_dtype_of, rank_of
from opreg.schema.dtypes import DType
from opreg.shapes import DimLike, Shape


def as_floats(x: TensorLike) -> TensorOrArray:
    return convert_to_tensor(x, dtype_hint="float32")


def dims_of(x: TensorOrArray, user: str = "this op") -> list[DimLike]:
    rank_of(x, user)
    return list(Shape(x.shape))


def widened(x: TensorOrArray) -> TensorOrArray:
    """Floats of fewer than 32 bits as float32, since their sums stall and their squares overflow."""
    is_narrow = x.dtype is not None and x.dtype.kind in "fV" and x.dtype.itemsize < 4
    return raw.Cast(x, DstT="float32") if is_narrow else x


def cast_like(x: TensorLike, like: TensorOrArray) -> TensorOrArray:
    return as_dtype_of(x, like.dtype)


def as_number(size: DimLike | TensorOrArray, dtype: DType | None) -> TensorOrArray:
    """A size as a scalar of `dtype`. Arithmetic of a symbolic size with a float would fix the size."""
    return as_dtype_of(convert_to_tensor(size, dtype_hint=np.int64), dtype)


def count_to(size: DimLike | TensorOrArray) -> TensorOrArray:
    """`[0, 1, ..., size - 1]` as int64."""
    return raw.Range(np.int64(0), size, np.int64(1))
