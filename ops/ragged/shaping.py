"""Ragged forms of the functions that tell or change a shape."""

from __future__ import annotations

import math
from typing import Any

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError
from opreg.ops.array import shaping, slicing
from opreg.ops.ragged import partitions
from opreg.ops.ragged.levels import (
    after,
    count,
    counts,
    flat_of,
    nest,
    partitions_of,
    peel,
    rank,
    splits_dtype,
    with_count,
)
from opreg.ops.ragged.naming import ragged_form
from opreg.ops.ragged.sizes import regroup, size_of, static_axes, static_axis


def merge_dims(x: Any, first: int, last: int) -> Any:
    if first == last:
        return x
    nested, flat = partitions_of(x), flat_of(x)
    if first > len(nested):
        start, stop = first - len(nested), last - len(nested) + 1
        sizes = [size_of(flat, axis) for axis in range(stop)]
        return nest(nested, regroup(flat, stop, [*sizes[:start], math.prod(sizes[start:])]))
    outer, values = peel(x, last, splits_dtype(x))
    return nest([*outer[: first - 1], partitions.compose(outer[first - 1 :])] if first else [], values)


@ragged_form(shaping.expand_dims)
def expand_dims(input: Any, axis: Any, name: str | None = None) -> Any:
    axis, nested = static_axis(axis, rank(input) + 1), list(partitions_of(input))
    if axis > len(nested) or not nested:
        return nest(nested, raw.ExpandDims(flat_of(input), axis - len(nested)))
    rows, width = (counts(input)[axis - 1], 1) if axis else (1, count(input))
    nested.insert(max(axis - 1, 0), partitions.uniform(rows, width, splits_dtype(input)))
    return nest(nested, flat_of(input))


@ragged_form(shaping.squeeze)
def squeeze(input: Any, axis: Any = None, name: str | None = None) -> Any:
    if axis is None:
        raise InvalidArgumentError("squeeze needs an axis for a ragged tensor")
    x, dtype = input, splits_dtype(input)
    for place in reversed(static_axes(axis, rank(x))):
        nested, flat = list(partitions_of(x)), flat_of(x)
        if place > len(nested) or not nested:
            x = nest(nested, shaping.squeeze(flat, place - len(nested)))
        elif place == 0:
            x = peel(with_count(x, 1), 1, dtype)[1]
        else:
            (*outer, partition), values = peel(x, place, dtype)
            rows = partitions.nrows(partition)
            checked = partitions.merge(partition, partitions.uniform(rows, 1, dtype))
            x = nest(outer, with_count(after([] if checked is partition else [checked], values), rows))
    return x


@ragged_form(slicing.reverse)
def reverse(tensor: Any, axis: Any, name: str | None = None) -> Any:
    axes = static_axes(axis, rank(tensor))
    return tensor[tuple(slice(None, None, -1 if place in axes else None) for place in range(rank(tensor)))]


@ragged_form(shaping.size)
def size(input: Any, out_type: Any = None, name: str | None = None) -> Any:
    return shaping.size(flat_of(input), out_type)


@ragged_form(shaping.rank)
def rank_as_tensor(input: Any, name: str | None = None) -> Any:
    return raw.AddV2(shaping.rank(flat_of(input)), len(partitions_of(input)))
