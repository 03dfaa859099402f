"""Activations that take more than one primitive, and softmaxes."""

from __future__ import annotations

import math
from collections.abc import Callable

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.onnx.common import (
    as_float,
    choice,
    computes,
    dtype_of,
    is_proven,
    move_axis,
    reshape,
    shape_of,
)
from opreg.shapes import DimLike

_FIRST_ONE_AXIS_SOFTMAX = 13


@computes("LeakyRelu", keeps_half=True)
def leaky_relu(op: Node) -> Tensor:
    return raw.LeakyRelu(op.inputs[0], alpha=op.attr("alpha"))


@computes("PRelu", keeps_half=True)
def prelu(op: Node) -> Tensor:
    x, slope = op.inputs
    return raw.SelectV2(x > 0, x, x * slope)


@computes("ThresholdedRelu")
def thresholded_relu(op: Node) -> Tensor:
    (x,) = op.inputs
    return raw.SelectV2(x > op.attr("alpha"), x, 0)


def _elu(x: Tensor, alpha: float) -> Tensor:
    return raw.Elu(x) if alpha == 1 else raw.SelectV2(x > 0, x, alpha * raw.Elu(x))


@computes("Elu")
def elu(op: Node) -> Tensor:
    return _elu(op.inputs[0], op.attr("alpha"))


@computes("Selu")
def selu(op: Node) -> Tensor:
    return raw.Mul(_elu(op.inputs[0], op.attr("alpha")), op.attr("gamma"))


@computes("Celu")
def celu(op: Node) -> Tensor:
    (x,), alpha = op.inputs, op.attr("alpha")
    # Without the minimum, an overflow on the side that is not taken would make the gradient NaN.
    return raw.SelectV2(x > 0, x, alpha * raw.Expm1(raw.Minimum(x, 0) / alpha))


@computes("Gelu")
def gelu(op: Node) -> Tensor:
    (x,) = op.inputs
    if choice(op, "approximate", "none", "tanh") == "tanh":
        return raw.Mul(0.5 * x, 1 + raw.Tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return raw.Mul(0.5 * x, 1 + raw.Erf(x * math.sqrt(0.5)))


def _hard_sigmoid(x: Tensor, alpha: float, beta: float) -> Tensor:
    return raw.Minimum(raw.Maximum(alpha * x + beta, 0), 1)


@computes("HardSigmoid")
def hard_sigmoid(op: Node) -> Tensor:
    return _hard_sigmoid(op.inputs[0], op.attr("alpha"), op.attr("beta"))


@computes("HardSwish")
def hard_swish(op: Node) -> Tensor:
    (x,) = op.inputs
    return raw.Mul(x, _hard_sigmoid(x, 1 / 6, 0.5))


@computes("Swish")
def swish(op: Node) -> Tensor:
    (x,), alpha = op.inputs, op.attr("alpha")
    return raw.Mul(x, raw.Sigmoid(x if alpha == 1 else alpha * x))


@computes("Mish")
def mish(op: Node) -> Tensor:
    (x,) = op.inputs
    return raw.Mul(x, raw.Tanh(raw.Softplus(x)))


@computes("Shrink")
def shrink(op: Node) -> Tensor:
    x, threshold, bias = as_float(op.inputs[0]), op.attr("lambd"), op.attr("bias")
    return raw.SelectV2(x < -threshold, x + bias, raw.SelectV2(x > threshold, x - bias, 0))


def _by_rows(op: Node, function: Callable[[Tensor], Tensor]) -> Tensor:
    """Applies a function of the last axis. In the first opsets, a row is made of all the axes from `axis` on."""
    (x,) = op.inputs
    axis = op.attr("axis") % x.ndim
    if op.op_def.version >= _FIRST_ONE_AXIS_SOFTMAX or axis == x.ndim - 1:
        return move_axis(function(move_axis(x, axis, -1)), -1, axis)
    sizes: list[DimLike] = [*x.shape[:axis], x.shape[axis:].num_elements()]
    return reshape(function(reshape(x, sizes)), shape_of(x))


@computes("Softmax", keeps_half=True)
def softmax(op: Node) -> Tensor:
    return _by_rows(op, raw.Softmax)


@computes("LogSoftmax", keeps_half=True)
def log_softmax(op: Node) -> Tensor:
    return _by_rows(op, raw.LogSoftmax)


@computes("Hardmax")
def hardmax(op: Node) -> Tensor:
    return _by_rows(op, _mark_first_maximum)


def _mark_first_maximum(x: Tensor) -> Tensor:
    length = x.shape[-1]
    if not is_proven(length > 0):  # An empty row has no maximum, so each gets an element that never wins.
        x = raw.PadV2(x, [*[[0, 0] for _ in x.shape[:-1]], [0, 1]], -math.inf)
    return raw.OneHot(raw.ArgMax(x, -1), length, 1, 0, T=dtype_of(x))
