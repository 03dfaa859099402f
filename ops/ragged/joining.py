"""Ragged forms of concat, stack, tile and split."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Sequence
from typing import Any

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, ShapeError
from opreg.ops.array import joining
from opreg.ops.array_tools import as_int64
from opreg.ops.ragged import partitions
from opreg.ops.ragged.gathering import gather
from opreg.ops.ragged.levels import (
    align,
    as_tensor,
    count,
    flat_of,
    is_ragged,
    nest,
    partitions_of,
    peel,
    rank,
    select,
    splits_dtype,
    take,
    with_count,
)
from opreg.ops.ragged.naming import ragged_form, takes_name
from opreg.ops.ragged.shaping import expand_dims
from opreg.ops.ragged.sizes import (
    arange,
    as_indices,
    as_size,
    dim_of,
    is_equal,
    scalar,
    size_of,
    static_axis,
    vector,
    with_rank,
    with_size,
)
from opreg.schema import DType
from opreg.shapes import Shape


def _as_tensors(values: Any) -> list[Any]:
    values = list(values) if isinstance(values, list | tuple) else [values]
    if not values:
        raise InvalidArgumentError("there must be at least one tensor to join")
    hint = next((x.dtype for x in values if hasattr(x, "dtype")), None)
    if hint is None:  # An empty list has no say in the dtype.
        hint = next((x.dtype for x in map(as_tensor, values) if 0 not in x.shape), None)
    tensors = [as_tensor(x, hint) for x in values]
    if len(set(map(rank, tensors))) > 1:
        raise ShapeError(f"the tensors must have one rank, got {', '.join(str(Shape(x.shape)) for x in tensors)}")
    return tensors


def _concat(tensors: Sequence[Any], axis: int, dtype: DType) -> Any:
    if not any(map(is_ragged, tensors)):
        return joining.concat(list(tensors), axis)
    if axis > 1:
        outer, inner = align(tensors, 1)
        return nest(outer, _concat(inner, axis - 1, dtype))
    if axis == 1:
        tensors = align(tensors, 0)[1]
    peeled = [peel(x, 1, dtype) for x in tensors]
    own, parts = [partition for (partition,), _ in peeled], [part for _, part in peeled]
    values = _concat(parts, 0, dtype)
    widths = [partitions.width(partition) for partition in own] if all(map(partitions.is_uniform, own)) else []
    if axis == 0 and widths and all(is_equal(width, widths[0]) for width in widths):
        return nest([partitions.uniform(sum(map(count, tensors)), widths[0], dtype)], values)
    lengths = [partitions.lengths(partition) for partition in own]
    if axis == 0:
        return nest([partitions.from_lengths(raw.ConcatV2(lengths, 0), dtype)], values)
    # Row i of the result is row i of each tensor in turn.
    offsets = itertools.accumulate(map(count, parts), initial=0)
    starts = raw.Pack([partitions.starts(p) + scalar(at) for p, at in zip(own, offsets, strict=False)], axis=1)
    starts, limits = (raw.Reshape(x, [-1]) for x in (starts, starts + raw.Pack(lengths, axis=1)))
    values = with_count(select(values, starts, limits, 1, dtype).values, count(values))
    if widths:
        return nest([partitions.uniform(count(tensors[0]), sum(widths), dtype)], values)
    return nest([partitions.from_lengths(raw.AddN(lengths), dtype)], values)


def _join(tensors: list[Any], axis: int, dtype: DType) -> Any:
    """Dense tensors that do not fit the others' inner axes make those axes ragged."""
    depth = max(len(partitions_of(x)) for x in tensors)
    if not all(map(is_ragged, tensors)):
        shapes = [Shape(x.shape) for x in tensors]
        for place in range(max(depth, axis) + 1, rank(tensors[0])):
            if not all(shape[place : place + 1].is_provably_equal(shapes[0][place : place + 1]) for shape in shapes):
                depth = place
    return _concat([nest(*peel(x, depth, dtype)) for x in tensors], axis, dtype)


@ragged_form(joining.concat)
def concat(values: Any, axis: Any, name: str | None = None) -> Any:
    tensors = _as_tensors(values)
    return _join(tensors, static_axis(axis, rank(tensors[0])), splits_dtype(*tensors))


@takes_name
@ragged_form(joining.stack)
def stack(values: Any, axis: int = 0, name: str | None = None) -> Any:
    """Stacks tensors of one rank along a new `axis`. They may be dense, and may differ in the axes after it."""
    tensors = _as_tensors(values)
    axis, dtype = static_axis(axis, rank(tensors[0]) + 1), splits_dtype(*tensors)
    if rank(tensors[0]) == 0:
        return joining.stack(tensors)
    if not any(map(is_ragged, tensors)):
        tensors = [nest(*peel(x, rank(x) - 1, dtype)) for x in tensors]
    tensors = [expand_dims(x, axis) for x in tensors]
    return _join([x if is_ragged(x) else nest(*peel(x, 1, dtype)) for x in tensors], axis, dtype)


def _tile_rows(x: Any, multiples: list[Any]) -> Any:
    """Tiles the axes after the first."""
    if all(is_equal(multiple, 1) for multiple in multiples):
        return x
    if not is_ragged(x):
        return raw.Tile(x, vector([1, *multiples]))
    (multiple, *rest), dtype = multiples, splits_dtype(x)
    (partition,), values = peel(x, 1, dtype)
    values = _tile_rows(values, rest)
    if is_equal(multiple, 1):
        return nest([partition], values)
    row_splits = as_int64(partitions.splits(partition))
    if partitions.is_uniform(partition):
        tiled = partitions.uniform(count(x), partitions.width(partition) * multiple, dtype)
    else:
        tiled = partitions.from_lengths(partitions.lengths(partition) * scalar(multiple), dtype)
    starts, limits = (joining.repeat(ends, scalar(multiple)) for ends in (row_splits[:-1], row_splits[1:]))
    return nest([tiled], with_count(select(values, starts, limits, 1, dtype).values, count(values) * multiple))


@ragged_form(joining.tile)
def tile(input: Any, multiples: Any, name: str | None = None) -> Any:
    multiples = with_rank(as_indices(multiples, "multiples"), 1, "multiples")
    if is_equal(size_of(multiples), rank(input)) is False:
        raise ShapeError(f"there are {multiples.shape[0]} multiples for the shape {input.shape}")
    multiples = with_size(multiples, rank(input))
    first, *rest = factors = [as_size(multiples[axis]) for axis in range(rank(input))]
    if any(type(factor) is int and factor < 0 for factor in factors):
        raise InvalidArgumentError(f"multiples cannot be negative, got {[dim_of(factor) for factor in factors]}")
    x = _tile_rows(input, rest)
    return x if is_equal(first, 1) else take(x, raw.Tile(arange(count(x)), vector([first])))


@ragged_form(joining.split)
def split(value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: str | None = None) -> Any:
    axis, nested = static_axis(axis, rank(value)), partitions_of(value)
    if axis > len(nested) or not nested:
        parts = inspect.unwrap(joining.split)(flat_of(value), num_or_size_splits, axis - len(nested), num)
        return [nest(nested, part) for part in parts]
    if axis and not partitions.is_uniform(nested[axis - 1]):
        raise ShapeError(f"axis {axis} of {value.shape} is ragged, so it cannot be split; take slices of it")
    places = arange(partitions.width(nested[axis - 1]) if axis else count(value))
    return [gather(value, part, axis=axis) for part in joining.split(places, num_or_size_splits, 0, num)]
