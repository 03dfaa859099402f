"""Elementwise ops, as formulas in the engine's opcodes."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from opreg.graph import Node, Tensor
from opreg.kernels.native.fusion.rules import RULES, fuses, require_floats
from opreg.kernels.native.fusion.schedule import FLOAT, Schedule, Unfusable, dims_of
from opreg.kernels.native.fusion.stages import Value
from opreg.schema.dtypes import dtype_name

BOOL = np.dtype(np.bool_)
_SMALL_INTEGERS = (np.dtype(np.uint8), np.dtype(np.int8))
_MOST_SUMMED = 8


def _where(condition: Value, a: Value | float, b: Value | float) -> Value:
    return condition("select", a, b)


def _softplus(x: Value) -> Value:
    return x("max", 0) + (-x("abs"))("exp")("log1p")


def _as_unsigned(x: Value) -> Value:
    return _where(x > 0, x("floor"), 0)


def _as_signed(x: Value) -> Value:
    """Truncates. NaN and -0 become 0."""
    return _as_unsigned(x) - _as_unsigned(-x)


def _opcode(code: str) -> Callable[..., Value]:
    return lambda x, *others: x(code, *others)


_SAME_NAME = ("Neg", "Abs", "Sqrt", "Exp", "Expm1", "Log", "Log1p", "Tanh", "Sigmoid", "Erf", "Erfc", "Sin", "Cos")
_FORMULAS: dict[str, Callable[..., Value]] = {
    **{op: _opcode(op.lower()) for op in (*_SAME_NAME, "Floor", "Rint", "Sub", "Mul", "Less")},
    **dict.fromkeys(("Add", "AddV2"), operator.add),
    **dict.fromkeys(("RealDiv", "Div"), operator.truediv),
    "Round": _opcode("rint"),
    "Maximum": _opcode("max"),
    "Minimum": _opcode("min"),
    "LessEqual": _opcode("less_equal"),
    "Greater": operator.gt,
    "GreaterEqual": lambda x, y: y("less_equal", x),
    "Equal": _opcode("equal"),
    "NotEqual": _opcode("not_equal"),
    "IsNan": lambda x: x("not_equal", x),
    "IsInf": lambda x: x("abs")("equal", math.inf),
    "IsFinite": lambda x: x("abs") < math.inf,
    "Ceil": lambda x: -(-x)("floor"),
    "Sign": lambda x: _where(x("equal", x), (x > 0) - (x < 0), x),
    "Square": lambda x: x * x,
    "Rsqrt": lambda x: 1 / x("sqrt"),
    "Reciprocal": lambda x: 1 / x,
    "SquaredDifference": lambda x, y: _FORMULAS["Square"](x - y),
    "MulNoNan": lambda x, y: _where(y, x * y, 0),
    "DivNoNan": lambda x, y: _where(y, x / y, 0),
    "ClipByValue": lambda x, low, high: x("min", high)("max", low),
    "Relu": lambda x: x("max", 0),
    "Relu6": lambda x: x("max", 0)("min", 6),
    "Elu": lambda x: _where(x < 0, x("expm1"), x),
    "Softplus": _softplus,
    "ReluGrad": lambda g, x: _where(x > 0, g, 0),
    "Relu6Grad": lambda g, x: _where((x > 0) * (x < 6), g, 0),
    "SoftplusGrad": lambda g, x: g * x("sigmoid"),
    "TanhGrad": lambda y, dy: dy * (1 - y * y),
    "SigmoidGrad": lambda y, dy: dy * (y * (1 - y)),
    "SqrtGrad": lambda y, dy: dy * 0.5 / y,
    "RsqrtGrad": lambda y, dy: dy * -0.5 * (y * y * y),
    "ReciprocalGrad": lambda y, dy: -dy * (y * y),
}
_LOGIC: dict[str, Callable[..., Value]] = {
    "LogicalNot": lambda x: 1 - x,
    "LogicalAnd": operator.mul,
    "LogicalOr": _opcode("max"),
}
_POWERS: dict[float, Callable[[Value], Value]] = {
    1: lambda x: x,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    -1: lambda x: 1 / x,
    0.5: lambda x: _where(x("equal", -math.inf), math.inf, x("sqrt")("abs")),
    -0.5: lambda x: _where(x("equal", -math.inf), 0, 1 / x("sqrt")("abs")),
}


def compute(schedule: Schedule, node: Node, inputs: list[Tensor], formula: Callable[..., Value]) -> Value:
    values = schedule.values(inputs, dims_of(node.flat_outputs[0]))
    values[0].stage.nodes.append(node)
    return formula(*values)


def _by_formula(schedule: Schedule, node: Node) -> Value:
    require_floats(*node.flat_inputs)
    if not node.attrs.get("incompatible_shape_error", True):
        raise Unfusable("its inputs need not broadcast")
    return compute(schedule, node, list(node.flat_inputs), _FORMULAS[node.type])


RULES.update(dict.fromkeys(_FORMULAS, _by_formula))


@fuses("LogicalNot LogicalAnd LogicalOr")
def logic(schedule: Schedule, node: Node) -> Value:
    if not any(isinstance(schedule.place(tensor), Value) for tensor in node.flat_inputs):
        raise Unfusable("it is bool, and follows no fused op")
    return compute(schedule, node, list(node.flat_inputs), _LOGIC[node.type])


@fuses("SelectV2")
def select(schedule: Schedule, node: Node) -> Value:
    require_floats(*node.flat_outputs)
    return compute(schedule, node, list(node.flat_inputs), _where)


@fuses("AddN")
def add_n(schedule: Schedule, node: Node) -> Value:
    require_floats(*node.flat_inputs)
    if len(node.flat_inputs) > _MOST_SUMMED:
        raise Unfusable(f"it adds more than {_MOST_SUMMED} tensors")
    return compute(schedule, node, list(node.flat_inputs), lambda *terms: functools.reduce(operator.add, terms))


@fuses("BiasAdd")
def bias_add(schedule: Schedule, node: Node) -> Value:
    require_floats(*node.flat_inputs)
    if node.attr("data_format") != "NHWC":
        raise Unfusable("its channels come first")
    return compute(schedule, node, list(node.flat_inputs), operator.add)


@fuses("LeakyRelu LeakyReluGrad")
def leaky_relu(schedule: Schedule, node: Node) -> Value:
    require_floats(*node.flat_inputs)

    def formula(*inputs: Value) -> Value:
        return _where(inputs[-1] > 0, inputs[0], inputs[0] * node.attr("alpha"))

    return compute(schedule, node, list(node.flat_inputs), formula)


@fuses("Pow")
def power(schedule: Schedule, node: Node) -> Value:
    require_floats(*node.flat_inputs)
    x, exponent = node.inputs
    if (formula := _POWERS.get(_scalar(exponent))) is None:
        raise Unfusable(f"its exponent is not one of {', '.join(map(str, _POWERS))}")
    return compute(schedule, node, [x], formula)


def _scalar(tensor: Tensor) -> Any:
    value = tensor.spec.value
    return value.item() if value is not None and tensor.spec.is_constant and value.size == 1 else None


@fuses("Cast")
def cast(schedule: Schedule, node: Node) -> Value:
    (x,), target = node.inputs, node.flat_outputs[0].dtype
    if target == FLOAT and x.dtype in (FLOAT, BOOL, *_SMALL_INTEGERS, np.int16, np.int32, np.int64):
        return compute(schedule, node, [x], lambda value: value)
    if x.dtype == FLOAT and target == BOOL:
        return compute(schedule, node, [x], lambda value: value("not_equal", 0))
    if x.dtype == FLOAT and target in _SMALL_INTEGERS and _is_clipped_to(x, np.iinfo(target)):
        return compute(schedule, node, [x], _as_unsigned if target == np.uint8 else _as_signed)
    raise Unfusable(f"it casts {dtype_name(x.dtype)} to {dtype_name(target)}")


def _is_clipped_to(x: Tensor, limits: np.iinfo[Any]) -> bool:
    if x.op.type == "ClipByValue":
        bounds = list(map(_scalar, x.op.inputs[1:]))
    elif x.op.type in ("Minimum", "Maximum") and {x.op.type, x.op.inputs[0].op.type} == {"Minimum", "Maximum"}:
        bounds = [_scalar(node.inputs[1]) for node in (x.op, x.op.inputs[0].op)]
    else:
        return False
    return all(bound is not None and limits.min <= bound <= limits.max for bound in bounds)
