"""Reductions and running totals. ONNX does not say what a maximum does with NaN, so the forms look for it."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import as_int64, constant_of
from opreg.ops.export.calling import converted, form, onnx
from opreg.ops.export.common import (
    aligned_shapes,
    as_rows,
    concat,
    constant_axis,
    count,
    cut,
    filled,
    flat,
    is_float,
    product,
    rank,
    reshaped,
    running,
    scatter,
    shape,
    size,
    take,
    true_positions,
    vector,
    where,
)
from opreg.ops.onnx.common import FLOAT64, INT64, dtype_of, is_integer, widened
from opreg.shapes import is_provably_equal, prove
from opreg.transforms import known_value

_INT32 = np.dtype(np.int32)
_HALF = 2**32


def _axes(x: Tensor, axes: Tensor) -> Tensor:
    """As a vector, counted from the front: ONNX Runtime overlooks a negative axis of an empty tensor."""
    axes = flat(as_int64(axes))
    known = constant_of(axes)
    if known is not None and min(known, default=0) >= 0:
        return axes
    return where(axes < 0, axes + as_int64(raw.Rank(x)), axes)


def _reduce(name: str, op: Node, x: Tensor) -> Tensor:
    axes = _axes(x, op.inputs[1])
    if constant_of(axes) == []:
        return x
    may_be_none = prove(axes.shape[0] > 0) is not True
    return onnx(name, x, axes, keepdims=int(op.attr("keep_dims")), noop_with_empty_axes=int(may_be_none))


def _terms(op: Node) -> Tensor:
    """How many elements each result is made of."""
    x, axes = op.inputs
    return product(take(shape(x), _axes(x, axes)))


def _any(op: Node, x: Tensor) -> Tensor:
    return _reduce("ReduceMax", op, converted(x, _INT32)) > 0


def _sum(op: Node, x: Tensor) -> Tensor:
    """ONNX Runtime adds integers as float64, and saturates. In two halves they stay exact, and wrap."""
    if not is_integer(x):
        return _reduce("ReduceSum", op, x)
    wide, dtype = as_int64(x), dtype_of(x)
    if dtype.itemsize < INT64.itemsize:
        return converted(_reduce("ReduceSum", op, wide), dtype)
    high = onnx("Div", wide, _HALF)
    return converted(_reduce("ReduceSum", op, high) * _HALF + _reduce("ReduceSum", op, wide - high * _HALF), dtype)


@form("Prod")
def prod(op: Node) -> Tensor:
    (x, _) = op.inputs
    return converted(_reduce("ReduceProd", op, as_int64(x) if is_integer(x) else x), x.dtype)


form("Sum")(lambda op: _sum(op, op.inputs[0]))
form("Any")(lambda op: _any(op, op.inputs[0]))
form("All")(lambda op: ~_any(op, ~op.inputs[0]))


@form("Max Min")
def extremum(op: Node) -> Tensor:
    x = op.inputs[0]
    result = _reduce(f"Reduce{op.type}", op, x)
    if is_float(x):
        return where(_any(op, raw.IsNan(x)), math.nan, result)
    limits = np.iinfo(x.dtype)
    return where(_terms(op) > 0, result, np.array(limits.min if op.type == "Max" else limits.max, x.dtype))


@form("Mean")
def mean(op: Node) -> Tensor:
    x, terms = op.inputs[0], _terms(op)
    if not is_integer(x):
        if constant_of(terms):
            return _reduce("ReduceMean", op, x)
        total = _reduce("ReduceSum", op, widened(x))
        return converted(total / converted(terms, dtype_of(total)), x.dtype)
    # Quotients and remainders are summed apart, since the total itself may overflow.
    wide = converted(x, np.dtype(f"{x.dtype.kind}8"))
    terms = converted(raw.Maximum(terms, 1), dtype_of(wide))
    whole, rest = (_sum(op, part) for part in (wide // terms, wide % terms))
    floor = whole + rest // terms
    return converted(floor + converted((floor < 0) & (rest % terms > 0), dtype_of(wide)), x.dtype)


@form("ArgMax ArgMin")
def arg_extremum(op: Node) -> Tensor:
    x, dimension = op.inputs
    axis = constant_axis(dimension, x.ndim) if x.ndim else int(known_value(dimension))
    positions = onnx(op.type, x, axis=axis, keepdims=0)
    if is_float(x):
        is_nan = raw.IsNan(x)
        positions = where(raw.Any(is_nan, axis), onnx("ArgMax", is_nan, axis=axis, keepdims=0), positions)
    return converted(positions, op.attr("output_type"))


@form("SumGrad")
def sum_grad(op: Node) -> Tensor:
    grad, sizes, axes = op.inputs
    sizes, axes = as_int64(sizes), flat(as_int64(axes))
    if op.attr("keep_dims") or constant_of(axes) == []:
        return onnx("Expand", grad, sizes)
    if axes.spec.is_constant:
        return onnx("Expand", onnx("Unsqueeze", grad, axes), sizes)
    return onnx("Expand", reshaped(grad, scatter(sizes, axes, filled(1, shape(axes)), "none")), sizes)


@form("SumToShape")
def sum_to_shape(op: Node) -> Tensor:
    x, target = op.inputs[0], op.outputs[0].shape
    sizes = as_int64(op.inputs[1])
    if x.ndim is not None and target.dims is not None:
        added = x.ndim - len(target)
        changed = [i for i, dim in enumerate(target) if not is_provably_equal(dim, x.shape[added + i])]
        if all(is_provably_equal(target[i], 1) for i in changed):
            return raw.Sum(raw.Sum(x, vector(range(added))), vector(changed), keep_dims=True)
    axes = true_positions(raw.NotEqual(*aligned_shapes(sizes, shape(x))))
    return reshaped(raw.Sum(x, axes, keep_dims=True), sizes)


@form("BroadcastArgs")
def broadcast_args(op: Node) -> Tensor:
    a, b = aligned_shapes(*op.inputs)
    return converted(where(raw.Equal(a, 1), b, a), op.attr("T"))


@form("BroadcastGradientArgs")
def broadcast_gradient_args(op: Node) -> list[Tensor]:
    a, b = aligned_shapes(*op.inputs)
    differ = raw.Any(raw.NotEqual(a, b), 0) | raw.NotEqual(*map(count, op.inputs))
    return [converted(true_positions(raw.Equal(sizes, 1) & differ), op.attr("T")) for sizes in (a, b)]


@form("Cumsum")
def cumsum(op: Node) -> Tensor:
    x, axis = op.inputs
    return onnx("CumSum", x, axis, exclusive=int(op.attr("exclusive")), reverse=int(op.attr("reverse")))


def _along_axes(op: Node, scan: Callable[..., Tensor]) -> Tensor:
    """Runs `scan` forward along the first axis of the op's inputs, in which the op's axes have become that axis."""
    *tensors, axes = op.inputs
    chosen = [int(axis) % rank(tensors[0]) for axis in known_value(axes).flat]
    order = chosen + [axis for axis in range(rank(tensors[0])) if axis not in chosen]
    moved = [raw.Transpose(x, vector(order)) for x in tensors]
    backwards = vector([0] if op.attr("reverse") else [])
    totals = scan(*(raw.ReverseV2(as_rows(widened(x), len(chosen)), backwards) for x in moved))
    result = reshaped(raw.ReverseV2(totals, backwards), shape(moved[0]))
    return converted(raw.Transpose(result, vector(np.argsort(order).tolist())), tensors[0].dtype)


def _delayed(x: Tensor, first: float) -> Tensor:
    return cut(concat(filled(np.array(first, x.dtype), 1, shape(x, 1)), x), 0, -1)


def _log_add(a: Tensor, b: Tensor) -> Tensor:
    return where(raw.Equal(a, b), a + math.log(2), raw.Maximum(a, b) + raw.Log1p(raw.Exp(-abs(a - b))))


@form("Cumprod ExclusiveCumprod CumulativeLogsumexp")
def running_total(op: Node) -> Tensor:
    combine, identity = (_log_add, -math.inf) if op.type == "CumulativeLogsumexp" else (raw.Mul, 1)

    def scan(x: Tensor) -> Tensor:
        x = _delayed(x, identity) if op.attrs.get("exclusive", True) else x
        return running(lambda earlier, later: [combine(earlier[0], later[0])], [x], size(x))[0]

    return _along_axes(op, scan)


def discount(earlier: list[Tensor], later: list[Tensor]) -> list[Tensor]:
    """Joins two stretches, each a sum and the product of its factors."""
    return [later[0] + later[1] * earlier[0], later[1] * earlier[1]]


@form("DiscountedCumsum")
def discounted_cumsum(op: Node) -> Tensor:
    def scan(x: Tensor, factors: Tensor) -> Tensor:
        return _delayed(running(discount, [converted(x, FLOAT64), converted(factors, FLOAT64)], size(x))[0], 0)

    return _along_axes(op, scan)
