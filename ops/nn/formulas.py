"""Activations and losses that are formulas over other ops, and so need no kernels."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import sizes_of
from opreg.transforms import decomposition

# From Klambauer et al., "Self-Normalizing Neural Networks".
_SELU_SCALE = 1.0507009873554805
_SELU_DEPTH = _SELU_SCALE * 1.6732632423543772


@decomposition("Selu")
def selu(op: Node) -> Tensor:
    (x,) = op.flat_inputs
    # The side that is not chosen must stay finite, or its gradient would be 0 * inf.
    return raw.SelectV2(x < 0, _SELU_DEPTH * raw.Expm1(raw.Minimum(x, 0)), _SELU_SCALE * x)


@decomposition("SeluGrad")
def selu_grad(op: Node) -> Tensor:
    grad, y = op.flat_inputs
    return grad * raw.SelectV2(y < 0, y + _SELU_DEPTH, _SELU_SCALE)


@decomposition("EluGrad")
def elu_grad(op: Node) -> Tensor:
    grad, y = op.flat_inputs
    return grad * raw.SelectV2(y < 0, y + 1, 1)


@decomposition("Softsign")
def softsign(op: Node) -> Tensor:
    """It keeps a gradient of its own, since the quotient's two terms cancel for large `x`."""
    (x,) = op.flat_inputs
    return x / (1 + abs(x))


@decomposition("SoftsignGrad")
def softsign_grad(op: Node) -> Tensor:
    grad, x = op.flat_inputs
    return grad / raw.Square(1 + abs(x))


@decomposition("SoftmaxCrossEntropyWithLogits")
def cross_entropy(op: Node) -> tuple[Tensor, Tensor]:
    features, labels = op.flat_inputs
    logs = raw.LogSoftmax(raw.BroadcastTo(features, raw.BroadcastArgs(sizes_of(features), sizes_of(labels))))
    return raw.Sum(raw.MulNoNan(-logs, labels), 1), raw.Exp(logs) - labels
