"""The derivatives of the elementwise ops, as tables."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NoReturn

from opreg import builtin_ops as raw
from opreg.errors import DTypeError
from opreg.graph import Node, Tensor
from opreg.ops.math.broadcasting import unbroadcast
from opreg.ops.types import Gradient, Gradients
from opreg.registry import gradient, not_differentiable

__all__: list[str] = []


def register_derivatives(rules: dict[str, Callable[..., Any]]) -> None:
    """A rule goes from the gradient, the inputs and the output to each input's gradient, before broadcasting is undone.

    It takes the op's other attrs by keyword.
    """

    def maker(op: Node, grad: Tensor) -> Gradients:
        attrs = {name: value for name, value in op.attrs.items() if name != "T"}
        grads = rules[op.type](grad, *op.inputs, *op.outputs, **attrs)
        return grads if len(op.inputs) == 1 else list(map(unbroadcast, grads, op.inputs))

    for op in rules:
        gradient(op)(maker)


def _route(first_wins: Tensor, g: Tensor) -> tuple[Tensor, Tensor]:
    """Selects rather than multiplies, so that an infinite gradient does not turn the loser's 0 into NaN."""
    return raw.SelectV2(first_wins, g, 0), raw.SelectV2(first_wins, 0, g)


def _pow(g: Tensor, x: Tensor, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    # x**0 is flat at 0 too, where the formula gives 0 * inf. For x <= 0 there is no real logarithm.
    exponent = raw.SelectV2(raw.Equal(x, 0) & raw.Equal(y, 0), y, y - 1)
    is_positive = x > 0
    return g * y * x**exponent, g * raw.SelectV2(is_positive, z, 0) * raw.Log(raw.SelectV2(is_positive, x, 1))


def _clip(g: Tensor, t: Tensor, low: Tensor, high: Tensor, _: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    d_low, rest = _route(raw.Minimum(t, high) < low, g)
    d_high, d_t = _route((t > high) | (low >= high), rest)
    return d_t, d_low, d_high


def _opposites(d_x: Tensor) -> tuple[Tensor, Tensor]:
    return d_x, -d_x


def _quotient(g: Tensor, x: Tensor, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    return g / y, -g * (z / y)


def _atan2(g: Tensor, y: Tensor, x: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
    scale = g / (x * x + y * y)
    return x * scale, -y * scale


def _truncate_mod(g: Tensor, x: Tensor, y: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
    return g, -g * raw.TruncateDiv(x, y)


_ERF_SLOPE = 2 / math.sqrt(math.pi)

register_derivatives(
    {
        "Neg": lambda g, x, y: -g,
        "Abs": lambda g, x, y: g * raw.Sign(x),
        "Square": lambda g, x, y: g * (2 * x),
        "Sqrt": lambda g, x, y: raw.SqrtGrad(y, g),
        "Rsqrt": lambda g, x, y: raw.RsqrtGrad(y, g),
        "Reciprocal": lambda g, x, y: raw.ReciprocalGrad(y, g),
        "Tanh": lambda g, x, y: raw.TanhGrad(y, g),
        "Sigmoid": lambda g, x, y: raw.SigmoidGrad(y, g),
        "Exp": lambda g, x, y: g * y,
        "Expm1": lambda g, x, y: g * raw.Exp(x),
        "Log": lambda g, x, y: g / x,
        "Log1p": lambda g, x, y: g / (1 + x),
        "Sin": lambda g, x, y: g * raw.Cos(x),
        "Cos": lambda g, x, y: -g * raw.Sin(x),
        "Tan": lambda g, x, y: g * (1 + y * y),
        "Asin": lambda g, x, y: g * raw.Rsqrt((1 - x) * (1 + x)),
        "Acos": lambda g, x, y: -g * raw.Rsqrt((1 - x) * (1 + x)),
        "Atan": lambda g, x, y: g / (1 + x * x),
        "Sinh": lambda g, x, y: g * raw.Cosh(x),
        "Cosh": lambda g, x, y: g * raw.Sinh(x),
        "Asinh": lambda g, x, y: g / raw.Cosh(y),
        "Acosh": lambda g, x, y: g / raw.Sinh(y),
        "Atanh": lambda g, x, y: g / ((1 - x) * (1 + x)),
        "Erf": lambda g, x, y: g * _ERF_SLOPE * raw.Exp(-x * x),
        "Erfc": lambda g, x, y: g * -_ERF_SLOPE * raw.Exp(-x * x),
        "Sign": lambda g, x, y: raw.ZerosLike(x),
        "Add": lambda g, x, y, z: (g, g),
        "AddV2": lambda g, x, y, z: (g, g),
        "Sub": lambda g, x, y, z: _opposites(g),
        "Mul": lambda g, x, y, z: (g * y, g * x),
        "MulNoNan": lambda g, x, y, z: (raw.MulNoNan(g, y), raw.MulNoNan(x, g)),
        "RealDiv": _quotient,
        "Div": _quotient,
        "DivNoNan": lambda g, x, y, z: (raw.DivNoNan(g, y), -g * raw.DivNoNan(z, y)),
        "FloorMod": lambda g, x, y, z: (g, -g * (x // y)),
        "TruncateMod": _truncate_mod,
        "Mod": _truncate_mod,
        "Pow": _pow,
        "SquaredDifference": lambda g, x, y, z: _opposites(2 * g * (x - y)),
        "Atan2": _atan2,
        "Maximum": lambda g, x, y, z: _route(x >= y, g),
        "Minimum": lambda g, x, y, z: _route(x <= y, g),
        "ClipByValue": _clip,
        "TanhGrad": lambda g, y, dy, z: (-2 * g * dy * y, raw.TanhGrad(y, g)),
        "SigmoidGrad": lambda g, y, dy, z: (g * dy * (1 - 2 * y), raw.SigmoidGrad(y, g)),
        "SqrtGrad": lambda g, y, dy, z: (-g * (z / y), raw.SqrtGrad(y, g)),
        "RsqrtGrad": lambda g, y, dy, z: (-1.5 * g * dy * y * y, raw.RsqrtGrad(y, g)),
        "ReciprocalGrad": lambda g, y, dy, z: (-2 * g * dy * y, raw.ReciprocalGrad(y, g)),
    }
)
not_differentiable(
    *("Floor", "Ceil", "Rint", "Round", "FloorDiv", "TruncateDiv", "IsNan", "IsInf", "IsFinite"),
    *("Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual", "LogicalAnd", "LogicalOr", "LogicalNot"),
    *("Invert", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"),
)


@gradient("AddN", takes_slices=True)
def add_n_grad(op: Node, grad: Gradient) -> Gradients:
    return [grad] * op.attr("N")


def refuse_complex(op: Node, grad: Tensor) -> NoReturn:
    """`not_differentiable` would pass for a gradient of zero."""
    raise DTypeError("gradients of complex tensors are not supported")


for _op in ("Complex", "Real", "Imag", "Angle", "ComplexAbs", "Conj"):
    gradient(_op)(refuse_complex)
