"""Biases, softmax and cross-entropy. The activations are in the elementwise family's table."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shapes import InferenceContext, Shape


def _channel_axis(c: InferenceContext) -> int:
    return 1 if c.attr("data_format") == "NCHW" else -1


@shape_fn("BiasAdd")
def bias_add_shape(c: InferenceContext) -> Shape:
    value, bias = c.with_rank_at_least(c.input("value"), 2), c.with_rank(c.input("bias"), 1)
    if value.rank is None:
        return value
    dims, axis = list(value), _channel_axis(c)
    dims[axis] = c.merge(dims[axis], bias[0], "the numbers of channels and of biases")
    return Shape(dims)


@shape_fn("BiasAddGrad")
def bias_add_grad_shape(c: InferenceContext) -> Shape:
    return Shape([c.with_rank_at_least(c.input("out_backprop"), 2)[_channel_axis(c)]])


@shape_fn("Softmax")
@shape_fn("LogSoftmax")
def softmax_shape(c: InferenceContext) -> Shape:
    return c.with_rank_at_least(c.input("logits"), 1)


@shape_fn("SoftmaxCrossEntropyWithLogits")
def cross_entropy_shape(c: InferenceContext) -> tuple[Shape, Shape]:
    shape = c.with_rank(c.broadcast(Shape(c.input("features")), c.input("labels")), 2)
    return shape[:1], shape


@shape_fn("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy_shape(c: InferenceContext) -> tuple[Shape, Shape]:
    features = c.with_rank_at_least(c.input("features"), 1)
    rows = c.merge(features[:-1], c.input("labels"), "the shapes of the logits' rows and of the labels")
    return rows, rows + [features[-1]]
