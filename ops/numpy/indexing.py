"""Indexing with arrays and masks, and the functions that pick elements. Negative indices count from the end."""

from __future__ import annotations

from typing import Any

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError, OutOfRangeError, ShapeError
from opreg.graph import Dense, TensorLike
from opreg.graph.operators import Key, index, is_index_array
from opreg.ops.array_tools import choice, size_of, sizes_of
from opreg.ops.numpy.operands import BOOL, INT64, axis_of, integers, positions, rank, tensor
from opreg.ops.numpy.shaping import broadcast_arrays, flat_unless, moveaxis, ravel
from opreg.ops.numpy.table import implements

_ALL = slice(None)


def window(x: Dense, axis: int, start: TensorLike | None, stop: TensorLike | None) -> Dense:
    """`x[start:stop]` along one axis."""
    return index(x, (*[_ALL] * axis, slice(start, stop)))


def _from_front(indices: Dense, x: Dense, axis: int) -> Dense:
    """Constants are settled now where they can be, so that a check sees the ones that are out of range."""
    known, length = indices.spec.value if indices.spec.is_constant else None, x.shape[axis]
    if known is not None and (known >= 0).all():
        return indices
    if known is not None and isinstance(length, int):
        if known.min() < -length:
            raise OutOfRangeError(f"the index {known.min()} is not in [{-length}, {length})")
        return tensor(np.where(known < 0, known + np.int64(length), known))
    return raw.WrapIndices(indices, size_of(x, axis))


def _coordinates(mask: Dense, x: Dense, axis: int) -> Dense:
    """A row for each true element of a mask that covers the axes of `x` from `axis` on."""
    return raw.Where(raw.CheckShape(mask, sizes_of(x)[axis : axis + rank(mask)]))


def _index_array(item: TensorLike) -> Dense:
    array = tensor(item, INT64 if isinstance(item, list | tuple) and not item else None)
    if array.dtype is not None and array.dtype.kind not in "iub":
        raise DTypeError(f"an array that indexes holds integers or bools, got {array.dtype}")
    return array if array.dtype == BOOL else integers(array, "indices")


def _axes_taken(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return rank(item) if is_index_array(item) and item.dtype == BOOL else 1


def _apply_basic(x: Dense, items: list[Any]) -> tuple[Dense, list[tuple[int, Dense]], int]:
    """`x` under the ints, slices and new axes of a key, and each array with the axis of that result where it starts.

    Last comes the axis that the arrays' dims take: that of the arrays if nothing stands between them, else the first.
    """
    spare = 0
    if x.ndim is not None or any(item is ... for item in items):
        spare = rank(x) - sum(map(_axes_taken, items))
    if spare < 0:
        raise OutOfRangeError(f"the key indexes {x.ndim - spare} axes, but the tensor has the shape {x.shape}")
    basic: list[Any] = []
    arrays: list[tuple[int, Dense]] = []
    picking: dict[int, int] = {}  # The axis for each array or int, by its place in the key.
    axis = 0
    for place, item in enumerate(items):
        if is_index_array(item):
            picking[place] = axis
            is_lone = item.ndim == 0  # A lone bool is a mask for a new axis.
            entries = [None if is_lone else _ALL] * max(_axes_taken(item), 1)
            arrays.append((axis, item[None] if is_lone else item))
            basic += entries
            axis += len(entries)
            continue
        basic.append(item)
        if item is ...:
            axis += spare
        elif item is None or isinstance(item, slice):
            axis += 1
        else:
            picking[place] = axis
    is_idle = all(item is ... or _is_whole(item) for item in basic)
    are_adjacent = max(picking) - min(picking) + 1 == len(picking)
    return x if is_idle else index(x, tuple(basic)), arrays, picking[min(picking)] if are_adjacent else 0


def _is_whole(item: object) -> bool:
    return isinstance(item, slice) and item.start is None and item.stop is None and item.step is None


def index_with_arrays(a: TensorLike, key: Key) -> Dense:
    """`a[key]`, where some entries of the key are arrays."""
    entries: tuple[Any, ...] = key if isinstance(key, tuple) else (key,)
    items = [_index_array(item) if is_index_array(item) else item for item in entries]
    if sum(item is ... for item in items) > 1:
        raise OutOfRangeError("a key may have only one ...")
    x, arrays, target = _apply_basic(tensor(a), items)
    if len(arrays) == 1 and arrays[0][0] == 0 and arrays[0][1].dtype == BOOL:
        return raw.GatherNd(x, _coordinates(arrays[0][1], x, 0))
    columns: dict[int, Dense] = {}
    for axis, array in arrays:
        if array.dtype == BOOL:
            columns |= dict(enumerate(raw.Unpack(_coordinates(array, x, axis), num=array.ndim, axis=1), axis))
        else:
            columns[axis] = _from_front(array, x, axis)
    if len(columns) == 1:
        ((start, indices),) = columns.items()
        picked = raw.GatherV2(x, indices, start)
    else:
        start, axes = 0, list(columns)
        tuples = raw.Pack([tensor(column, INT64) for column in broadcast_arrays(*columns.values())], axis=-1)
        picked = raw.GatherNd(x if axes == list(range(len(axes))) else moveaxis(x, axes, range(len(axes))), tuples)
    if start == target:
        return picked
    count = max(map(rank, columns.values()))
    return moveaxis(picked, range(start, start + count), range(target, target + count))


@implements("take")
def take(a: TensorLike, indices: TensorLike, axis: int | None = None, out: None = None, mode: str = "raise") -> Dense:
    (x, axis), places = flat_unless(a, axis), integers(indices, "indices")
    if choice("mode", mode, ("raise", "wrap", "clip")) == "raise":
        return raw.GatherV2(x, _from_front(places, x, axis), axis)
    places, length = tensor(places, INT64), size_of(x, axis)
    return raw.GatherV2(x, places % length if mode == "wrap" else raw.Maximum(raw.Minimum(places, length - 1), 0), axis)


@implements("take_along_axis")
def take_along_axis(arr: TensorLike, indices: TensorLike, axis: int | None = -1) -> Dense:
    (x, axis), places = flat_unless(arr, axis), integers(indices, "indices")
    if rank(x) != rank(places):
        raise ShapeError(f"arr and indices must have one rank, got the shapes {x.shape} and {places.shape}")
    pair = [moveaxis(x, axis, -1), moveaxis(_from_front(places, x, axis), axis, -1)]
    if not pair[0].shape[:-1].is_provably_equal(pair[1].shape[:-1]):
        batch = raw.BroadcastArgs(sizes_of(pair[0])[:-1], sizes_of(pair[1])[:-1])
        pair = [raw.BroadcastTo(item, raw.ConcatV2([batch, sizes_of(item)[-1:]], 0)) for item in pair]
    return moveaxis(raw.GatherV2(pair[0], pair[1], -1, batch_dims=x.ndim - 1), -1, axis)


@implements("argwhere")
def argwhere(a: TensorLike) -> Dense:
    return raw.Where(tensor(a))


@implements("nonzero")
def nonzero(a: TensorLike) -> tuple[Dense, ...]:
    x = tensor(a)
    if rank(x) == 0:
        raise ShapeError("a scalar has no positions; use np.atleast_1d")
    return tuple(raw.Unpack(raw.Where(x), num=x.ndim, axis=1))


@implements("flatnonzero")
def flatnonzero(a: TensorLike) -> Dense:
    return nonzero(ravel(a))[0]


@implements("compress")
def compress(condition: TensorLike, a: TensorLike, axis: int | None = None, out: None = None) -> Dense:
    (x, axis), mask = flat_unless(a, axis), tensor(condition)
    if rank(mask) != 1:
        raise ShapeError(f"the condition must be a vector, got the shape {mask.shape}")
    return raw.GatherV2(x, nonzero(mask)[0], axis)


@implements("delete")
def delete(arr: TensorLike, obj: TensorLike | slice, axis: int | None = None) -> Dense:
    x, axis = flat_unless(arr, axis)
    places = positions(0, x.shape[axis])
    dropped = ravel(places[obj])
    times_dropped = raw.UnsortedSegmentSum(raw.OnesLike(dropped), dropped, size_of(x, axis))
    return compress(raw.Equal(times_dropped, 0), x, axis)


@implements("triu_indices_from")
def triu_indices_from(arr: Dense, k: int = 0) -> tuple[Dense, ...]:
    return nonzero(_matrix_diagonal_numbers(raw.CheckShape(arr, [-1, -1])) >= k)


@implements("tril_indices_from")
def tril_indices_from(arr: Dense, k: int = 0) -> tuple[Dense, ...]:
    return nonzero(_matrix_diagonal_numbers(raw.CheckShape(arr, [-1, -1])) <= k)


@implements("diag_indices_from")
def diag_indices_from(arr: Dense) -> tuple[Dense, ...]:
    square = raw.CheckShape(arr, [arr.shape[0]] * max(rank(arr), 2))
    return (positions(0, square.shape[0]),) * square.ndim


@implements("extract")
def extract(condition: TensorLike, arr: TensorLike) -> Dense:
    return compress(ravel(condition), arr)


@implements("diagonal")
def diagonal(a: TensorLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Dense:
    x = moveaxis(a, [axis1, axis2], [-2, -1])
    if offset:
        x = window(x, x.ndim - (1 if offset > 0 else 2), abs(offset), None)
    return raw.MatrixDiagPart(x)


@implements("linalg.diagonal")
def matrix_diagonal(x: TensorLike, *, offset: int = 0) -> Dense:
    return diagonal(x, offset, -2, -1)


@implements("diag")
def diag(v: TensorLike, k: int = 0) -> Dense:
    x = tensor(v)
    if rank(x) not in (1, 2):
        raise InvalidArgumentError(f"it takes a vector or a matrix, got the shape {x.shape}")
    if x.ndim == 2:
        return diagonal(x, k)
    margins = [max(-k, 0), max(k, 0)]
    return raw.Pad(raw.MatrixDiag(x), [margins, margins[::-1]]) if k else raw.MatrixDiag(x)


def diagonal_numbers(rows: Any, columns: Any) -> Dense:
    """For each element of a matrix, how far above the main diagonal it is."""
    return positions(0, columns)[None, :] - positions(0, rows)[:, None]


def _matrix_diagonal_numbers(x: Dense) -> Dense:
    axis_of(-1, rank(x))
    return diagonal_numbers(x.shape[-min(x.ndim, 2)], x.shape[-1])


@implements("tril")
def tril(m: TensorLike, k: TensorLike = 0) -> Dense:
    x = tensor(m)
    return raw.SelectV2(_matrix_diagonal_numbers(x) <= tensor(k, INT64), x, np.zeros((), x.dtype))


@implements("triu")
def triu(m: TensorLike, k: TensorLike = 0) -> Dense:
    x = tensor(m)
    return raw.SelectV2(_matrix_diagonal_numbers(x) >= tensor(k, INT64), x, np.zeros((), x.dtype))
