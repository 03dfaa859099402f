"""Ops that work element by element, and the values that they give small tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opreg.errors import DTypeError
from opreg.isolation import quietly
from opreg.schema.arrays import Array
from opreg.shape_fns.onnx import elements
from opreg.shape_fns.onnx.common import BOOL, dtype_attr, expect_single, listed, operands, rule, typed
from opreg.shape_fns.onnx.contents import Span, content_of, shifted
from opreg.shape_fns.values.tensors import followed_value, holds_sizes, is_plain, object_array
from opreg.shapes import InferenceContext, Shape, TensorSpec
from opreg.shapes.spec import is_small

_ON_CONSTANTS: dict[str, Callable[..., Any]] = {
    **{"Abs": np.abs, "Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Neg": np.negative, "Sign": np.sign},
    **{"Floor": np.floor, "Ceil": np.ceil, "Round": np.round, "Sqrt": np.sqrt, "Reciprocal": np.reciprocal},
    **{"Max": np.maximum, "Min": np.minimum, "Pow": np.power, "Relu": lambda x: np.maximum(x, 0)},
    **{"Equal": np.equal, "Less": np.less, "LessOrEqual": np.less_equal},
    **{"Greater": np.greater, "GreaterOrEqual": np.greater_equal},
    **{"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor, "Not": np.logical_not},
    "Div": lambda x, y: x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y,
}
_PREDICATES = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}


def _mapped(function: Callable[..., Any], values: Sequence[Array], shape: Any) -> Array | None:
    columns = [(x if x.shape == shape else np.broadcast_to(x, shape)).ravel().tolist() for x in values]
    return object_array(list(map(function, *columns)), shape)


def _divides_by_zero(divisor: TensorSpec, result: Shape) -> bool:
    if divisor.value is None or not divisor.is_constant or divisor.value.dtype.kind not in "iu":
        return False
    return not divisor.value.all() and result.num_elements() != 0


def _constant_value(c: InferenceContext, op: str, values: Sequence[Array]) -> Array | None:
    function = (np.fmod if c.attr("fmod") else np.mod) if op == "Mod" else _ON_CONSTANTS.get(op)
    if function is None or (op == "Pow" and values[0].dtype.kind != "f" and (values[1] < 0).any()):
        return None
    dtype = BOOL if op in _PREDICATES else values[0].dtype
    return quietly(lambda: np.asarray(function(*values)).astype(dtype, copy=False))()


def apply(c: InferenceContext, op: str, specs: Sequence[TensorSpec]) -> TensorSpec:
    """The result of `op` on operands that broadcast, with its value if that is small and known."""
    shape = c.broadcast(*[spec.shape for spec in specs]) if len(specs) > 1 else specs[0].shape
    dtype, value = specs[0].dtype, None
    if not c.is_run and any(spec.value is not None for spec in specs) and is_small(shape):
        values: list[Any] = [followed_value(c, spec) for spec in specs]
        if op in ("Div", "Mod") and _divides_by_zero(specs[1], shape):
            c.foresee("integer division by zero")
        elif all(spec.is_constant and is_plain(spec.dtype) for spec in specs):
            value = _constant_value(c, op, values)
        elif all(x is not None for x in values) and (function := elements.find_rule(op, dtype)):
            value = _mapped(functools.partial(function, c, dtype), values, shape.dims)
    return TensorSpec.of(shape, BOOL if op in _PREDICATES else dtype, value)


def _op(c: InferenceContext) -> str:
    return c.op_def.name.removeprefix("onnx::")


@rule("Abs Neg Sign Floor Ceil Round Sqrt Reciprocal Relu Not Mul Div Mod Pow And Or Xor")
@rule("Equal Less LessOrEqual Greater GreaterOrEqual")
def arithmetic_shape(c: InferenceContext) -> TensorSpec:
    return apply(c, _op(c), c.specs)


@rule("Add Sub")
def sum_shape(c: InferenceContext) -> TensorSpec:
    result = apply(c, _op(c), c.specs)
    result.content = shifted(c.specs[0], c.specs[1], 1 if _op(c) == "Add" else -1)
    return result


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
    return listed(c, c.input(0), c.input(0))


@rule("Where")
def where_shape(c: InferenceContext) -> TensorSpec:
    shape, dtype, value = c.broadcast(*[spec.shape for spec in c.specs]), c.dtype("X"), None
    if c.hint("condition") is not None and is_small(shape):
        values: list[Any] = [followed_value(c, spec) for spec in c.specs]
        if all(spec.is_constant for spec in c.specs):
            value = np.where(*values)
        elif is_plain(dtype) and all(x is not None for x in values):
            value = _mapped(functools.partial(elements.where, c, dtype), values, shape.dims)
    return TensorSpec.of(shape, None, value)


@rule("Cast CastLike")
def cast_shape(c: InferenceContext) -> TensorSpec:
    spec, value = c.specs[0], None
    target = c.dtype(1) if len(c.specs) > 1 else dtype_attr(c, "to")
    if target is None and len(c.specs) == 1:
        raise DTypeError("to must name a data type")
    known = followed_value(c, spec) if is_plain(spec.dtype) and is_plain(target) else None
    if known is not None and target is not None:
        if target == spec.dtype:
            value = known
        elif is_small(spec.shape) and spec.is_constant:
            value = quietly(known.astype)(target)
        # Plans follow no floats, as they assume nothing.
        elif is_small(spec.shape) and (c.symbols.may_assume or target.kind != "f"):
            value = _mapped(functools.partial(elements.cast, c, spec.dtype, target), [known], known.shape)
    is_kept = target == spec.dtype or (holds_sizes(target) and isinstance(spec.content, Span))
    return TensorSpec.of(spec.shape, target, value, content_of(spec) if is_kept else None)


@rule("Bernoulli RandomNormalLike RandomUniformLike")
def random_like_shape(c: InferenceContext) -> TensorSpec:
    return typed(c.input(0), dtype_attr(c, "dtype", c.dtype(0)))
