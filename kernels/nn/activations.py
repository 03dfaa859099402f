"""Activations, biases, softmax and cross-entropy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from opreg.kernels.common import along_channels, check_in_range, reference
from opreg.kernels.math.elementwise import sigmoid
from opreg.kernels.math.reduction import sum_over
from opreg.schema.arrays import Array

_ACTIVATIONS: dict[str, Callable[..., Any]] = {
    "Relu": lambda x: np.maximum(x, 0),
    "Relu6": lambda x: np.minimum(np.maximum(x, 0), 6),
    "LeakyRelu": lambda x, *, alpha: np.where(x > 0, x, x * alpha),
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "ReluGrad": lambda g, x: np.where(x > 0, g, 0),
    "Relu6Grad": lambda g, x: np.where((x > 0) & (x < 6), g, 0),
    "LeakyReluGrad": lambda g, x, *, alpha: np.where(x > 0, g, g * alpha),
    "SoftplusGrad": lambda g, x: g * sigmoid(x),
}
for _op, _function in _ACTIVATIONS.items():
    reference(_op)(_function)


@reference("BiasAdd", specialise=lambda attrs, specs: np.add if attrs["data_format"] == "NHWC" else None)
def bias_add(value: Array, bias: Array, *, data_format: str) -> Array:
    return value + along_channels(bias, value, data_format)


@reference("BiasAddGrad")
def bias_add_grad(out_backprop: Array, *, data_format: str) -> Array:
    channels = out_backprop.ndim - 1 if data_format == "NHWC" else 1
    return sum_over(out_backprop, tuple([axis for axis in range(out_backprop.ndim) if axis != channels]), False)


def _below_peak(logits: Array) -> Array:
    """A fresh array of at least float32, in which the largest logit of each row is 0."""
    peak = np.maximum.reduce(logits, -1, keepdims=True, initial=-np.inf)
    return np.subtract(logits, peak, dtype=np.promote_types(logits.dtype, np.float32), order="C")


@reference("Softmax")
def softmax(logits: Array) -> Array:
    weights = _below_peak(logits)
    np.exp(weights, out=weights)
    weights /= np.add.reduce(weights, -1, keepdims=True)
    return weights.astype(logits.dtype, copy=False)


@reference("LogSoftmax")
def log_softmax(logits: Array) -> Array:
    shifted = _below_peak(logits)
    if shifted.size:
        # The peak's own 1 is left out of the sum, which keeps the digits of a probability near 1.
        weights = np.exp(shifted).reshape(-1, shifted.shape[-1])
        weights[np.arange(len(weights)), weights.argmax(-1)] -= 1
        shifted -= np.log1p(np.add.reduce(weights, -1)).reshape(*shifted.shape[:-1], 1)
    return shifted.astype(logits.dtype, copy=False)


@reference("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(features: Array, labels: Array) -> tuple[Array, Array]:
    classes = features.shape[-1]
    check_in_range("labels", labels, classes)
    shifted = _below_peak(features).reshape(labels.size, classes)
    chosen = np.arange(labels.size), labels.ravel()
    picked = shifted[chosen]
    weights = np.exp(shifted, out=shifted)
    totals = np.add.reduce(weights, -1)
    weights /= totals[:, None]
    weights[chosen] -= 1
    loss = (np.log(totals) - picked).reshape(labels.shape)
    return loss.astype(features.dtype, copy=False), weights.reshape(features.shape).astype(features.dtype, copy=False)
