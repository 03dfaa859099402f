"""Ragged forms of sort, argsort, top_k, argmax, argmin and bincount, along the last ragged axis or a later one."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, ShapeError
from opreg.ops.array import sorting
from opreg.ops.array_tools import as_dtype_of, as_int64, choice, sizes_of
from opreg.ops.math import reduction
from opreg.ops.ragged import partitions
from opreg.ops.ragged.groups import Groups
from opreg.ops.ragged.levels import align, as_tensor, flat_of, nest, partitions_of, rank
from opreg.ops.ragged.naming import ragged_form
from opreg.ops.ragged.sizes import (
    INT32,
    INT64,
    arange,
    as_size,
    dim_of,
    index_dtype,
    pick,
    regroup,
    scalar,
    size_of,
    static_axis,
)
from opreg.shapes import prove


class TopK(NamedTuple):
    values: Any
    indices: Any


def _flat_axis(x: Any, axis: Any) -> int:
    """The axis of the flat values that `axis` is, where 0 stands for the last ragged axis."""
    found = static_axis(axis, rank(x)) - len(partitions_of(x))
    if found < 0:
        raise ShapeError(f"rows of different lengths have no order, so axis {axis} of {x.shape} cannot be used")
    return found


def _places(x: Any) -> tuple[Any, Any]:
    """For each flat value its row, and its place in the row, in a shape that broadcasts with the flat values."""
    partition, flat = partitions_of(x)[-1], flat_of(x)
    rows = partitions.row_ids(partition, size_of(flat))
    columns = partitions.columns(partition, rows)
    return rows, columns[(..., *[None] * (rank(flat) - 1))] if rank(flat) > 1 else columns


def _sort_rows(x: Any, direction: str) -> tuple[Any, Any]:
    """The flat values, sorted within each row, and where in its row each came from."""
    flat, (rows, columns) = flat_of(x), _places(x)
    last = rank(flat) - 1
    flipped = raw.Transpose(flat, list(range(last, -1, -1))) if last else flat
    descending = choice("direction", direction, ("ASCENDING", "DESCENDING")) == "DESCENDING"
    # Sorting is stable, so a second sort by row leaves each row in the order of the first.
    order = raw.ArgSort(flipped, descending=descending, index_type=INT64)
    order = raw.GatherV2(order, raw.ArgSort(pick(rows, order), index_type=INT64), last, batch_dims=last)
    results = raw.GatherV2(flipped, order, last, batch_dims=last), pick(raw.Reshape(columns, [-1]), order)
    values, places = (raw.Transpose(y, list(range(last, -1, -1))) if last else y for y in results)
    return values, places


@ragged_form(sorting.sort)
def sort(values: Any, axis: int = -1, direction: str = "ASCENDING", name: str | None = None) -> Any:
    axis = _flat_axis(values, axis)
    flat = sorting.sort(flat_of(values), axis, direction) if axis else _sort_rows(values, direction)[0]
    return nest(partitions_of(values), flat)


@ragged_form(sorting.argsort)
def argsort(
    values: Any, axis: int = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> Any:
    axis = _flat_axis(values, axis)
    flat = sorting.argsort(flat_of(values), axis, direction) if axis else _sort_rows(values, direction)[1]
    return nest(partitions_of(values), as_dtype_of(flat, INT32))


@ragged_form(sorting.top_k)
def top_k(input: Any, k: Any = 1, sorted: bool = True, index_type: Any = "int32", name: str | None = None) -> Any:
    """A row with fewer than `k` values gives all that it has."""
    nested = partitions_of(input)
    if _flat_axis(input, -1):
        return TopK(*(nest(nested, flat) for flat in sorting.top_k(flat_of(input), k, sorted, index_type)))
    if prove(dim_of(k := as_size(k, "k")) < 0):
        raise InvalidArgumentError(f"k cannot be negative, got {dim_of(k)}")
    if type(k) is not int:
        k = raw.Guard(scalar(k), scalar(k) >= 0, message="k cannot be negative")
    values, places = _sort_rows(input, "DESCENDING")
    kept = nest(nested, arange(size_of(values)))[..., :k]
    places = as_dtype_of(places, index_dtype(index_type, "index_type"))
    return TopK(*(nest(partitions_of(kept), pick(flat, flat_of(kept))) for flat in (values, places)))


def _position_of_extremum(dense: Callable[..., Any], op: str) -> None:
    @ragged_form(dense)
    def function(input: Any, axis: Any = None, output_type: Any = "int64", name: str | None = None) -> Any:
        nested, flat = partitions_of(input), flat_of(input)
        if inner_axis := _flat_axis(input, 0 if axis is None else axis):
            return nest(nested, dense(flat, inner_axis, output_type))
        groups, nowhere = Groups(input, [len(nested)]), 2**63 - 1
        # NaN, the one value that differs from itself, wins as it does in dense tensors.
        wins = raw.Equal(flat, groups.spread(groups.reduce(op, flat))) | raw.NotEqual(flat, flat)
        first = groups.reduce("Min", raw.SelectV2(wins, _places(input)[1], scalar(nowhere)))
        first = raw.Guard(first, first < nowhere, message=f"an empty row has no {dense.__name__}")
        return groups.finish(as_dtype_of(first, index_dtype(output_type, "output_type")), keepdims=False)


_position_of_extremum(reduction.argmax, "Max")
_position_of_extremum(reduction.argmin, "Min")


@ragged_form(sorting.bincount)
def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = "int32",
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Any:
    dense, arr = inspect.unwrap(sorting.bincount), as_tensor(arr, "int32")
    if weights is None:
        nested, flat = list(partitions_of(arr)), flat_of(arr)
    else:
        weights = as_tensor(weights)
        nested, (flat, weights) = align([arr, weights], max(len(partitions_of(x)) for x in (arr, weights)))
    if axis != -1 or rank(flat) > 1:
        counts = dense(flat, weights, minlength, maxlength, dtype, None, axis, binary_output)
        return nest(nested, counts) if axis == -1 else counts
    size = size_of(dense(flat, weights, minlength, maxlength, dtype, None, None, binary_output))
    # One run of bins for each row.
    bins, rows = as_int64(flat), partitions.nrows(nested[-1])
    ids = raw.SelectV2(bins < scalar(size), partitions.row_ids(nested[-1], size_of(flat)) * scalar(size) + bins, -1)
    amounts = raw.Fill(sizes_of(flat), 1, T=dtype) if weights is None else weights
    counts = regroup(raw.UnsortedSegmentSum(amounts, ids, scalar(rows * size)), 1, [rows, size])
    return nest(nested[:-1], raw.Minimum(counts, 1) if binary_output else counts)
