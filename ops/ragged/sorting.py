"""Ragged forms of sort, argsort, top_k, argmax, argmin and bincount, along the last ragged axis or a later one."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, ShapeError
from opreg.graph import Dense, DTypeLike, TensorLike
from opreg.ops.array import sorting
from opreg.ops.array.sorting import TopK
from opreg.ops.array_tools import as_dtype_of, as_int64, choice, sizes_of
from opreg.ops.math import reduction
from opreg.ops.ragged.assembly import align, as_selector, nest
from opreg.ops.ragged.groups import Groups
from opreg.ops.ragged.levels import AnyTensor, as_tensor, axis_of, flat_of, partitions_of, ragged_rank, rank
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
)
from opreg.ops.types import Operand, RaggedOrDense
from opreg.shapes import prove


def _flat_axis(x: AnyTensor, axis: int) -> int:
    """The axis of the flat values that `axis` is, where 0 stands for the last ragged axis."""
    found = axis_of(x, axis) - ragged_rank(x)
    if found < 0:
        raise ShapeError(f"rows of different lengths have no order, so axis {axis} of {x.shape} cannot be used")
    return found


def _places(x: AnyTensor) -> tuple[Dense, Dense]:
    """For each flat value its row, and its place in the row, in a shape that broadcasts with the flat values."""
    partition, flat = partitions_of(x)[-1], flat_of(x)
    rows = partition.row_ids(size_of(flat))
    columns = partition.columns(rows)
    return rows, columns[(..., *[None] * (rank(flat) - 1))] if rank(flat) > 1 else columns


def _sort_rows(x: AnyTensor, direction: str) -> tuple[Dense, Dense]:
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
def sort(values: AnyTensor, axis: int = -1, direction: str = "ASCENDING", name: str | None = None) -> AnyTensor:
    axis = _flat_axis(values, axis)
    flat = sorting.sort(flat_of(values), axis, direction) if axis else _sort_rows(values, direction)[0]
    return nest(partitions_of(values), flat)


@ragged_form(sorting.argsort)
def argsort(
    values: AnyTensor, axis: int = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> AnyTensor:
    axis = _flat_axis(values, axis)
    flat = sorting.argsort(flat_of(values), axis, direction) if axis else _sort_rows(values, direction)[1]
    return nest(partitions_of(values), as_dtype_of(flat, INT32))


@ragged_form(sorting.top_k)
def top_k(
    input: AnyTensor,
    k: TensorLike = 1,
    sorted: bool = True,
    index_type: DTypeLike = "int32",
    name: str | None = None,
) -> TopK[RaggedOrDense]:
    """A row with fewer than `k` values gives all that it has."""
    nested = partitions_of(input)
    if _flat_axis(input, -1):
        return TopK(*(nest(nested, flat) for flat in sorting.top_k(flat_of(input), k, sorted, index_type)))
    most = as_size(k, "k")
    if prove(dim_of(most) < 0):
        raise InvalidArgumentError(f"k cannot be negative, got {dim_of(most)}")
    stop = most if isinstance(most, int) else raw.Guard(scalar(most), scalar(most) >= 0, message="k cannot be negative")
    values, places = _sort_rows(input, "DESCENDING")
    kept = nest(nested, arange(size_of(values)))[..., :stop]
    places = as_dtype_of(places, index_dtype(index_type, "index_type"))
    return TopK(*(nest(partitions_of(kept), pick(flat, flat_of(kept))) for flat in (values, places)))


def _position_of_extremum(dense: Callable[..., Any], op: str) -> None:
    @ragged_form(dense)
    def function(
        input: AnyTensor, axis: int | None = None, output_type: DTypeLike = "int64", name: str | None = None
    ) -> AnyTensor:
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
    arr: Operand,
    weights: Operand | None = None,
    minlength: TensorLike | None = None,
    maxlength: TensorLike | None = None,
    dtype: DTypeLike = "int32",
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> AnyTensor:
    dense, arr = inspect.unwrap(sorting.bincount), as_selector(arr, "int32")
    if weights is None:
        nested, flat = partitions_of(arr), flat_of(arr)
    else:
        weights = as_tensor(weights)
        nested, (flat, weights) = align([arr, weights], max(ragged_rank(x) for x in (arr, weights)))
    if axis != -1 or rank(flat) > 1:
        counts = dense(flat, weights, minlength, maxlength, dtype, None, axis, binary_output)
        return nest(nested, counts) if axis == -1 else counts
    size = size_of(dense(flat, weights, minlength, maxlength, dtype, None, None, binary_output))
    # One run of bins for each row.
    bins, rows = as_int64(flat), nested[-1].nrows
    ids = raw.SelectV2(bins < scalar(size), nested[-1].row_ids(size_of(flat)) * scalar(size) + bins, -1)
    amounts = raw.Fill(sizes_of(flat), 1, T=dtype) if weights is None else weights
    counts = regroup(raw.UnsortedSegmentSum(amounts, ids, scalar(rows * size)), 1, [rows, size])
    return nest(nested[:-1], raw.Minimum(counts, 1) if binary_output else counts)
