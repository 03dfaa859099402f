"""The ops that undo broadcasting in gradients."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor, TensorOrArray
from opreg.ops.types import Gradients
from opreg.registry import declare_op, gradient, not_differentiable, rewrite
from opreg.shapes import Shape

__all__: list[str] = []

declare_op(
    "SumToShape",
    ["input: T", "shape: Tshape  # It must broadcast to the shape of `input`."],
    ["output: T"],
    ["T: numbertype", "Tshape: {int32, int64} = DT_INT32"],
    doc="Sums `input` over the axes that broadcasting `shape` would add or stretch: the adjoint of BroadcastTo.",
)
declare_op(
    "BroadcastGradientArgs",
    ["s0: T", "s1: T"],
    ["r0: T", "r1: T"],
    ["T: {int32, int64} = DT_INT32"],
    doc="For each of two shapes that broadcast, the axes of the result along which its gradient is summed.",
)
not_differentiable("BroadcastGradientArgs")


def shape_of(x: TensorOrArray) -> TensorOrArray:
    """The shape of a tensor or array, as an int64 vector."""
    shape = Shape(x.shape)
    return np.array(shape.dims, np.int64) if shape.is_fully_defined() else raw.Shape(x, out_type="int64")


def unbroadcast(grad: Tensor, like: Tensor) -> Tensor:
    """The gradient of `like`, from that of its broadcast form. Two unknown dims may still have been stretched."""
    if grad.shape.is_provably_equal(like.shape):
        return grad
    return raw.SumToShape(grad, shape_of(like))


@gradient("SumToShape")
def sum_to_shape_grad(op: Node, grad: Tensor) -> Gradients:
    return raw.BroadcastTo(grad, shape_of(op.inputs[0])), None


@rewrite("SumToShape")
def skip_empty_sum(op: Node) -> Tensor | None:
    x, shape = op.inputs
    is_proven = shape.spec.value is not None and not op.requirements and x.shape.is_provably_equal(op.outputs[0].shape)
    return x if is_proven else None
