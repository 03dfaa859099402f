"""Transcendental functions and activations. ONNX lacks some, and ONNX Runtime has others for float32 alone."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.export.calling import converted, form, formula, onnx
from opreg.ops.export.common import expand_dims, shape, where
from opreg.ops.onnx.common import FLOAT32, FLOAT64, INT64, dtype_of, widened

_HUGE = 1e150  # Its square is still finite.
_SERIES_BELOW, _SERIES_TERMS = 0.5, 13
_STEP, _STEPS = 0.5, 13  # Of the trapezoid rule for erfc, whose error is exp(-(pi / step) ** 2).
_ERFC_IS_ZERO_FROM = 28.0


def _in_wide_floats(ops: str, function: Callable[..., Tensor]) -> None:
    formula(ops, lambda *inputs: converted(function(*map(widened, inputs)), dtype_of(inputs[0])))


def _same_name(op: str, in_float64: Callable[[Tensor], Tensor] | None = None) -> None:
    def function(x: Tensor) -> Tensor:
        return in_float64(x) if in_float64 and x.dtype == FLOAT64 else onnx(op, x)

    _in_wide_floats(op, function)


def _log1p(x: Tensor) -> Tensor:
    """The quotient undoes the rounding of `1 + x`."""
    rounded = 1 + x
    return where(raw.Equal(rounded, 1) | raw.Equal(x, math.inf), x, raw.Log(rounded) * (x / (rounded - 1)))


def _expm1(x: Tensor) -> Tensor:
    power = raw.Exp(x)
    return where(raw.Equal(power, 1), x, where(abs(x) < 1, (power - 1) * (x / raw.Log(power)), power - 1))


def _atan(x: Tensor) -> Tensor:
    """Corrects the float32 result by the tangent of a difference."""
    is_steep = abs(x) > 1
    slope = where(is_steep, 1 / x, x)
    guess = converted(onnx("Atan", converted(slope, FLOAT32)), FLOAT64)
    tangent = raw.Tan(guess)
    angle = guess + (slope - tangent) / (1 + slope * tangent)
    return where(is_steep, raw.Sign(x) * (math.pi / 2) - angle, angle)


def _has_sign_bit(x: Tensor) -> Tensor:
    return (x < 0) | (1 / x < 0)


def _atan2(y: Tensor, x: Tensor) -> Tensor:
    # Two zeros or two infinities have no quotient.
    slope = where(raw.Equal(abs(x), abs(y)), abs(raw.Sign(y)), abs(y / x))
    angle = where(_has_sign_bit(x), math.pi - raw.Atan(slope), raw.Atan(slope))
    return where(_has_sign_bit(y), -angle, angle)


def _other_side(x: Tensor) -> Tensor:
    return raw.Sqrt((1 - x) * (1 + x))


def _asinh(x: Tensor) -> Tensor:
    a = abs(x)
    return raw.Sign(x) * where(a > _HUGE, raw.Log(a) + math.log(2), _log1p(a + a * a / (1 + raw.Sqrt(1 + a * a))))


def _acosh(x: Tensor) -> Tensor:
    return where(x > _HUGE, raw.Log(x) + math.log(2), _log1p(x - 1 + raw.Sqrt(x - 1) * raw.Sqrt(x + 1)))


def _erf_near_zero(x: Tensor) -> Tensor:
    terms = [2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(_SERIES_TERMS)]
    powers = raw.Pow(expand_dims(x * x, -1), np.arange(_SERIES_TERMS, dtype=FLOAT64))
    return x * raw.Sum(powers * np.array(terms), -1)


def _erfc_of_magnitude(x: Tensor) -> Tensor:
    """The trapezoid rule on an integral over a bell curve, with the term that its two poles add."""
    a, nodes = raw.Minimum(abs(x), _ERFC_IS_ZERO_FROM), (_STEP * np.arange(_STEPS)) ** 2
    weights = np.exp(-nodes) * np.where(nodes, 2, 1) * _STEP / math.pi
    total = raw.Sum(raw.RealDiv(weights, expand_dims(a * a, -1) + nodes), -1)
    poles = where(a < math.pi / _STEP, 2 / (1 - raw.Exp(a * (2 * math.pi / _STEP))), 0)
    return a * raw.Exp(-a * a) * total + poles


def _erf(x: Tensor) -> Tensor:
    return where(abs(x) < _SERIES_BELOW, _erf_near_zero(x), raw.Sign(x) * (1 - _erfc_of_magnitude(x)))


def _erfc(narrow: Tensor) -> Tensor:
    """`1 - erf(x)` would lose the tail."""
    x = converted(narrow, FLOAT64)
    tail = _erfc_of_magnitude(x)
    result = where(abs(x) < _SERIES_BELOW, 1 - _erf_near_zero(x), where(x < 0, 2 - tail, tail))
    return converted(result, dtype_of(narrow))


for _op in ("Cos", "Exp", "Log", "Sigmoid", "Sin", "Sqrt", "Tanh", "Softmax", "LogSoftmax"):
    _same_name(_op)
_same_name("Tan", lambda x: raw.Sin(x) / raw.Cos(x))
_same_name("Atan", _atan)
_same_name("Asin", lambda x: _atan2(x, _other_side(x)))
_same_name("Acos", lambda x: _atan2(_other_side(x), x))
_same_name("Sinh", lambda x: (_expm1(x) - _expm1(-x)) / 2)
_same_name("Cosh", lambda x: (raw.Exp(x) + raw.Exp(-x)) / 2)
_same_name("Asinh", _asinh)
_same_name("Acosh", _acosh)
_same_name("Atanh", lambda x: (_log1p(x) - _log1p(-x)) / 2)
_same_name("Erf", _erf)
_same_name("Elu", lambda x: where(x < 0, _expm1(x), x))
_same_name("Softplus", lambda x: raw.Relu(x) + _log1p(raw.Exp(-abs(x))))
_in_wide_floats("Log1p", _log1p)
_in_wide_floats("Expm1", _expm1)
_in_wide_floats("Atan2", _atan2)
_in_wide_floats("Rsqrt", lambda x: raw.Reciprocal(raw.Sqrt(x)))
formula("Erfc", _erfc)

formula("Relu", lambda x: onnx("Relu", x) if x.dtype.kind == "f" else raw.Maximum(x, 0))
formula("Relu6", lambda x: raw.Minimum(raw.Relu(x), 6))
formula("ReluGrad", lambda grad, x: where(x > 0, grad, 0))
formula("Relu6Grad", lambda grad, x: where((x > 0) & (x < 6), grad, 0))
formula("SoftplusGrad", lambda grad, x: grad * raw.Sigmoid(x))


@form("Angle")
def angle(op: Node) -> Tensor:
    x = converted(op.inputs[0], op.attr("Tout"))
    return raw.Atan2(raw.ZerosLike(x), x)


@form("LeakyRelu")
def leaky_relu(op: Node) -> Tensor:
    (x,), alpha = op.inputs, op.attr("alpha")
    return onnx("LeakyRelu", x, alpha=alpha) if x.dtype == FLOAT32 else where(x > 0, x, x * alpha)


@form("LeakyReluGrad")
def leaky_relu_grad(op: Node) -> Tensor:
    grad, x = op.inputs
    return where(x > 0, grad, grad * op.attr("alpha"))


@form("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(op: Node) -> tuple[Tensor, Tensor]:
    features, labels = op.inputs
    logs, labels = raw.LogSoftmax(widened(features)), converted(labels, INT64)
    chosen = onnx("GatherElements", logs, expand_dims(labels, -1), axis=-1)
    one, zero = np.ones((), logs.dtype), np.zeros((), logs.dtype)
    targets = raw.OneHot(labels, converted(shape(logs)[-1], np.dtype(np.int32)), one, zero)
    return converted(-onnx("Squeeze", chosen, [-1]), features.dtype), converted(raw.Exp(logs) - targets, features.dtype)
