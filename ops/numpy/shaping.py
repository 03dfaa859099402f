"""Reading and changing shapes and dtypes, and reordering elements."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError, NotKnownError, ShapeError
from opreg.graph import Dense, DTypeLike, TensorLike
from opreg.ops.array import shaping
from opreg.ops.array_tools import sizes_of
from opreg.ops.numpy.operands import Axes, Size, as_list, axes_of, axis_of, dims, dtype_of, rank, sizes, tensor
from opreg.ops.numpy.table import implements, unsupported
from opreg.schema import DType
from opreg.shapes import Shape, equal


@implements("shape")
def shape_(a: Dense) -> Shape:
    return Shape(a.shape)


@implements("ndim")
def ndim(a: Dense) -> int | None:
    return a.ndim


@implements("size")
def size_(a: TensorLike, axis: int | None = None) -> Size:
    x = tensor(a)
    if x.ndim is None:
        return raw.Size(x, out_type="int64") if axis is None else sizes_of(x)[axis]
    return Shape([x.shape[item] for item in axes_of(axis, x.ndim)]).num_elements()


def _stand_in(value: Any) -> Any:
    """For the functions that read nothing but a dtype."""
    return np.zeros((), dtype_of(value)) if hasattr(value, "graph") else value


@implements("result_type")
def result_type(*arrays_and_dtypes: object) -> DType:
    return np.result_type(*map(_stand_in, arrays_and_dtypes))


@implements("can_cast")
def can_cast(from_: object, to: DType, casting: Any = "safe") -> bool:
    return np.can_cast(_stand_in(from_), to, casting)


@implements("iscomplexobj")
def iscomplexobj(x: Dense) -> bool:
    return np.iscomplexobj(_stand_in(x))


@implements("isrealobj")
def isrealobj(x: Dense) -> bool:
    return np.isrealobj(_stand_in(x))


@implements("astype")
def astype(x: TensorLike, dtype: DTypeLike, *, copy: bool = True, casting: Any = "unsafe") -> Dense:
    x, dtype = tensor(x), np.dtype(dtype)
    if casting != "unsafe" and not np.can_cast(dtype_of(x), dtype, casting):
        raise DTypeError(f"cannot cast {x.dtype} to {dtype} under the rule {casting!r}")
    return tensor(x, dtype)


@implements("asarray", "asanyarray", "array")
def asarray(a: TensorLike, dtype: DTypeLike = None, order: str | None = None, *, copy: bool | None = None) -> Dense:
    """A tensor has no layout and never changes, so `order` and `copy` make no difference."""
    return tensor(a, dtype)


@implements("copy")
def copy_(a: TensorLike, order: str = "K") -> Dense:
    return tensor(a)


@implements("reshape")
def reshape(a: TensorLike, shape: TensorLike, order: str = "C", *, copy: bool | None = None) -> Dense:
    if order == "F":
        return transpose(reshape(transpose(a), as_list(shape)[::-1]))
    if order != "C":
        raise unsupported(f"order={order!r}", "a tensor has no layout, so use 'C' or 'F'")
    return shaping.reshape(tensor(a), sizes(shape))


@implements("ravel")
def ravel(a: TensorLike, order: str = "C") -> Dense:
    x = tensor(a)
    return x if x.ndim == 1 else reshape(x, -1, order)


def flat_unless(a: TensorLike, axis: int | None) -> tuple[Dense, int]:
    """The tensor and the axis to work along, where None means all elements in a row."""
    x = tensor(a)
    if axis is None or x.ndim == 0:
        x, axis = ravel(x), axis or 0
    return x, axis if x.ndim is None else axis_of(axis, x.ndim)


@implements("transpose")
def transpose(a: TensorLike, axes: Axes = None) -> Dense:
    x = tensor(a)
    if axes is None:
        return shaping.transpose(x)
    order = axes_of(axes, len(as_list(axes)) if x.ndim is None else x.ndim)
    return x if x.ndim is not None and order == list(range(x.ndim)) else raw.Transpose(x, order)


@implements("matrix_transpose", "linalg.matrix_transpose")
def matrix_transpose(x: TensorLike) -> Dense:
    return shaping.matrix_transpose(tensor(x))


@implements("swapaxes")
def swapaxes(a: TensorLike, axis1: int, axis2: int) -> Dense:
    x = tensor(a)
    order = list(range(rank(x)))
    first, second = axis_of(axis1, x.ndim), axis_of(axis2, x.ndim)
    order[first], order[second] = second, first
    return transpose(x, order)


@implements("moveaxis")
def moveaxis(a: TensorLike, source: Axes, destination: Axes) -> Dense:
    x = tensor(a)
    sources, destinations = axes_of(source, rank(x)), axes_of(destination, rank(x))
    if len(sources) != len(destinations):
        raise InvalidArgumentError(f"source has {len(sources)} axes, but destination has {len(destinations)}")
    moved = dict(zip(destinations, sources, strict=True))
    others = (axis for axis in range(x.ndim) if axis not in sources)
    return transpose(x, [moved[axis] if axis in moved else next(others) for axis in range(x.ndim)])


@implements("expand_dims")
def expand_dims(a: TensorLike, axis: Axes = 0) -> Dense:
    x, axes = tensor(a), as_list(axis)
    for position in axes if len(axes) == 1 else sorted(axes_of(axes, rank(x) + len(axes))):
        x = raw.ExpandDims(x, position)
    return x


@implements("squeeze")
def squeeze(a: TensorLike, axis: Axes = None) -> Dense:
    x = tensor(a)
    if axis is None:
        try:  # A trace goes by the sizes of the call, and so keeps the rank known.
            axis = [position for position, dim in enumerate(x.shape) if equal(dim, 1)]
        except NotKnownError:
            return raw.Squeeze(x)
    return shaping.squeeze(x, as_list(axis)) if as_list(axis) else x


def with_rank(a: TensorLike, least: int) -> Dense:
    """With leading axes of size 1."""
    x = tensor(a)
    return expand_dims(x, range(least - rank(x)))


def at_least_3d(a: TensorLike) -> Dense:
    x = with_rank(a, 2)
    return raw.ExpandDims(x, -1) if x.ndim == 2 else x


def _one_or_all(results: Sequence[Dense]) -> Dense | tuple[Dense, ...]:
    return results[0] if len(results) == 1 else tuple(results)


@implements("atleast_1d")
def atleast_1d(*arys: TensorLike) -> Dense | tuple[Dense, ...]:
    return _one_or_all([with_rank(a, 1) for a in arys])


@implements("atleast_2d")
def atleast_2d(*arys: TensorLike) -> Dense | tuple[Dense, ...]:
    return _one_or_all([with_rank(a, 2) for a in arys])


@implements("atleast_3d")
def atleast_3d(*arys: TensorLike) -> Dense | tuple[Dense, ...]:
    return _one_or_all([at_least_3d(a) for a in arys])


@implements("broadcast_to")
def broadcast_to(array: TensorLike, shape: TensorLike) -> Dense:
    return raw.BroadcastTo(tensor(array), sizes(shape))


@implements("broadcast_arrays")
def broadcast_arrays(*args: TensorLike) -> tuple[Dense, ...]:
    tensors = [tensor(a) for a in args]
    if all(x.shape.is_provably_equal(tensors[0].shape) for x in tensors):
        return tuple(tensors)
    common = reduce(raw.BroadcastArgs, map(sizes_of, tensors))
    return tuple([raw.BroadcastTo(x, common) for x in tensors])


@implements("flip")
def flip(m: TensorLike, axis: Axes = None) -> Dense:
    x = tensor(m)
    axes = axes_of(axis, rank(x))
    return raw.ReverseV2(x, axes) if axes else x


@implements("flipud")
def flipud(m: TensorLike) -> Dense:
    return flip(m, 0)


@implements("fliplr")
def fliplr(m: TensorLike) -> Dense:
    return flip(m, 1)


@implements("rot90")
def rot90(m: TensorLike, k: int = 1, axes: Sequence[int] = (0, 1)) -> Dense:
    x = tensor(m)
    first, second = axes_of(axes, rank(x))
    flipped = flip(x, [[], [second], [first, second], [first]][k % 4])
    return swapaxes(flipped, first, second) if k % 2 else flipped


@implements("roll")
def roll(a: TensorLike, shift: TensorLike, axis: Axes = None) -> Dense:
    x = tensor(a)
    if axis is None:
        return raw.Reshape(roll(ravel(x), shift, 0), sizes_of(x))
    shifts, axes = as_list(shift), as_list(axis)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise ShapeError(f"there are {len(shifts)} shifts for {len(axes)} axes")
    count = max(len(shifts), len(axes))
    return raw.Roll(x, sizes(shifts * (count // len(shifts))), sizes(axes * (count // len(axes))))


def along(vector: Dense, axis: int, x: Dense) -> Dense:
    """`vector`, shaped to broadcast along one axis of `x`."""
    return expand_dims(vector, range(1, len(dims(x)) - axis))
