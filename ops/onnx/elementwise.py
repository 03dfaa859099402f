"""Arithmetic, comparisons, logic and functions of one number."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.isolation import quietly
from opreg.ops.onnx.common import (
    INT64,
    as_float,
    cast,
    choice,
    computes,
    decomposes,
    dtype_of,
    is_integer,
    is_never_negative,
    scalar,
)

# The ops that are one primitive, with its name.
_SAME_NAME = """
    Abs Acos Acosh Asin Asinh Atan Atanh BitwiseAnd BitwiseOr BitwiseXor Ceil Cos Cosh Equal Exp Expm1 Floor Greater
    Less Log Log1p Mul Neg Reciprocal Relu Sigmoid Sin Sinh Softplus Softsign Sqrt Sub Tan Tanh
"""
_PRIMITIVES = {name: name for name in _SAME_NAME.split()} | {
    "Add": "AddV2",
    "And": "LogicalAnd",
    "BitwiseNot": "Invert",
    "GreaterOrEqual": "GreaterEqual",
    "IsNaN": "IsNan",
    "LessOrEqual": "LessEqual",
    "Not": "LogicalNot",
    "Or": "LogicalOr",
    "Round": "Rint",
    "StringConcat": "Add",
    "Xor": "NotEqual",
}


@computes(" ".join(_PRIMITIVES), keeps_half=True)
def one_primitive(op: Node) -> Tensor:
    result: Tensor = getattr(raw, _PRIMITIVES[op.type.removeprefix("onnx::")])(*op.inputs)
    return result


@decomposes("Where")
def where(op: Node) -> Tensor:
    return raw.SelectV2(*op.inputs)


@computes("Div", keeps_half=True)
def div(op: Node) -> Tensor:
    a, b = op.inputs
    return raw.TruncateDiv(a, b) if is_integer(a) else raw.RealDiv(a, b)


@computes("Mod", keeps_half=True)
def mod(op: Node) -> Tensor:
    return raw.TruncateMod(*op.inputs) if op.attr("fmod") else raw.FloorMod(*op.inputs)


@computes("Pow")
def pow_(op: Node) -> Tensor:
    x, y = op.inputs
    if not (is_integer(x) and is_integer(y)):
        x = as_float(x)
        return raw.Pow(x, cast(y, dtype_of(x)))
    x, y = cast(x, INT64), cast(y, INT64)
    if is_never_negative(y):
        return raw.Pow(x, y)
    # A negative power rounds to 0, unless it is of 1 or -1.
    power = raw.Pow(x, raw.SelectV2(y < 0, y % 2, y))
    return raw.SelectV2((y < 0) & raw.NotEqual(abs(x), 1), 0, power)


@computes("Erf", keeps_half=True)
def erf(op: Node) -> Tensor:
    return raw.Erf(as_float(op.inputs[0]))


@computes("Sign", keeps_half=True)
def sign(op: Node) -> Tensor:
    (x,) = op.inputs
    return raw.Minimum(x, 1) if dtype_of(x).kind == "u" else raw.Sign(x)


@computes("IsInf", keeps_half=True)
def is_inf(op: Node) -> Tensor:
    (x,), positive, negative = op.inputs, op.attr("detect_positive"), op.attr("detect_negative")
    if positive and negative:
        return raw.IsInf(x)
    return raw.Equal(x, math.inf if positive else -math.inf if negative else math.nan)


def _folded(combine: Callable[[Tensor, Tensor], Tensor], operands: list[Tensor]) -> Tensor:
    return functools.reduce(combine, operands)


@computes("Max", keeps_half=True)
def maximum(op: Node) -> Tensor:
    return _folded(raw.Maximum, op.inputs[0])


@computes("Min", keeps_half=True)
def minimum(op: Node) -> Tensor:
    return _folded(raw.Minimum, op.inputs[0])


@computes("Sum")
def sum_(op: Node) -> Tensor:
    return _folded(raw.AddV2, op.inputs[0])


@computes("Mean")
def mean(op: Node) -> Tensor:
    return raw.RealDiv(sum_(op), len(op.inputs[0]))


@computes("Clip", keeps_half=True)
def clip_by_attrs(op: Node) -> Tensor:
    (x,) = op.inputs
    low, high = quietly(np.array)([op.attr("min"), op.attr("max")], x.dtype)  # The defaults overflow float16.
    return raw.Minimum(raw.Maximum(x, low), high)


@computes("Clip", since=11, keeps_half=True)
def clip(op: Node) -> Tensor:
    x, low, high = op.inputs
    result: Tensor = x if low is None else raw.Maximum(x, scalar(low))
    return result if high is None else raw.Minimum(result, scalar(high))


@decomposes("BitShift")
def bit_shift(op: Node) -> Tensor:
    """A count that is negative, or as large as the width, shifts every bit out."""
    x, count = op.inputs
    width = 8 * dtype_of(x).itemsize
    fits = (count >= 0) & (count < width)
    if choice(op, "direction", "LEFT", "RIGHT") == "LEFT":
        return raw.SelectV2(fits, raw.LeftShift(x, count), 0)
    sign_fill = raw.RightShift(x, width - 1) if dtype_of(x).kind == "i" else 0
    return raw.SelectV2(fits, raw.RightShift(x, count), sign_fill)
