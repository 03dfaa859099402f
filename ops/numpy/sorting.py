"""Sorting, searching, order statistics and counting."""

from __future__ import annotations

import math

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, ShapeError
from opreg.graph import Dense, Tensor, TensorLike
from opreg.ops.array import sorting
from opreg.ops.array_tools import sizes_of
from opreg.ops.numpy.elementwise import choose
from opreg.ops.numpy.indexing import take
from opreg.ops.numpy.operands import (
    FLOAT64,
    INT64,
    Axes,
    axes_of,
    dims,
    dtype_from,
    dtype_of,
    inexact,
    integers,
    positions,
    promoted,
    rank,
    tensor,
    weak_type,
)  # fmt: skip
from opreg.ops.numpy.reductions import all_, any_, mean
from opreg.ops.numpy.shaping import expand_dims, flat_unless, moveaxis, ravel, reshape
from opreg.ops.numpy.table import implements, unsupported
from opreg.ops.numpy.ufuncs import apply, is_nan


@implements("sort")
def sort(
    a: TensorLike,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Dense:
    """Every sort is stable, which any `kind` allows."""
    x, axis = flat_unless(a, axis)
    return sorting.sort(x, axis, "DESCENDING" if descending else "ASCENDING")


@implements("argsort")
def argsort(
    a: TensorLike,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Dense:
    x, axis = flat_unless(a, axis)
    return moveaxis(raw.ArgSort(moveaxis(x, axis, -1), descending=descending, index_type=INT64), -1, axis)


@implements("partition")
def partition(a: TensorLike, kth: TensorLike, axis: int | None = -1) -> Dense:
    """What is sorted is partitioned at every place."""
    return sort(a, axis)


@implements("argpartition")
def argpartition(a: TensorLike, kth: TensorLike, axis: int | None = -1) -> Dense:
    return argsort(a, axis)


@implements("searchsorted")
def searchsorted(a: TensorLike, v: TensorLike, side: str = "left", sorter: TensorLike | None = None) -> Dense:
    table, values = promoted(tensor(a) if sorter is None else take(a, sorter), tensor(v))
    if table.ndim not in (1, None):
        raise ShapeError(f"a must be a vector, got the shape {table.shape}")
    return raw.Reshape(sorting.searchsorted(table, ravel(values), side, INT64), sizes_of(values))


@implements("digitize")
def digitize(x: TensorLike, bins: TensorLike, right: bool = False) -> Dense:
    edges, side = tensor(bins), "left" if right else "right"
    is_rising = all_(apply("less_equal", edges[:1], edges[-1:]))
    from_the_end = edges.shape[0] - searchsorted(edges[::-1], x, side)
    return raw.SelectV2(is_rising, searchsorted(edges, x, side), from_the_end)


@implements("isin")
def isin(element: TensorLike, test_elements: TensorLike, assume_unique: bool = False, invert: bool = False) -> Dense:
    x, table = tensor(element), sort(test_elements, None)
    is_in = (searchsorted(table, x, "right") > searchsorted(table, x)) & ~is_nan(x)
    return ~is_in if invert else is_in


@implements("interp")
def interp(
    x: TensorLike, xp: TensorLike, fp: TensorLike, left: float | None = None, right: float | None = None
) -> Dense:
    x, knots, values = promoted(tensor(x), tensor(xp), tensor(fp), dtype=FLOAT64)
    values = raw.CheckShape(values, sizes_of(knots))
    after = searchsorted(knots, x, "right")
    low, high = raw.Maximum(after - 1, 0), raw.Minimum(after, knots.shape[0] - 1)
    x_low, y_low = raw.GatherV2(knots, low, 0), raw.GatherV2(values, low, 0)
    share = raw.DivNoNan(x - x_low, raw.GatherV2(knots, high, 0) - x_low)
    result = choose(is_nan(x), x, y_low + raw.MulNoNan(raw.GatherV2(values, high, 0) - y_low, share))
    result = result if left is None else choose(x < knots[0], left, result)
    return result if right is None else choose(x > knots[-1], right, result)


@implements("unique")
def unique(
    ar: TensorLike, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Dense | tuple[Dense, ...]:
    x = tensor(ar)
    order = argsort(x, None)
    ordered = raw.GatherV2(ravel(x), order, 0)
    places = positions(0, ordered.shape[0])
    previous = raw.GatherV2(ordered, raw.Maximum(places - 1, 0), 0)
    is_new = raw.NotEqual(ordered, previous)
    if dtype_of(x).kind == "f":
        is_new &= ~is_nan(previous)  # NaNs come last, and count as one.
    is_first = is_new | raw.Equal(places, 0)
    starts = raw.Where(is_first)[:, 0]
    groups = raw.Cumsum(tensor(is_first, INT64), 0) - 1
    results = [raw.GatherV2(ordered, starts, 0)]
    if return_index:
        results.append(raw.GatherV2(order, starts, 0))
    if return_inverse:
        results.append(raw.Reshape(raw.GatherV2(groups, raw.InvertPermutation(order), 0), sizes_of(x)))
    if return_counts:
        results.append(raw.UnsortedSegmentSum(raw.OnesLike(groups), groups, sizes_of(starts)[0]))
    return tuple(results) if len(results) > 1 else results[0]


@implements("unique_values")
def unique_values(x: TensorLike) -> Dense | tuple[Dense, ...]:
    return unique(x)


@implements("bincount")
def bincount(x: TensorLike, weights: TensorLike | None = None, minlength: int = 0) -> Dense:
    bins = integers(x, "x")
    if rank(bins) != 1:
        raise ShapeError(f"x must be a vector, got the shape {bins.shape}")
    return sorting.bincount(bins, None if weights is None else tensor(weights, FLOAT64), minlength, dtype=INT64)


def _sorted_rows(x: Dense, axes: list[int]) -> Dense:
    """The elements along `axes` in order, as the last axis."""
    kept = rank(x) - len(axes)
    moved = moveaxis(x, axes, range(kept, x.ndim))
    return sort(reshape(moved, [*dims(moved)[:kept], moved.shape[kept:].num_elements()]))


def _spoilt_by_nan(result: Dense, rows: Dense) -> Dense:
    return choose(any_(is_nan(rows), -1), math.nan, result)


@implements("median")
def median(a: TensorLike, axis: Axes = None, out: None = None, *, keepdims: bool = False) -> Dense:
    x = tensor(a)
    axes = axes_of(axis, rank(x))
    rows = _sorted_rows(x, axes)
    count = rows.shape[-1]
    result = _spoilt_by_nan(mean(raw.GatherV2(rows, tensor([(count - 1) // 2, count // 2]), -1), -1), rows)
    return expand_dims(result, axes) if keepdims else result


@implements("quantile")
def quantile(
    a: TensorLike, q: TensorLike, axis: Axes = None, out: None = None, *, method: str = "linear", keepdims: bool = False
) -> Dense:
    if method != "linear":
        raise unsupported(f"method={method!r}", "use 'linear', or index the result of np.sort")
    x, shares = tensor(a), tensor(q)
    if shares.spec.is_constant and not np.all((shares.spec.value >= 0) & (shares.spec.value <= 1)):  # type: ignore[operator]
        raise InvalidArgumentError("a quantile must be in [0, 1], and a percentile in [0, 100]")
    axes = axes_of(axis, rank(x))
    dtype = dtype_from(np.quantile, x, q=0.5 if weak_type(q) else np.full(1, 0.5, inexact(shares).dtype))
    rows = moveaxis(_sorted_rows(tensor(x, dtype), axes), -1, 0)
    place = tensor(shares, FLOAT64) * (rows.shape[0] - 1)
    low, high = (raw.GatherV2(rows, tensor(bound, INT64), 0) for bound in (raw.Floor(place), raw.Ceil(place)))
    fraction = expand_dims(tensor(place - raw.Floor(place), dtype), range(rank(shares), low.ndim))
    result = _spoilt_by_nan(low + (high - low) * fraction, moveaxis(rows, 0, -1))
    return expand_dims(result, [shares.ndim + position for position in axes]) if keepdims else result


@implements("percentile")
def percentile(
    a: TensorLike, q: TensorLike, axis: Axes = None, out: None = None, *, method: str = "linear", keepdims: bool = False
) -> Dense:
    shares = q / 100 if isinstance(q, int | float | Tensor) else np.asarray(q) / 100
    return quantile(a, shares, axis, method=method, keepdims=keepdims)
