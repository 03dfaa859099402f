"""Reductions and scans."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from opreg.kernels.common import reference
from opreg.schema import DType
from opreg.schema.arrays import Array

Axes = tuple[int, ...]


def _axes(indices: Array) -> Axes:
    return tuple(indices.tolist()) if indices.ndim else (int(indices),)


def _accumulator(dtype: DType) -> DType:
    """A running float16 total stops growing at 2048. Integers keep their width, and wrap."""
    return np.dtype(np.float32) if dtype.char == "e" else dtype


def _fold(ufunc: Any, x: Array, axes: Axes, keep_dims: bool) -> Any:
    return ufunc.reduce(x, axes, _accumulator(x.dtype), None, keep_dims)


def _total(ufunc: np.ufunc, x: Array, axes: Axes, keep_dims: bool) -> Any:
    return _fold(ufunc, x, axes, keep_dims).astype(x.dtype, copy=False)


sum_over: Callable[[Array, Axes, bool], Array] = partial(_total, np.add)


def _mean(x: Array, axes: Axes, keep_dims: bool) -> Any:
    count = math.prod([x.shape[axis] for axis in axes])
    if x.dtype.kind not in "iu":
        return (_fold(np.add, x, axes, keep_dims) / count).astype(x.dtype, copy=False)
    # Quotients and remainders are summed apart, since the total itself may overflow.
    wide, count = np.dtype(f"{x.dtype.kind}8"), max(count, 1)
    whole, rest = (sum_over(part, axes, keep_dims) for part in np.divmod(x.astype(wide, copy=False), count))
    floor = whole + rest // count
    return (floor + ((floor < 0) & (rest % count > 0))).astype(x.dtype)


def _max(x: Array, axes: Axes, keep_dims: bool) -> Any:
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return x.max(axes, keepdims=keep_dims, initial=lowest)


def _min(x: Array, axes: Axes, keep_dims: bool) -> Any:
    highest = np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).max
    return x.min(axes, keepdims=keep_dims, initial=highest)


def _reduction(op: str, function: Callable[[Array, Axes, bool], Any]) -> None:
    def specialise(attrs: Mapping[str, Any], specs: Sequence[Any]) -> Callable[..., Any] | None:
        if not specs[1].is_constant:
            return None
        axes, keep_dims = _axes(specs[1].value), attrs["keep_dims"]
        return lambda input, _: function(input, axes, keep_dims)

    @reference(op, specialise=specialise)
    def reduce(input: Array, reduction_indices: Array, *, keep_dims: bool) -> Any:
        return function(input, _axes(reduction_indices), keep_dims)


_reduction("Sum", sum_over)
_reduction("Prod", partial(_total, np.multiply))
_reduction("All", partial(_total, np.logical_and))
_reduction("Any", partial(_total, np.logical_or))
_reduction("Mean", _mean)
_reduction("Max", _max)
_reduction("Min", _min)


@reference("SumGrad")
def sum_grad(grad: Array, shape: Array, reduction_indices: Array) -> Array:
    sizes = shape.tolist()
    result = np.empty(sizes, grad.dtype)
    for axis in _axes(reduction_indices):
        sizes[axis] = 1
    result[...] = grad.reshape(sizes)
    return result


@reference("ArgMax")
def argmax(input: Array, dimension: Array, *, output_type: DType) -> Any:
    return input.argmax(int(dimension)).astype(output_type, copy=False)


@reference("ArgMin")
def argmin(input: Array, dimension: Array, *, output_type: DType) -> Any:
    return input.argmin(int(dimension)).astype(output_type, copy=False)


def running_total(ufunc: np.ufunc, x: Array, axis: Array | int, *, exclusive: bool, reverse: bool) -> Array:
    result = np.empty(x.shape, _accumulator(x.dtype))
    source, target = (array.swapaxes(int(axis), -1)[..., :: -1 if reverse else 1] for array in (x, result))
    if exclusive:
        target[..., :1] = ufunc.identity
        source, target = source[..., :-1], target[..., 1:]
    ufunc.accumulate(source, -1, result.dtype, target)
    return result.astype(x.dtype, copy=False)


reference("Cumsum")(partial(running_total, np.add))
reference("Cumprod")(partial(running_total, np.multiply))


def _along_merged_axes(scan: Callable[..., Array], arrays: list[Array], axes: Array, reverse: bool) -> Array:
    """Runs `scan` forward along the last axis of arrays in which `axes` have become that one axis."""
    chosen, step = _axes(axes), -1 if reverse else 1
    last = range(arrays[0].ndim - len(chosen), arrays[0].ndim)
    moved = [np.moveaxis(array, chosen, last) for array in arrays]
    shape = moved[0].shape
    rows = [x.reshape((*shape[: last.start], math.prod(shape[last.start :])))[..., ::step] for x in moved]
    return np.moveaxis(scan(*rows)[..., ::step].reshape(shape), last, chosen)


@reference("ExclusiveCumprod")
def exclusive_cumprod(x: Array, axes: Array, *, reverse: bool) -> Array:
    scan = partial(running_total, np.multiply, axis=-1, exclusive=True, reverse=False)
    return _along_merged_axes(scan, [x], axes, reverse)


def discounted_rows(x: Array, factors: Array) -> Array:
    """Doubles the reach of every partial sum at each step, so a row of n takes log(n) NumPy calls."""
    result = np.zeros(x.shape, np.float64)
    sums, products = result[..., 1:], factors[..., :-1].astype(np.float64)
    sums[...] = x[..., :-1]
    reach = 1
    while reach < sums.shape[-1]:
        sums[..., reach:] += products[..., reach:] * sums[..., :-reach]
        products[..., reach:] *= products[..., :-reach]
        reach *= 2
    return result.astype(x.dtype, copy=False)


@reference("DiscountedCumsum")
def discounted_cumsum(x: Array, factors: Array, axes: Array, *, reverse: bool) -> Array:
    return _along_merged_axes(discounted_rows, [x, factors], axes, reverse)
