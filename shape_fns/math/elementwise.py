"""Elementwise ops broadcast their inputs, and carry the symbolic values of small integer tensors."""

from __future__ import annotations

import functools

from opreg.registry import shape_fn
from opreg.shape_fns.values.operations import elementwise_value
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
    "Div": "divide",
    "RealDiv": "real_divide",
    "Reciprocal": "reciprocal",
    "TruncateDiv": "truncate_divide",
    "Mod": "truncate_mod",
    "TruncateMod": "truncate_mod",
    "Maximum": "maximum",
    "Minimum": "minimum",
    "Less": "less",
    "LessEqual": "less_equal",
    "Greater": "greater",
    "GreaterEqual": "greater_equal",
    "LogicalAnd": "logical_and",
    "LogicalOr": "logical_or",
    "LogicalNot": "logical_not",
    "Pow": "power",
    "Sign": "sign",
    "Relu": "relu",
    "Floor": "floor",
    "Ceil": "ceil",
    "Rint": "round",
    "Round": "round",
}
_WITHOUT_VALUES = (
    *("Sqrt", "Rsqrt", "Exp", "Expm1", "Log", "Log1p", "Sigmoid", "Erf", "Erfc"),
    *("Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh", "Atan2"),
    *("IsNan", "IsInf", "IsFinite", "DivNoNan", "MulNoNan", "SquaredDifference"),
    *("Invert", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"),
    *("Real", "Imag", "Angle", "ComplexAbs", "Conj", "Complex"),
    *("Relu6", "LeakyRelu", "Elu", "Softplus"),
)
_GRADIENTS = (
    *("Tanh", "Sigmoid", "Sqrt", "Rsqrt", "Reciprocal"),
    *("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign"),
)


def _broadcast(c: InferenceContext, rule: str | None) -> TensorSpec:
    specs = c.specs
    shape = c.broadcast(*[spec.shape for spec in specs]) if len(specs) > 1 else specs[0].shape
    return TensorSpec.of(shape, None, None if rule is None else elementwise_value(c, rule, specs, shape))


def elementwise_shape(c: InferenceContext) -> TensorSpec:
    return _broadcast(c, _VALUE_RULES.get(c.op_def.name))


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
    return _broadcast(c, "equal" if c.op_def.name == "Equal" else "not_equal")


@shape_fn("AddN")
def add_n_shape(c: InferenceContext) -> TensorSpec:
    shape = functools.reduce(c.merge, c.input("inputs"))

    def add(a: TensorSpec, b: TensorSpec) -> TensorSpec:
        return TensorSpec.of(shape, a.dtype, elementwise_value(c, "add", [a, b], shape))

    return TensorSpec.of(shape, None, None if c.is_run else functools.reduce(add, c.specs[0]).value)


@shape_fn("ClipByValue")
def clip_by_value_shape(c: InferenceContext) -> Shape:
    shape: Shape = c.input("t")
    stretched = c.broadcast(shape, c.input("clip_value_min"), c.input("clip_value_max"))
    return c.merge(shape, stretched, "the shapes of t and of the result")
