"""Sorting, searching what is sorted, and finding and counting distinct values."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, Literal

import numpy as np

from opreg.errors import InvalidArgumentError
from opreg.kernels.common import check_in_range, reference
from opreg.schema import DType
from opreg.schema.arrays import Array

# Up to this length, sorting whole rows is as fast as selecting from them.
_SHORT_ROW = 32


def _narrow(positions: Array, largest: int, dtype: DType) -> Array:
    if largest > np.iinfo(dtype).max:
        raise InvalidArgumentError(f"positions up to {largest} do not fit in {dtype}; ask for int64")
    return positions.astype(dtype, copy=False)


def _as_rows(x: Array) -> Array:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _descending_order(x: Array) -> Any:
    """Negating `x` would fail for unsigned integers, the lowest signed one and NaN."""
    return x.shape[-1] - 1 - x[..., ::-1].argsort(kind="stable")[..., ::-1]


@reference("Sort")
def sort(input: Array, *, descending: bool) -> Array:
    return np.sort(input)[..., :: -1 if descending else 1]


@reference("ArgSort")
def argsort(input: Array, *, descending: bool, index_type: DType) -> Array:
    order = _descending_order(input) if descending else input.argsort(kind="stable")
    return _narrow(order, input.shape[-1] - 1, index_type)


def _top_positions(rows: Array, k: int) -> Any:
    length = rows.shape[1]
    if length <= _SHORT_ROW or not 0 < 2 * k < length:
        return _descending_order(rows)[:, :k]
    chosen = rows.argpartition(length - k)[:, length - k :]
    cut = np.take_along_axis(rows, chosen[:, :1], 1)
    # Where the cut falls among equal elements, the partition may have kept any of them.
    (tied,) = (np.count_nonzero(rows < cut, 1) != length - k).nonzero()
    chosen.sort()
    positions = np.take_along_axis(chosen, _descending_order(np.take_along_axis(rows, chosen, 1)), 1)
    positions[tied] = _descending_order(rows[tied])[:, :k]
    return positions


@reference("TopKV2")
def top_k(input: Array, k: Array, *, index_type: DType) -> tuple[Array, Array]:
    positions = _top_positions(_as_rows(input), int(k)).reshape(*input.shape[:-1], int(k))
    return np.take_along_axis(input, positions, -1), _narrow(positions, input.shape[-1] - 1, index_type)


def _search(side: Literal["left", "right"], sorted_inputs: Array, values: Array, *, out_type: DType) -> Array:
    found = np.empty(values.shape, np.int64)
    if found.size:
        for out, row, wanted in zip(*map(_as_rows, (found, sorted_inputs, values)), strict=True):
            out[:] = row.searchsorted(wanted, side)
    return _narrow(found, sorted_inputs.shape[-1], out_type)


reference("LowerBound")(partial(_search, "left"))
reference("UpperBound")(partial(_search, "right"))


@reference("Unique")
def unique(x: Array, *, out_idx: DType) -> tuple[Array, Array]:
    _, firsts, sorted_ids = np.unique(x, return_index=True, return_inverse=True, equal_nan=False)
    order = firsts.argsort()
    ids = np.empty_like(order)
    ids[order] = np.arange(len(order))
    return x[firsts[order]], _narrow(ids, len(ids) - 1, out_idx)[sorted_ids]


@reference("UniqueWithCounts")
def unique_with_counts(x: Array, *, out_idx: DType) -> tuple[Array, Array, Array]:
    y, idx = unique(x, out_idx=out_idx)
    return y, idx, _narrow(np.bincount(idx), len(x), out_idx)


@reference("RowBincount")
def row_bincount(bins: Array, size: Array, weights: Array) -> Any:
    if bins.size and bins.min() < 0:
        check_in_range("bins", np.minimum(bins, 0), max(int(size), 1))
    # One more column takes what is dropped. A running float16 total stops growing at 2048.
    totals = np.zeros((*bins.shape[:-1], int(size) + 1), np.float32 if weights.dtype.char == "e" else weights.dtype)
    starts = np.arange(0, totals.size, int(size) + 1).reshape(*bins.shape[:-1], 1)
    np.add.at(totals.reshape(-1), (starts + np.minimum(bins, size)).ravel(), weights.ravel())
    return totals[..., :-1].astype(weights.dtype)
