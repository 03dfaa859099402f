"""Checks and conversions of row partitions."""

from __future__ import annotations

import numpy as np

from opreg.errors import InvalidArgumentError, OutOfRangeError, ShapeError
from opreg.kernels.common import check_in_range, element_name, reference
from opreg.schema import DType
from opreg.schema.arrays import Array

_CHUNK = 1 << 16  # Splits may be mapped from a file that is larger than memory.


def check_sorted(name: str, entries: Array) -> None:
    for start in range(0, len(entries) - 1, _CHUNK):
        chunk = entries[start : start + _CHUNK + 1]
        if (falls := chunk[1:] < chunk[:-1]).any():
            i = start + int(falls.argmax()) + 1
            raise InvalidArgumentError(f"{name}[{i}] = {entries[i]} is less than {name}[{i - 1}] = {entries[i - 1]}")


def check_splits(row_splits: Array, nvals: int | None = None, name: str = "row_splits") -> None:
    if nvals is not None:
        check_total(nvals, row_splits.dtype)
    if row_splits[0] != 0:
        raise InvalidArgumentError(f"{name}[0] = {row_splits[0]}, but splits start at 0")
    check_sorted(name, row_splits)
    if nvals is not None and row_splits[-1] != nvals:
        raise InvalidArgumentError(f"{name}[{len(row_splits) - 1}] = {row_splits[-1]}, but there are {nvals} values")


def check_total(nvals: float, dtype: DType) -> None:
    if nvals >= 1 << (8 * dtype.itemsize - 1):
        advice = "; use int64 splits" if dtype == np.int32 else ""
        raise InvalidArgumentError(f"{nvals:.0f} values overflow {dtype} row splits{advice}")


def positions_in_rows(row_splits: Array) -> Array:
    """For each value, its index within its row."""
    positions: Array = np.arange(row_splits[-1]) - np.repeat(row_splits[:-1], np.diff(row_splits))
    return positions


@reference("CheckRowSplits")
def check_row_splits(row_splits: Array, nvals: Array) -> Array:
    check_splits(row_splits, int(nvals))
    return row_splits


@reference("CheckSamePartition")
def check_same_partition(row_splits: Array, other: Array) -> Array:
    if (differs := row_splits != other).any():
        if differs[0]:
            raise InvalidArgumentError(f"splits start at 0, got {row_splits[0]} and {other[0]}")
        row = int(differs.argmax()) - 1
        a, b = (splits[row + 1] - splits[row] for splits in (row_splits, other))
        raise InvalidArgumentError(f"the row lengths must be equal, but row {row} has lengths {a} and {b}")
    return row_splits


@reference("CheckCount")
def check_count(input: Array, count: Array) -> Array:
    if len(input) != count:
        raise ShapeError(f"expected {count} items, got {len(input)}")
    return input


@reference("RowSplitsToLengths")
def row_splits_to_lengths(row_splits: Array) -> Array:
    check_splits(row_splits)
    return np.subtract(row_splits[1:], row_splits[:-1])


@reference("RowLengthsToSplits")
def row_lengths_to_splits(row_lengths: Array, *, out_type: DType) -> Array:
    if (is_negative := row_lengths < 0).any():
        row = int(is_negative.argmax())
        raise InvalidArgumentError(f"row_lengths[{row}] = {row_lengths[row]} is negative")
    row_splits = np.zeros(len(row_lengths) + 1, np.int64)
    np.cumsum(row_lengths, dtype=np.int64, out=row_splits[1:])
    # The first total that wraps around is negative, since no length is.
    check_total(sum(row_lengths.tolist()) if row_splits.min() < 0 else int(row_splits[-1]), out_type)
    return row_splits.astype(out_type, copy=False)


@reference("RowSplitsToSegmentIds")
def row_splits_to_segment_ids(row_splits: Array, *, out_type: DType) -> Array:
    return np.repeat(np.arange(len(row_splits) - 1, dtype=out_type), row_splits_to_lengths(row_splits))


@reference("SegmentIdsToRowSplits")
def segment_ids_to_row_splits(segment_ids: Array, nrows: Array, *, out_type: DType) -> Array:
    check_sorted("segment_ids", segment_ids)
    check_in_range("segment_ids", segment_ids, int(nrows))
    return row_lengths_to_splits(np.bincount(segment_ids, minlength=int(nrows)), out_type=out_type)


@reference("RaggedPositions")
def ragged_positions(row_splits: Array, rows: Array, indices: Array) -> Array:
    check_in_range("rows", rows, len(row_splits) - 1)
    starts, limits = row_splits[rows].astype(np.int64), row_splits[rows + 1]
    if np.any((starts < 0) | (limits < starts)):
        check_splits(row_splits)
    if (is_outside := (indices < 0) | (indices >= limits - starts)).any():
        at = tuple(map(int, np.unravel_index(is_outside.argmax(), indices.shape)))
        row, length = (np.broadcast_to(x, indices.shape)[at] for x in (rows, limits - starts))
        raise OutOfRangeError(f"{element_name('indices', at)} = {indices[at]} is not in [0, {length}), for row {row}")
    return starts + indices
