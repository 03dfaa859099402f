"""Reductions, and ops that run along one axis."""

from __future__ import annotations

from typing import Any

from opreg.shape_fns.onnx.common import expect, integers, listed, numbers, rule, single
from opreg.shape_fns.rules.math import reduced_shape
from opreg.shape_fns.values.operations import reduced_value, running_value
from opreg.shapes import InferenceContext, Shape, TensorSpec, any_of, equal

_VALUE_RULES = {"Sum": "add", "Prod": "multiply", "Max": "maximum", "Min": "minimum"}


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
    value = reduced_value(c, value_rule, spec, axes, result, assumes=True) if value_rule else None
    return TensorSpec.of(result, None, value)


@rule("ArgMax ArgMin")
def arg_shape(c: InferenceContext) -> Shape:
    shape, axis = c.input(0), c.attr("axis")
    result = reduced_shape(c, shape, [axis], bool(c.attr("keepdims")))
    if shape.dims is not None:
        is_needless = any_of(*(equal(dim, 0) for dim in result))
        c.require(any_of(shape[axis] > 0, is_needless), f"axis {axis} of {shape} must not be empty")
    return result


@rule("Softmax LogSoftmax Hardmax LpNormalization LogCumSumExp")
def along_axis_shape(c: InferenceContext) -> Shape:
    shape: Shape = c.input(0)
    if shape.dims is not None:
        c.axis(c.attr("axis"), len(shape))
    return shape


@rule("CumSum CumProd")
def cumulative_shape(c: InferenceContext) -> TensorSpec:
    shape, axis = c.with_rank_at_least(c.input(0), 1), single(c, "axis")
    if shape.dims is not None and isinstance(axis, int):
        c.axis(axis, len(shape))
    if c.attr("exclusive") or c.attr("reverse") or not isinstance(axis, int):
        return TensorSpec.of(shape, None)
    return TensorSpec.of(
        shape, None, running_value(c, "add" if c.op_def.name.endswith("Sum") else "multiply", c.specs[0])
    )


@rule("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss_shape(c: InferenceContext) -> Any:
    scores, (_, labels, weights) = c.with_rank_at_least(c.input(0), 2), (arg.name for arg in c.op_def.inputs)
    each = expect(c, labels, scores[:1] + scores[2:])
    expect(c, weights, [scores[1]])
    loss = each if c.attr("reduction") == "none" else Shape([])
    return listed(c, loss, scores) if len(c.op_def.outputs) > 1 else loss
