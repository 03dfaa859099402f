"""Reductions, and ops that run along one axis."""

from __future__ import annotations

import functools
import itertools
import operator
from typing import Any

from opreg.schema.arrays import Array
from opreg.shape_fns.onnx import reals
from opreg.shape_fns.onnx.common import expect, integers, listed, numbers, rule, single
from opreg.shape_fns.onnx.elementwise import apply
from opreg.shape_fns.rules.math import reduced_shape, reduced_value
from opreg.shape_fns.values.tensors import holds_sizes, object_array
from opreg.shapes import InferenceContext, Shape, TensorSpec
from opreg.shapes.dim import is_same
from opreg.shapes.spec import is_small

_VALUE_RULES = {"Sum": "add", "Prod": "multiply", "Max": "maximum", "Min": "minimum"}
_FLOAT_STEPS = {"maximum": "Max", "minimum": "Min"}


@rule("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum")
@rule("ReduceSumSquare")
def reduce_shape(c: InferenceContext) -> TensorSpec:
    spec, keep_dims, (is_given, axes) = c.specs[0], bool(c.attr("keepdims")), integers(c, "axes")
    shape, value_rule = spec.shape, _VALUE_RULES.get(c.op_def.name.removeprefix("onnx::Reduce"))
    if not is_given or axes == []:
        if c.attr("noop_with_empty_axes", 0):
            return TensorSpec.of(shape, None, c.hint(0) if value_rule else None)
        if shape.dims is None:
            return TensorSpec(None if keep_dims else [])
        axes = list(range(len(shape)))
    elif shape.dims is not None and (fixed := numbers(axes)) is not None:
        # ONNX Runtime takes an axis twice, and a scalar for a vector.
        axes = [*{c.axis(axis, len(shape) or 1) for axis in fixed}] if shape.dims else []
    elif axes is not None and len(axes) > 1:
        axes = None  # Some may be the same.
    result = reduced_shape(c, shape, axes, keep_dims)
    value = None
    if value_rule and reals.is_followed(spec.dtype) and c.hint(0) is not None and is_small(shape):
        value = _reduced_floats(c, _FLOAT_STEPS.get(value_rule), spec, result)
    elif value_rule:
        value = reduced_value(c, value_rule, spec, axes, keep_dims)
    return TensorSpec.of(result, None, value)


def _reduced_floats(c: InferenceContext, op: str | None, spec: TensorSpec, result: Shape) -> Array | None:
    """The least or greatest of a few floats, as in `min(height, width)`. A sum would depend on its order."""
    if op is None or spec.value is None or not spec.value.size or not is_same(result.num_elements(), 1):
        return None
    items = [TensorSpec.of(Shape.of(()), spec.dtype, spec.value.reshape(-1)[i, ...]) for i in range(spec.value.size)]
    value = functools.reduce(lambda a, b: apply(c, op, [a, b]), items).value
    return None if value is None else value.reshape([1] * len(result))


@rule("ArgMax ArgMin")
def arg_shape(c: InferenceContext) -> Shape:
    return reduced_shape(c, c.input(0), [c.attr("axis")], bool(c.attr("keepdims")))


@rule("Softmax LogSoftmax Hardmax LpNormalization LogCumSumExp")
def along_axis_shape(c: InferenceContext) -> Shape:
    shape: Shape = c.input(0)
    if shape.dims is not None:
        c.axis(c.attr("axis"), len(shape))
    return shape


@rule("CumSum CumProd")
def cumulative_shape(c: InferenceContext) -> TensorSpec:
    shape, axis, value = c.with_rank_at_least(c.input(0), 1), single(c, "axis"), c.hint(0)
    if shape.dims is not None and isinstance(axis, int):
        c.axis(axis, len(shape))
    is_plain = not (c.attr("exclusive") or c.attr("reverse")) and shape.rank == 1 and isinstance(axis, int)
    if value is None or not (is_plain and holds_sizes(c.dtype(0)) and is_small(shape)):
        return TensorSpec.of(shape, None)
    step = operator.add if c.op_def.name.endswith("Sum") else operator.mul
    return TensorSpec.of(shape, None, object_array(list(itertools.accumulate(value.tolist(), step)), value.shape))


@rule("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss_shape(c: InferenceContext) -> Any:
    scores, (_, labels, weights) = c.with_rank_at_least(c.input(0), 2), (arg.name for arg in c.op_def.inputs)
    each = expect(c, labels, scores[:1] + scores[2:])
    expect(c, weights, [scores[1]])
    loss = each if c.attr("reduction") == "none" else Shape([])
    return listed(c, loss, scores) if len(c.op_def.outputs) > 1 else loss
