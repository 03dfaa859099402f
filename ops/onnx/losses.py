"""Losses over classes, which lie along axis 1."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.onnx.common import choice, computes, move_axis


@computes("NegativeLogLikelihoodLoss")
def negative_log_likelihood_loss(op: Node) -> Tensor:
    return _loss(op, move_axis(op.inputs[0], 1, -1))


@computes("SoftmaxCrossEntropyLoss")
def softmax_cross_entropy_loss(op: Node) -> tuple[Tensor, Tensor]:
    log_probabilities = raw.LogSoftmax(move_axis(op.inputs[0], 1, -1))
    return _loss(op, log_probabilities), move_axis(log_probabilities, -1, 1)


def _loss(op: Node, log_probabilities: Tensor) -> Tensor:
    """From log-probabilities with the classes last."""
    (_, labels, class_weights), ignored = op.inputs, op.attr("ignore_index")
    is_counted = None if ignored is None else raw.NotEqual(labels, ignored)
    if is_counted is not None:
        labels = raw.SelectV2(is_counted, labels, 0)
    losses = raw.Neg(raw.GatherV2(log_probabilities, labels, -1, batch_dims=labels.ndim))
    weights = raw.OnesLike(losses) if class_weights is None else raw.GatherV2(class_weights, labels, 0)
    if is_counted is not None:
        losses, weights = raw.SelectV2(is_counted, losses, 0), raw.SelectV2(is_counted, weights, 0)
    if class_weights is not None:
        losses = raw.Mul(losses, weights)
    reduction, axes = choice(op, "reduction", "mean", "sum", "none"), list(range(labels.ndim))
    if reduction == "none":
        return losses
    total = raw.Sum(losses, axes)
    return total if reduction == "sum" else raw.RealDiv(total, raw.Sum(weights, axes))
