"""Reductions, statistics, and running sums and differences."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, ShapeError
from opreg.graph import Dense, DTypeLike, TensorLike
from opreg.ops.array_tools import raw_op, sizes_of
from opreg.ops.math.reduction import reduce, squared_modulus
from opreg.ops.numpy.elementwise import choose, isclose
from opreg.ops.numpy.indexing import diagonal, window
from opreg.ops.numpy.joining import concatenate
from opreg.ops.numpy.operands import (
    BOOL,
    INT64,
    Axes,
    as_list,
    axes_of,
    axis_of,
    countable,
    dims,
    dtype_from,
    dtype_of,
    inexact,
    promoted,
    rank,
    sizes,
    tensor,
)  # fmt: skip
from opreg.ops.numpy.shaping import along, expand_dims, flat_unless, reshape, size_, with_rank
from opreg.ops.numpy.table import implements
from opreg.ops.numpy.ufuncs import apply, is_nan
from opreg.shapes import equal

_ON_BOOLS = {"Sum": "Any", "Prod": "All", "Max": "Any", "Min": "All"}


def _reduce(op: str, x: Dense, axis: Axes, keepdims: bool) -> Dense:
    if axis is not None:
        axis = as_list(axis) if x.ndim is None else axes_of(axis, x.ndim)
    if axis == []:
        return x
    return reduce(_ON_BOOLS.get(op, op) if x.dtype == BOOL else op, x, axis, keepdims)


def _masked(x: Dense, where: TensorLike, neutral: TensorLike) -> Dense:
    """`x`, with `neutral` for the elements that are to be left out."""
    if where is True:
        return x
    return raw.SelectV2(raw.BroadcastTo(tensor(where), sizes_of(x)), x, tensor(neutral, x.dtype))


@implements("sum")
def sum_(
    a: TensorLike, axis: Axes = None, dtype: DTypeLike = None, out: None = None, keepdims: bool = False,
    initial: TensorLike | None = None, where: TensorLike = True,
) -> Dense:  # fmt: skip
    x = tensor(a)
    total = _reduce("Sum", _masked(tensor(x, dtype_from(np.sum, x, dtype=dtype)), where, 0), axis, keepdims)
    return total if initial is None else apply("add", total, tensor(initial, total.dtype))


@implements("prod")
def prod(
    a: TensorLike, axis: Axes = None, dtype: DTypeLike = None, out: None = None, keepdims: bool = False,
    initial: TensorLike | None = None, where: TensorLike = True,
) -> Dense:  # fmt: skip
    x = tensor(a)
    total = _reduce("Prod", _masked(tensor(x, dtype_from(np.prod, x, dtype=dtype)), where, 1), axis, keepdims)
    return total if initial is None else apply("multiply", total, tensor(initial, total.dtype))


def _extreme(op: str, ufunc: str) -> Callable[..., Dense]:
    def extreme(
        a: TensorLike, axis: Axes = None, out: None = None, keepdims: bool = False,
        initial: TensorLike | None = None, where: TensorLike = True,
    ) -> Dense:  # fmt: skip
        x = tensor(a)
        if initial is not None:
            return apply(ufunc, _reduce(op, _masked(x, where, initial), axis, keepdims), tensor(initial, x.dtype))
        if where is not True:
            raise InvalidArgumentError("where= needs initial=, since nothing may be left")
        if x.ndim is not None and equal(size_(x, axis), 0) is True:
            raise ShapeError(f"an empty axis of {x.shape} has no {ufunc}; pass initial=")
        return _reduce(op, x, axis, keepdims)

    return extreme


max_ = implements("max", "amax")(_extreme("Max", "maximum"))
min_ = implements("min", "amin")(_extreme("Min", "minimum"))


@implements("ptp")
def ptp(a: TensorLike, axis: Axes = None, out: None = None, keepdims: bool = False) -> Dense:
    return apply("subtract", max_(a, axis, keepdims=keepdims), min_(a, axis, keepdims=keepdims))


@implements("all")
def all_(
    a: TensorLike, axis: Axes = None, out: None = None, keepdims: bool = False, *, where: TensorLike = True
) -> Dense:
    return _reduce("All", _masked(tensor(a, BOOL), where, True), axis, keepdims)


@implements("any")
def any_(
    a: TensorLike, axis: Axes = None, out: None = None, keepdims: bool = False, *, where: TensorLike = True
) -> Dense:
    return _reduce("Any", _masked(tensor(a, BOOL), where, False), axis, keepdims)


@implements("count_nonzero")
def count_nonzero(a: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Dense:
    return sum_(tensor(a, BOOL), axis, keepdims=keepdims)


@implements("allclose")
def allclose(a: TensorLike, b: TensorLike, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> Dense:
    return all_(isclose(a, b, rtol, atol, equal_nan))


@implements("array_equal")
def array_equal(a1: TensorLike, a2: TensorLike) -> Dense:
    x, y = promoted(tensor(a1), tensor(a2))
    if rank(x) != rank(y):
        return tensor(False)
    return all_(raw.Equal(sizes_of(x), sizes_of(y))) & all_(raw.Equal(x, y, incompatible_shape_error=False))


def _position_of(op: str) -> Callable[..., Dense]:
    def position(a: TensorLike, axis: int | None = None, out: None = None, *, keepdims: bool = False) -> Dense:
        x = tensor(a)
        values, own_axis = flat_unless(countable(x), axis)
        found = raw_op(op)(values, own_axis, output_type=INT64)
        return expand_dims(found, axes_of(axis, rank(x))) if keepdims else found

    return position


implements("argmax")(_position_of("ArgMax"))
implements("argmin")(_position_of("ArgMin"))


def _widened(x: Dense, dtype: DTypeLike) -> Dense:
    """What a statistic is computed in. A sum of halves would overflow."""
    x = inexact(tensor(x, dtype))
    return tensor(x, "float32") if x.dtype == np.float16 else x


def _count(x: Dense, axis: Axes, keepdims: bool, where: TensorLike) -> Dense:
    """How many elements each result stands for, as real numbers that suit `x`."""
    if where is True:
        return tensor(size_(x, axis), np.finfo(x.dtype).dtype)
    return sum_(raw.BroadcastTo(tensor(where), sizes_of(x)), axis, np.finfo(x.dtype).dtype, keepdims=keepdims)


@implements("mean")
def mean(
    a: TensorLike, axis: Axes = None, dtype: DTypeLike = None, out: None = None, keepdims: bool = False, *,
    where: TensorLike = True,
) -> Dense:  # fmt: skip
    given = tensor(a)
    x = _widened(given, dtype)
    if where is True:
        result = _reduce("Mean", x, axis, keepdims)
    else:
        result = apply("divide", sum_(x, axis, keepdims=keepdims, where=where), _count(x, axis, keepdims, where))
    return tensor(result, dtype_from(np.mean, given, dtype=dtype))


@implements("var")
def var(
    a: TensorLike, axis: Axes = None, dtype: DTypeLike = None, out: None = None, ddof: float = 0,
    keepdims: bool = False, *, where: TensorLike = True, correction: float | None = None,
) -> Dense:  # fmt: skip
    given, ddof = tensor(a), ddof if correction is None else correction
    x = _widened(given, dtype)
    squares = squared_modulus(_masked(x - mean(x, axis, keepdims=True, where=where), where, 0))
    if ddof == 0 and where is True:
        result = _reduce("Mean", squares, axis, keepdims)
    else:
        result = _reduce("Sum", squares, axis, keepdims) / raw.Maximum(_count(x, axis, keepdims, where) - ddof, 0)
    return tensor(result, dtype_from(np.var, given, dtype=dtype))


@implements("std")
def std(
    a: TensorLike, axis: Axes = None, dtype: DTypeLike = None, out: None = None, ddof: float = 0,
    keepdims: bool = False, *, where: TensorLike = True, correction: float | None = None,
) -> Dense:  # fmt: skip
    return apply("sqrt", var(a, axis, dtype, None, ddof, keepdims, where=where, correction=correction))


@implements("average")
def average(a: TensorLike, axis: Axes = None, weights: TensorLike | None = None, *, keepdims: bool = False) -> Dense:
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    x, shares = promoted(inexact(a), tensor(weights))
    if rank(shares) == rank(x):
        shares = raw.CheckShape(shares, sizes_of(x))
    elif shares.ndim == 1 and len(axes := axes_of(axis, x.ndim)) == 1:
        shares = along(raw.CheckShape(shares, sizes([x.shape[axes[0]]])), axes[0], x)
    else:
        raise ShapeError(f"weights of the shape {shares.shape} fit neither {x.shape} nor one given axis of it")
    return sum_(x * shares, axis, keepdims=keepdims) / sum_(
        raw.BroadcastTo(shares, sizes_of(x)), axis, keepdims=keepdims
    )


def _skipping_nan(function: Callable[..., Dense]) -> Callable[..., Dense]:
    def skipping(
        a: TensorLike, axis: Axes = None, dtype: DTypeLike = None, out: None = None, *, keepdims: bool = False
    ) -> Dense:
        return function(a, axis, dtype, keepdims=keepdims, where=~is_nan(tensor(a)))

    def skipping_with_ddof(
        a: TensorLike, axis: Axes = None, dtype: DTypeLike = None, *, ddof: float = 0, keepdims: bool = False
    ) -> Dense:
        is_number = ~is_nan(tensor(a))
        spread = function(a, axis, dtype, ddof=ddof, keepdims=keepdims, where=is_number)
        return choose(apply("greater", count_nonzero(is_number, axis, keepdims=keepdims), ddof), spread, math.nan)

    return skipping_with_ddof if function in (var, std) else skipping


def _extreme_number(function: Callable[..., Dense], neutral: float) -> Callable[..., Dense]:
    def extreme(a: TensorLike, axis: Axes = None, out: None = None, keepdims: bool = False) -> Dense:
        x = tensor(a)
        if dtype_of(x).kind != "f":
            return function(x, axis, keepdims=keepdims)
        found = function(choose(is_nan(x), neutral, x), axis, keepdims=keepdims)
        return choose(all_(is_nan(x), axis, keepdims=keepdims), math.nan, found)

    return extreme


for _name, _function in {"sum": sum_, "prod": prod, "mean": mean, "var": var, "std": std}.items():
    implements(f"nan{_name}")(_skipping_nan(_function))  # type: ignore[arg-type]
implements("nanmax")(_extreme_number(max_, -math.inf))
implements("nanmin")(_extreme_number(min_, math.inf))


@implements("trace")
def trace(
    a: TensorLike, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike = None, out: None = None
) -> Dense:
    return sum_(diagonal(a, offset, axis1, axis2), -1, dtype)


@implements("linalg.trace")
def matrix_trace(x: TensorLike, *, offset: int = 0, dtype: DTypeLike = None) -> Dense:
    return trace(x, offset, -2, -1, dtype)


def _running(op: str, neutral: int) -> Callable[..., Dense]:
    def running(
        a: TensorLike, axis: int | None = None, dtype: DTypeLike = None, out: None = None, *,
        include_initial: bool = False,
    ) -> Dense:  # fmt: skip
        x, axis = flat_unless(a, axis)
        dtype = dtype_from(np.cumsum, x, dtype=dtype)
        totals = raw_op(op)(countable(tensor(x, dtype)), axis)
        if include_initial:
            totals = raw.PadV2(totals, [[int(other == axis), 0] for other in range(rank(x))], neutral)
        return tensor(totals, dtype)

    return running


cumsum = implements("cumsum", "cumulative_sum")(_running("Cumsum", 0))
cumprod = implements("cumprod", "cumulative_prod")(_running("Cumprod", 1))


@implements("diff")
def diff(
    a: TensorLike, n: int = 1, axis: int = -1, prepend: TensorLike | None = None, append: TensorLike | None = None
) -> Dense:
    x = tensor(a)
    axis = axis_of(axis, rank(x))
    if n < 0:
        raise InvalidArgumentError(f"n cannot be negative, got {n}")
    if n and (prepend is not None or append is not None):
        edge = sizes([1 if other == axis else dim for other, dim in enumerate(dims(x))])
        parts = [tensor(part) for part in (prepend, x, append) if part is not None]
        x = concatenate([raw.BroadcastTo(part, edge) if part.ndim == 0 else part for part in parts], axis)
    for _ in range(n):
        x = apply("not_equal" if x.dtype == BOOL else "subtract", window(x, axis, 1, None), window(x, axis, None, -1))
    return x


@implements("trapezoid")
def trapezoid(y: TensorLike, x: TensorLike | None = None, dx: TensorLike = 1.0, axis: int = -1) -> Dense:
    y = tensor(y)
    axis = axis_of(axis, rank(y))
    if x is not None:
        x = tensor(x)
        dx = along(diff(x), axis, y) if x.ndim == 1 else diff(x, axis=axis)
    heights = apply("add", window(y, axis, 1, None), window(y, axis, None, -1))
    return sum_(apply("divide", apply("multiply", dx, heights), 2.0), axis)


@implements("cov")
def cov(
    m: TensorLike, y: TensorLike | None = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None
) -> Dense:
    given = [tensor(item) for item in (m, y) if item is not None]
    rows = concatenate([with_rank(x, 2) if rowvar or rank(x) < 2 else x.T for x in given])
    rows = tensor(rows, np.promote_types(rows.dtype, np.float64))
    centred = rows - mean(rows, 1, keepdims=True)
    count = raw.Maximum(_count(rows, 1, False, True) - (int(not bias) if ddof is None else ddof), 0)
    matrix = apply("divide", centred @ centred.T.conj(), count)
    return reshape(matrix, ()) if equal(rows.shape[0], 1) else matrix


@implements("corrcoef")
def corrcoef(x: TensorLike, y: TensorLike | None = None, rowvar: bool = True) -> Dense:
    matrix = cov(x, y, rowvar)
    spreads = apply("sqrt", matrix if matrix.ndim == 0 else diagonal(matrix))
    return matrix / spreads / expand_dims(spreads, range(1, matrix.ndim))
