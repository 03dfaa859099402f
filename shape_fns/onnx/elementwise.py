"""Ops that work element by element, and the values that they give small tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opreg.errors import DTypeError
from opreg.isolation import quietly
from opreg.schema.arrays import Array
from opreg.shape_fns.onnx.common import BOOL, dtype_attr, expect_single, listed, operands, rule, typed
from opreg.shape_fns.values.contents import Span, content_of, elementwise_span, span_in
from opreg.shape_fns.values.operations import cast_value, elementwise_value, where_value
from opreg.shape_fns.values.tensors import followed_value, is_plain
from opreg.shapes import InferenceContext, Shape, TensorSpec
from opreg.shapes.spec import is_small

# For each op, the rule for symbolic elements and the function for constants.
_ARITHMETIC: dict[str, tuple[str, Callable[..., Array]]] = {
    "Abs": ("abs", np.abs),
    "Add": ("add", np.add),
    "And": ("logical_and", np.logical_and),
    "Ceil": ("ceil", np.ceil),
    "Div": ("divide", lambda x, y: x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y),
    "Equal": ("equal", np.equal),
    "Floor": ("floor", np.floor),
    "Greater": ("greater", np.greater),
    "GreaterOrEqual": ("greater_equal", np.greater_equal),
    "Less": ("less", np.less),
    "LessOrEqual": ("less_equal", np.less_equal),
    "Max": ("maximum", np.maximum),
    "Min": ("minimum", np.minimum),
    "Mod": ("floor_mod", np.mod),
    "Mul": ("multiply", np.multiply),
    "Neg": ("negative", np.negative),
    "Not": ("logical_not", np.logical_not),
    "Or": ("logical_or", np.logical_or),
    "Pow": ("power", np.power),
    "Reciprocal": ("reciprocal", np.reciprocal),
    "Relu": ("relu", lambda x: np.maximum(x, 0)),
    "Round": ("round", np.round),
    "Sign": ("sign", np.sign),
    "Sqrt": ("sqrt", np.sqrt),
    "Sub": ("subtract", np.subtract),
    "Xor": ("not_equal", np.logical_xor),
}
_PREDICATES = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}


def _divides_by_zero(divisor: TensorSpec, result: Shape) -> bool:
    if divisor.value is None or not divisor.is_constant or divisor.value.dtype.kind not in "iu":
        return False
    return not divisor.value.all() and result.num_elements() != 0


def apply(c: InferenceContext, op: str, specs: Sequence[TensorSpec]) -> TensorSpec:
    """The result of `op` on operands that broadcast, with its value if that is small and known."""
    shape = c.broadcast(*[spec.shape for spec in specs]) if len(specs) > 1 else specs[0].shape
    result = TensorSpec.of(shape, BOOL if op in _PREDICATES else specs[0].dtype)
    if c.is_run:
        return result
    name, on_constants = ("truncate_mod", np.fmod) if op == "Mod" and c.attr("fmod") else _ARITHMETIC[op]
    result.content = elementwise_span(c, name, specs)
    if not is_small(shape):
        return result
    constants = [spec.value for spec in specs if spec.value is not None and spec.is_constant and is_plain(spec.dtype)]
    if op in ("Div", "Mod") and _divides_by_zero(specs[1], shape):
        c.foresee("integer division by zero")
    elif len(constants) < len(specs):
        result.value = elementwise_value(c, name, specs, shape, assumes=True)
    elif op != "Pow" or constants[0].dtype.kind == "f" or (constants[1] >= 0).all():
        result.value = quietly(lambda: np.asarray(on_constants(*constants)).astype(result.dtype, copy=False))()
    return result


def _op(c: InferenceContext) -> str:
    return c.op_def.name.removeprefix("onnx::")


@rule("Abs Neg Sign Floor Ceil Round Sqrt Reciprocal Relu Not Add Sub Mul Div Mod Pow And Or Xor")
@rule("Equal Less LessOrEqual Greater GreaterOrEqual")
def arithmetic_shape(c: InferenceContext) -> TensorSpec:
    return apply(c, _op(c), c.specs)


@rule("Max Min Sum")
def variadic_shape(c: InferenceContext) -> TensorSpec:
    op = "Add" if _op(c) == "Sum" else _op(c)
    return functools.reduce(lambda a, b: apply(c, op, [a, b]), operands(c))


@rule("Clip")
def clip_shape(c: InferenceContext) -> TensorSpec:
    result: TensorSpec = c.specs[0]
    if len(c.specs) == 1:
        return typed(result.shape, None)
    for op, name, limit in zip(("Max", "Min"), ("min", "max"), c.specs[1:], strict=True):
        if limit is not None:
            expect_single(c, name)
            value = None if limit.value is None else limit.value.reshape(())
            result = apply(c, op, [result, TensorSpec.of(Shape.of(()), limit.dtype, value)])
    return TensorSpec.of(result.shape, None, result.value)


@rule("Mean PRelu BitShift BitwiseAnd BitwiseOr BitwiseXor StringConcat")
def broadcasting_shape(c: InferenceContext) -> Shape:
    return c.broadcast(*[spec.shape for spec in operands(c)])


@rule("Acos Acosh Asin Asinh Atan Atanh Cos Cosh Sin Sinh Tan Tanh Erf Exp Expm1 Log Log1p BitwiseNot IsInf IsNaN")
@rule("Celu Elu Gelu HardSigmoid HardSwish LeakyRelu Mish Selu Shrink Sigmoid Softplus Softsign Swish")
@rule("ThresholdedRelu RegexFullMatch")
def same_shape(c: InferenceContext) -> Any:
    return c.input(0)


@rule("Identity")
def identity_shape(c: InferenceContext) -> TensorSpec:
    spec = c.specs[0]
    return TensorSpec.of(spec.shape, None, followed_value(c, spec), content_of(spec))


@rule("Dropout")
def dropout_shape(c: InferenceContext) -> tuple[Any, ...]:
    expect_single(c, "ratio")
    expect_single(c, "training_mode")
    mode = c.specs[2] if len(c.specs) > 2 else None
    c.has_effects = mode is not None and not (mode.is_constant and not np.any(mode.value))  # Only training draws.
    return listed(c, c.input(0), c.input(0))


@rule("Where")
def where_shape(c: InferenceContext) -> TensorSpec:
    shape = c.broadcast(*[spec.shape for spec in c.specs])
    return TensorSpec.of(shape, None, where_value(c, c.specs, shape, assumes=True))


@rule("Cast CastLike")
def cast_shape(c: InferenceContext) -> TensorSpec:
    spec = c.specs[0]
    target = c.dtype(1) if len(c.specs) > 1 else dtype_attr(c, "to")
    if target is None and len(c.specs) == 1:
        raise DTypeError("to must name a data type")
    content = content_of(spec) if target == spec.dtype else None
    if isinstance(spec.content, Span):
        content = span_in(c, spec.content, target)
    return TensorSpec.of(spec.shape, target, cast_value(c, spec, target, assumes=True), content)


@rule("Bernoulli RandomNormalLike RandomUniformLike")
def random_like_shape(c: InferenceContext) -> TensorSpec:
    return typed(c.input(0), dtype_attr(c, "dtype", c.dtype(0)))
