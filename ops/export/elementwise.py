"""Arithmetic, comparisons, bits and casts."""

from __future__ import annotations

import functools
import math

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import constant_of
from opreg.ops.export.calling import converted, form, formula, onnx
from opreg.ops.export.common import (
    aligned_shapes,
    branch,
    expand_dims,
    filled,
    flat,
    is_float,
    loop,
    rank,
    shape,
    where,
    zeros,
)
from opreg.ops.export.tensor_lists import sum_of_lists
from opreg.ops.onnx.common import dtype_of, is_integer, widened
from opreg.schema.dtypes import STRING, VARIANT

_SAME_NAME = "Abs BitwiseAnd BitwiseOr BitwiseXor Ceil Floor Greater IsInf Less Mul Neg Reciprocal Sign Sub"
_RENAMED = {
    "GreaterEqual": "GreaterOrEqual",
    "Invert": "BitwiseNot",
    "IsNan": "IsNaN",
    "LessEqual": "LessOrEqual",
    "LogicalAnd": "And",
    "LogicalNot": "Not",
    "LogicalOr": "Or",
    "RealDiv": "Div",
    "Rint": "Round",
}
_UINT64 = np.dtype(np.uint64)

for _op, _name in {**{name: name for name in _SAME_NAME.split()}, **_RENAMED}.items():
    formula(_op, functools.partial(onnx, _name))

formula("Add AddV2", lambda x, y: onnx("StringConcat" if x.dtype == STRING else "Add", x, y))
formula("Maximum", lambda x, y: onnx("Max", [x, y]))
formula("Minimum", lambda x, y: onnx("Min", [x, y]))
formula("ClipByValue", lambda x, low, high: raw.Maximum(raw.Minimum(x, high), low))
formula("Square", lambda x: x * x)
formula("SquaredDifference", lambda x, y: raw.Square(x - y))
formula("Round", lambda x: x if is_integer(x) else onnx("Round", x))
formula("IsFinite", lambda x: abs(x) < math.inf)
formula("MulNoNan", lambda x, y: where(raw.Equal(y, 0), 0, x * y))
formula("DivNoNan", lambda x, y: where(raw.Equal(y, 0), 0, x / y))
formula("AddN", lambda terms: functools.reduce(sum_of_lists if terms[0].dtype == VARIANT else raw.AddV2, terms))

formula("TanhGrad", lambda y, dy: dy * (1 - y * y))
formula("SigmoidGrad", lambda y, dy: dy * (y * (1 - y)))
formula("SqrtGrad", lambda y, dy: dy * 0.5 / y)
formula("RsqrtGrad", lambda y, dy: dy * -0.5 * (y * y * y))
formula("ReciprocalGrad", lambda y, dy: -dy * (y * y))

# ONNX has no complex arithmetic, so these meet real numbers only.
formula("Conj", lambda x: x)
form("Real")(lambda op: converted(op.inputs[0], op.attr("Tout")))
form("Imag")(lambda op: zeros(op.outputs[0], shape(op.inputs[0])))


@form("Equal NotEqual")
def equal(op: Node) -> Tensor:
    x, y = op.inputs
    if op.attr("incompatible_shape_error"):
        is_equal = onnx("Equal", x, y)
    else:
        a, b = aligned_shapes(shape(x), shape(y))
        fits = raw.All(raw.Equal(a, b) | raw.Equal(a, 1) | raw.Equal(b, 1), 0)
        is_equal = branch(fits, lambda: onnx("Equal", x, y), lambda: filled(np.False_))
    return is_equal if op.type == "Equal" else onnx("Not", is_equal)


@form("BiasAdd")
def bias_add(op: Node) -> Tensor:
    value, bias = op.inputs
    return raw.AddV2(value, bias if op.attr("data_format") == "NHWC" else expand_dims(bias, *range(1, rank(value) - 1)))


@form("BiasAddGrad")
def bias_add_grad(op: Node) -> Tensor:
    (grad,) = op.inputs
    channels = rank(grad) - 1 if op.attr("data_format") == "NHWC" else 1
    return raw.Sum(grad, [axis for axis in range(rank(grad)) if axis != channels])


def _quotient(x: Tensor, y: Tensor) -> Tensor:
    """Of integers, towards zero. Dividing the lowest one by -1 would end the process."""
    divisor = constant_of(y)
    if dtype_of(x).kind == "u" or (divisor is not None and -1 not in np.ravel(divisor)):
        return onnx("Div", x, y)
    negates = raw.Equal(y, -1)
    return where(negates, -x, onnx("Div", x, where(negates, 1, y)))


def _remainder(x: Tensor, y: Tensor) -> Tensor:
    """With the sign of `x`. ONNX Runtime would take that of integers through floats."""
    return (
        x - _quotient(x, y) * y
        if is_integer(x)
        else converted(onnx("Mod", widened(x), widened(y), fmod=1), dtype_of(x))
    )


def _rounds_up(remainder: Tensor, y: Tensor) -> Tensor:
    return raw.NotEqual(remainder, 0) & onnx("Xor", remainder < 0, y < 0)


def _floor_div(x: Tensor, y: Tensor) -> Tensor:
    if not is_integer(x):
        return raw.Floor(x / y)
    return _quotient(x, y) - converted(_rounds_up(_remainder(x, y), y), dtype_of(x))


def _floor_mod(x: Tensor, y: Tensor) -> Tensor:
    remainder = _remainder(x, y)
    return where(_rounds_up(remainder, y), remainder + y, remainder)


def _truncated(x: Tensor) -> Tensor:
    return where(x < 0, raw.Ceil(x), raw.Floor(x))


formula("FloorDiv", _floor_div)
formula("FloorMod", _floor_mod)
formula("Mod TruncateMod", _remainder)
formula("Div", lambda x, y: _quotient(x, y) if is_integer(x) else x / y)
formula("TruncateDiv", lambda x, y: _quotient(x, y) if is_integer(x) else _truncated(x / y))


@form("Pow")
def power(op: Node) -> Tensor:
    """ONNX Runtime raises integers to a power through floats, which rounds. These square and multiply."""
    x, y = op.inputs
    if not is_integer(x):
        return converted(onnx("Pow", widened(x), widened(y)), x.dtype)

    def one_bit(_: Tensor, result: Tensor, base: Tensor, exponent: Tensor) -> list[Tensor]:
        result = where(raw.Equal(raw.BitwiseAnd(exponent, 1), 1), result * base, result)
        return [raw.Any(flat(exponent > 1), 0), result, base * base, onnx("Div", exponent, 2)]

    return loop(None, True, [raw.OnesLike(x + y), x, y], one_bit)[0]


@form("LeftShift RightShift")
def shift(op: Node) -> Tensor:
    """ONNX shifts only unsigned integers."""
    x, y = op.inputs
    places = converted(raw.ClipByValue(y, 0, 8 * x.dtype.itemsize - 1), _UINT64)

    def shifted(bits: Tensor, direction: str) -> Tensor:
        return converted(onnx("BitShift", converted(bits, _UINT64), places, direction=direction), x.dtype)

    if op.type == "LeftShift":
        return shifted(x, "LEFT")
    return shifted(x, "RIGHT") if x.dtype.kind == "u" else where(x < 0, ~shifted(~x, "RIGHT"), shifted(x, "RIGHT"))


@form("Cast")
def cast(op: Node) -> Tensor:
    (x,), dtype = op.inputs, op.attr("DstT")
    y = converted(x, dtype)
    if not (op.attr("Truncate") and is_float(x) and dtype.kind == "f" and dtype.itemsize < x.dtype.itemsize):
        return y
    # The next float towards zero, worked out in the wider dtype.
    limits, rounded = np.finfo(dtype), abs(converted(y, x.dtype))
    lower = raw.Minimum(rounded * (1 - 0.75 * float(limits.eps)), rounded - float(limits.smallest_subnormal))
    lower = raw.Minimum(lower, float(limits.max))
    return where(rounded > abs(x), converted(raw.Sign(x) * lower, dtype), y)
