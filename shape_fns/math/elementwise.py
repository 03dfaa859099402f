"""Elementwise ops broadcast their inputs, and carry the symbolic values of small integer tensors."""

from __future__ import annotations

import functools

from opreg.registry import shape_fn
from opreg.shape_fns.rules.math import elementwise
from opreg.shapes import InferenceContext, Shape, TensorSpec, all_of, any_of, equal

_VALUE_RULES = {
    "Add": "add",
    "AddV2": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Neg": "negative",
    "Square": "square",
    "Abs": "abs",
    "FloorDiv": "floor_divide",
    "FloorMod": "floor_mod",
    "Div": "truncate_divide",
    "TruncateDiv": "truncate_divide",
    "Mod": "truncate_mod",
    "TruncateMod": "truncate_mod",
    "Maximum": "maximum",
    "Minimum": "minimum",
    "Less": "less",
    "LessEqual": "less_equal",
    "Greater": "greater",
    "GreaterEqual": "greater_equal",
}
_WITHOUT_VALUES = (
    *("Sign", "Sqrt", "Rsqrt", "Reciprocal", "Exp", "Expm1", "Log", "Log1p", "Sigmoid", "Erf", "Erfc"),
    *("Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh", "Atan2"),
    *("Floor", "Ceil", "Rint", "Round", "IsNan", "IsInf", "IsFinite", "LogicalNot", "LogicalAnd", "LogicalOr"),
    *("RealDiv", "DivNoNan", "MulNoNan", "Xlogy", "Xdivy", "Pow", "SquaredDifference"),
    *("Invert", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"),
    *("Real", "Imag", "Angle", "ComplexAbs", "Conj", "Complex"),
    *("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign"),
)
_GRADIENTS = (
    *("Tanh", "Sigmoid", "Sqrt", "Rsqrt", "Reciprocal"),
    *("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign"),
)


def elementwise_shape(c: InferenceContext) -> TensorSpec:
    return elementwise(c, _VALUE_RULES.get(c.op_def.name))


def backprop_shape(c: InferenceContext) -> Shape:
    shape: Shape = c.merge(c.input(0), c.input(1))
    return shape


for _op in (*_VALUE_RULES, *_WITHOUT_VALUES):
    shape_fn(_op)(elementwise_shape)
for _op in _GRADIENTS:
    shape_fn(f"{_op}Grad")(backprop_shape)


@shape_fn("Equal")
@shape_fn("NotEqual")
def equal_shape(c: InferenceContext) -> TensorSpec | Shape:
    if not c.attr("incompatible_shape_error"):
        x, y = c.input("x"), c.input("y")
        pairs = zip((x.dims or ())[::-1], (y.dims or ())[::-1], strict=False)
        fits = all_of(*(any_of(equal(a, b), equal(a, 1), equal(b, 1)) for a, b in pairs))
        if fits is not True:
            return Shape(() if fits is False else None)
    return elementwise(c, "equal" if c.op_def.name == "Equal" else "not_equal")


@shape_fn("AddN")
def add_n_shape(c: InferenceContext) -> TensorSpec:
    shape = functools.reduce(c.merge, c.input("inputs"))
    has_values = any(value is not None for value in c.hint("inputs"))
    return TensorSpec(shape, value=elementwise(c, "add").value if has_values else None)


@shape_fn("ClipByValue")
def clip_by_value_shape(c: InferenceContext) -> Shape:
    shape: Shape = c.input("t")
    stretched = c.broadcast(shape, c.input("clip_value_min"), c.input("clip_value_max"))
    return c.merge(shape, stretched, "the shapes of t and of the result")
