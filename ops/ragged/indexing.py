"""`ragged[key]`."""

from __future__ import annotations

from collections.abc import Sequence
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError, OutOfRangeError, ShapeError
from opreg.graph import Dense, Tensor, convert_to_tensor, current_graph
from opreg.graph.conversion import as_dense
from opreg.graph.operators import index as index_dense
from opreg.ops import dispatch
from opreg.ops.array import gather, selecting
from opreg.ops.array.slicing import subscript
from opreg.ops.ragged.assembly import as_selector, nest, select, take
from opreg.ops.ragged.levels import (
    AnyTensor,
    count,
    counts,
    flat_of,
    is_ragged,
    partitions_of,
    peel,
    rank,
    splits_dtype,
)
from opreg.ops.ragged.partitions import Partition, Splits, Uniform
from opreg.ops.ragged.sizes import SizeLike, arange, as_size, dim_of, pick, scalar
from opreg.ops.types import RaggedOrDense

_ALL = slice(None)
_FAR = 2**62  # Beyond any row, and small enough to add to.

_Position: TypeAlias = int | Dense
_Item: TypeAlias = "_Position | slice | EllipsisType | None"


def _number(size: SizeLike) -> _Position:
    return size if isinstance(size, int) else scalar(size)


def _as_index(item: Any) -> _Position:
    if isinstance(item, bool | float | str | bytes | list | tuple) or getattr(item, "ndim", None):
        raise DTypeError(f"an index is an integer scalar, a slice, None or ..., got {item!r:.100}; see opreg.gather")
    return (
        max(-_FAR, min(int(item), _FAR)) if isinstance(item, int | np.integer) else _number(as_size(item, "an index"))
    )


def _normalise(item: object) -> _Item:
    if not isinstance(item, slice):
        return item if item is None or item is ... else _as_index(item)
    start, stop, step = (None if part is None else _as_index(part) for part in (item.start, item.stop, item.step))
    if type(step) is int and step == 0:
        raise InvalidArgumentError("the step of a slice cannot be 0")
    return slice(start, stop, step)


def _is_everything(item: _Item) -> bool:
    return isinstance(item, slice) and item.start is item.stop is item.step is None


@dispatch.ragged_form(subscript)
def index(x: AnyTensor, key: Any) -> AnyTensor:
    """Ints, slices, None and `...` as in NumPy; or one mask, or one tensor of row numbers."""
    if isinstance(key, list) or getattr(key, "ndim", None):
        picks = as_selector(key, "int64")
        return selecting.boolean_mask(x, picks) if picks.dtype == bool else gather.gather(x, picks)
    keys = [_normalise(item) for item in (key if isinstance(key, tuple) else (key,))]
    dots = [place for place, item in enumerate(keys) if item is ...]
    used = sum(item is not None and item is not ... for item in keys)
    if len(dots) > 1:
        raise InvalidArgumentError("an index can hold only one ...")
    if x.ndim is not None and used > x.ndim:
        raise OutOfRangeError(f"there are {used} indices for the shape {x.shape}")
    for place in dots:
        keys[place : place + 1] = [_ALL] * (rank(x) - used)
    return _index(x, keys)


def _index(x: AnyTensor, keys: Sequence[_Item]) -> AnyTensor:
    if all(map(_is_everything, keys)):
        return x
    if not is_ragged(x):
        return index_dense(x, tuple(keys))
    first, *rest = keys
    if first is None:
        inner = _index(x, rest)
        if not is_ragged(inner):
            return raw.ExpandDims(inner, 0)
        return nest([Uniform.of(1, count(inner), splits_dtype(x))], inner)
    if isinstance(first, slice):
        return _index_in_rows(_slice_rows(x, first), rest)
    assert first is not ...
    return _index(_row(x, first), rest)


def _is_eager(x: AnyTensor, *indices: object) -> bool:
    return current_graph() is None and not any(isinstance(part, Tensor) for part in (flat_of(x), *indices))


def _between(x: AnyTensor, start: int, stop: int) -> RaggedOrDense:
    """`x[start:stop]` for arrays, with a view of the values."""
    nested: list[Partition] = []
    for partition, size in zip(partitions_of(x), counts(x)[1:], strict=True):
        tensor = partition.tensor
        if isinstance(partition, Uniform):
            nested.append(Uniform(tensor[start:stop]))
            start, stop = start * tensor.shape[1], stop * tensor.shape[1]
        else:
            nested.append(Splits(tensor[start : stop + 1] - tensor[start]))
            start, stop = int(tensor[start]), int(tensor[stop])
            if not 0 <= start <= stop <= dim_of(size):
                raw.CheckRowSplits(tensor, scalar(size))
    return nest(nested, flat_of(x)[start:stop])


def _wrap(position: _Position, size: SizeLike) -> _Position:
    """A negative position counts from the end."""
    if not isinstance(position, int):
        return raw.SelectV2(position < 0, position + scalar(size), position)
    if isinstance(size, int) and not -size <= position < size:
        raise OutOfRangeError(f"the index {position} is not in [{-size}, {size})")
    return _number(size + position) if position < 0 else position


def _row(x: AnyTensor, position: _Position) -> AnyTensor:
    position = _wrap(position, count(x))
    if _is_eager(x, position):
        return _between(x, int(position), int(position) + 1).values
    return take(x, convert_to_tensor(scalar(position)))


def _slice_rows(x: AnyTensor, key: slice) -> AnyTensor:
    if _is_everything(key):
        return x
    if not _is_eager(x, key.start, key.stop, key.step):
        return take(x, index_dense(arange(count(x)), key))
    rows = range(int(dim_of(count(x))))[key]
    if rows.step == 1:
        return _between(x, rows.start, rows.start + len(rows))
    return take(x, as_dense(np.arange(rows.start, rows.stop, rows.step)))


def _bounds(key: slice, lengths: Dense) -> tuple[Dense, Dense]:
    """`key.indices(length)[:2]` for each of `lengths`."""
    is_forward = key.step is None or key.step > 0

    def choose(condition: bool | Dense, a: Dense, b: Dense) -> Dense:
        return raw.SelectV2(condition, a, b) if isinstance(condition, Tensor) else a if condition else b

    low, high = choose(is_forward, scalar(0), scalar(-1)), choose(is_forward, lengths, lengths - 1)

    def clamp(bound: _Position | None, default: Dense) -> Dense:
        if bound is None:
            return default
        return choose(bound < 0, raw.Maximum(lengths + bound, low), raw.Minimum(scalar(bound), high))

    return clamp(key.start, choose(is_forward, low, high)), clamp(key.stop, choose(is_forward, high, low))


def _index_in_rows(x: AnyTensor, keys: Sequence[_Item]) -> AnyTensor:
    """`x[:, *keys]`."""
    if all(map(_is_everything, keys)):
        return x
    if not is_ragged(x):
        return index_dense(x, (_ALL, *keys))
    (first, *rest), dtype = keys, splits_dtype(x)
    if first is None:
        return nest([Uniform.of(count(x), 1, dtype)], _index_in_rows(x, rest))
    (partition,), values = peel(x, 1, dtype)
    if _is_everything(first):
        return nest([partition], _index_in_rows(values, rest))
    assert first is not ...
    starts = partition.starts()
    if isinstance(partition, Uniform):
        places = arange(width := partition.width)
        if not isinstance(first, slice):
            return _index_in_rows(take(values, starts + pick(places, scalar(_wrap(first, width)))), rest)
        places = index_dense(places, first)
        positions = raw.ExpandDims(starts, 1) + places
        outer, positions = peel(positions, 1, dtype)
        return nest(outer, _index_in_rows(take(values, positions), rest))
    if not isinstance(first, slice):
        raise ShapeError(
            "an integer cannot index a ragged axis, since some rows may be too short; "
            "take a slice, or use opreg.gather with an axis, which checks each row"
        )
    begin, end = _bounds(first, partition.lengths())
    rows = select(values, starts + begin, starts + end, 1 if first.step is None else first.step, dtype)
    return _index_in_rows(rows, [_ALL, *rest])
