"""Activations, softmax and the losses of neural networks."""

from __future__ import annotations

import math
from typing import Protocol, overload

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError
from opreg.graph import Dense, Node, Tensor, TensorLike, TensorOrArray, convert_to_tensor
from opreg.ops.array_tools import as_dtype_of, raw_op
from opreg.ops.dispatch import Ragged, dispatchable, elementwise
from opreg.ops.math.broadcasting import shape_of, unbroadcast
from opreg.ops.math.elementwise import FLOAT, NUMBER, REAL, convert_together, declare, kind_of, named, unary
from opreg.ops.math.elementwise_gradients import register_derivatives
from opreg.ops.math.reduction import elements_for_norm, reduce
from opreg.ops.types import Gradients, Operand, R, RaggedOrDense
from opreg.registry import declare_op, gradient, rewrite

__all__: list[str] = []


class Activation(Protocol):
    @overload
    def __call__(self, features: R, name: str | None = None) -> R: ...
    @overload
    def __call__(self, features: TensorLike, name: str | None = None) -> Dense: ...


def _declare_activation(op: str, types: str, doc: str, reads: str, *attrs: str) -> None:
    declare(op, ["features"], "activations", types, doc, *attrs)
    declare(f"{op}Grad", ["gradients", reads], "backprops", types, f"The gradient of {op}, from its {reads}.", *attrs)


def _activation(op: str, types: str, doc: str, reads: str = "features") -> Activation:
    _declare_activation(op, types, doc, reads)

    def function(features: TensorLike, name: str | None = None) -> Dense:
        return raw_op(op)(features, name=name)

    return elementwise(1)(named(function, op.lower(), doc, __name__))


relu = _activation("Relu", REAL, "`maximum(features, 0)`.")
relu6 = _activation("Relu6", REAL, "`features`, held between 0 and 6.")
elu = _activation("Elu", FLOAT, "`features` if positive, else `exp(features) - 1`.", "outputs")
selu = _activation("Selu", FLOAT, "Elu, scaled so that it keeps a mean of 0 and a variance of 1.", "outputs")
softplus = _activation("Softplus", FLOAT, "`log(1 + exp(features))`, without overflow.")
softsign = _activation("Softsign", FLOAT, "`features / (1 + abs(features))`.")
_declare_activation(
    "LeakyRelu", FLOAT, "`features` if positive, else `alpha * features`.", "features", "alpha: float = 0.2"
)

_FORMAT = "data_format: {'NHWC', 'NCHW'} = 'NHWC'  # The channels are the last axis, or axis 1."
declare(
    "BiasAdd",
    ["value", "bias"],
    "output",
    NUMBER,
    "Adds one number per channel to rank 2 or more.",
    _FORMAT,
    elementwise=False,
)
declare(
    "BiasAddGrad",
    ["out_backprop"],
    "output",
    NUMBER,
    "The sum over all axes but the channels.",
    _FORMAT,
    elementwise=False,
)
declare(
    "Softmax", ["logits"], "softmax", FLOAT, "`exp(logits)`, scaled to sum to 1 along the last axis.", elementwise=False
)
declare(
    "LogSoftmax", ["logits"], "logsoftmax", FLOAT, "The logarithm of Softmax, without underflow.", elementwise=False
)
_LOSS = ["loss: T", "backprop: T  # `softmax(features)` minus the labels' probabilities."]
declare_op(
    "SoftmaxCrossEntropyWithLogits",
    ["features: T  # `[batch, classes]`", "labels: T  # Probabilities, which broadcast with `features`."],
    _LOSS,
    [f"T: {FLOAT}"],
    doc="Per row, `-sum(labels * log_softmax(features))`.",
)
declare_op(
    "SparseSoftmaxCrossEntropyWithLogits",
    ["features: T  # `[..., classes]`", "labels: Tlabels  # `[...]`, each in [0, classes)."],
    _LOSS,
    [f"T: {FLOAT}", "Tlabels: {int32, int64} = DT_INT64"],
    doc="Per row, `-log_softmax(features)[label]`.",
)


def _softmax_grad(g: Tensor, probabilities: Tensor) -> Tensor:
    return (g - raw.Sum(g * probabilities, -1, keep_dims=True)) * probabilities


register_derivatives(
    {
        "Relu": lambda g, x, y: raw.ReluGrad(g, y),
        "Relu6": lambda g, x, y: raw.Relu6Grad(g, y),
        "LeakyRelu": lambda g, x, y, alpha: raw.LeakyReluGrad(g, x, alpha=alpha),
        "Elu": lambda g, x, y: raw.EluGrad(g, y),
        "Softplus": lambda g, x, y: raw.SoftplusGrad(g, x),
        "Softsign": lambda g, x, y: raw.SoftsignGrad(g, x),
        "ReluGrad": lambda g, dy, x, _: (raw.ReluGrad(g, x), raw.ZerosLike(x)),
        "Relu6Grad": lambda g, dy, x, _: (raw.Relu6Grad(g, x), raw.ZerosLike(x)),
        "LeakyReluGrad": lambda g, dy, x, _, alpha: (raw.LeakyReluGrad(g, x, alpha=alpha), raw.ZerosLike(x)),
        "SoftplusGrad": lambda g, dy, x, dx: (raw.SoftplusGrad(g, x), g * dx * raw.Sigmoid(-x)),
        "Softmax": lambda g, x, y: _softmax_grad(g, y),
        "LogSoftmax": lambda g, x, y: g - raw.Sum(g, -1, keep_dims=True) * raw.Exp(y),
    }
)


@rewrite("Relu")
def relu_as_maximum(op: Node) -> Tensor | None:
    """Maximum is a ufunc, which a plan can run in place."""
    return raw.Maximum(op.inputs[0], 0)


@gradient("BiasAdd")
def bias_add_grad(op: Node, grad: Tensor) -> Gradients:
    return grad, raw.BiasAddGrad(grad, data_format=op.attr("data_format"))


@gradient("BiasAddGrad")
def bias_add_grad_grad(op: Node, grad: Tensor) -> Gradients:
    return raw.BiasAdd(raw.ZerosLike(op.inputs[0]), grad, data_format=op.attr("data_format"))


def _through_backprop(d_features: Tensor, d_backprop: Tensor, features: Tensor) -> Tensor:
    """Adds what flows in through the `backprop` output, which only higher orders use."""
    if d_backprop.op.type == "ZerosLike":
        return d_features
    return d_features + _softmax_grad(d_backprop, raw.Softmax(features))


@gradient("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy_grad(op: Node, d_loss: Tensor, d_backprop: Tensor) -> Gradients:
    return _through_backprop(raw.ExpandDims(d_loss, -1) * op.outputs[1], d_backprop, op.inputs[0]), None


@gradient("SoftmaxCrossEntropyWithLogits")
def cross_entropy_grad(op: Node, d_loss: Tensor, d_backprop: Tensor) -> Gradients:
    features, labels = (raw.BroadcastTo(x, shape_of(op.outputs[1])) for x in op.inputs)
    d_loss = raw.ExpandDims(d_loss, -1)
    # `backprop` is the slope only for labels that sum to 1.
    slope = raw.Softmax(features) * raw.Sum(labels, -1, keep_dims=True) - labels
    d_features = _through_backprop(d_loss * slope, d_backprop, features)
    d_labels = -d_loss * raw.LogSoftmax(features) - d_backprop
    return unbroadcast(d_features, op.inputs[0]), unbroadcast(d_labels, op.inputs[1])


def _floats(x: TensorLike) -> Dense:
    return convert_to_tensor(x, dtype_hint="float32")


@overload
def leaky_relu(features: R, alpha: float = 0.2, name: str | None = None) -> R: ...
@overload
def leaky_relu(features: TensorLike, alpha: float = 0.2, name: str | None = None) -> Dense: ...
@elementwise(1)
def leaky_relu(features: TensorLike, alpha: float = 0.2, name: str | None = None) -> Dense:
    """`features` if positive, else `alpha * features`."""
    x = _floats(features)
    return raw.LeakyRelu(raw.Cast(x, DstT="float32") if kind_of(x) in "iu" else x, alpha=alpha, name=name)


@overload
def gelu(features: R, approximate: bool = False, name: str | None = None) -> R: ...
@overload
def gelu(features: TensorLike, approximate: bool = False, name: str | None = None) -> Dense: ...
@elementwise(1)
def gelu(features: TensorLike, approximate: bool = False, name: str | None = None) -> Dense:
    """`features` times the normal distribution function of it; `approximate` uses tanh, which is faster."""
    x = _floats(features)
    if approximate:
        cubic = raw.Mul(x, raw.AddV2(raw.Mul(raw.Square(x), 0.044715), 1))
        doubled = raw.AddV2(raw.Tanh(raw.Mul(cubic, math.sqrt(2 / math.pi))), 1)
    else:
        doubled = raw.Erfc(raw.Mul(x, -math.sqrt(0.5)))
    return raw.Mul(raw.Mul(x, 0.5), doubled, name=name)


@overload
def silu(features: R, beta: TensorLike = 1.0) -> R: ...
@overload
def silu(features: TensorLike, beta: TensorLike = 1.0) -> Dense: ...
@elementwise(1)
def silu(features: TensorLike, beta: TensorLike = 1.0) -> Dense:
    """`features * sigmoid(beta * features)`."""
    x = _floats(features)
    return raw.Mul(x, raw.Sigmoid(raw.Mul(x, beta)))


swish = silu


@unary
def log_sigmoid(x: TensorLike, name: str | None = None) -> Dense:
    """`log(sigmoid(x))`, without underflow."""
    return raw.Neg(raw.Softplus(raw.Neg(_floats(x))), name=name)


def bias_add(value: TensorLike, bias: TensorLike, data_format: str | None = None, name: str | None = None) -> Dense:
    """Adds the vector `bias` along the last axis, or along axis 1 if `data_format` starts with "NC"."""
    if data_format is not None and not (data_format.startswith("N") and "C" in (data_format[1:2], data_format[-1])):
        raise InvalidArgumentError(f"data_format must look like 'N...C' or 'NC...', got {data_format!r}")
    return raw.BiasAdd(value, bias, data_format="NCHW" if (data_format or "")[:2] == "NC" else "NHWC", name=name)


def _is_last(axis: TensorLike | None, x: TensorOrArray) -> bool:
    return axis is None or (isinstance(axis, int) and axis in (-1, (x.ndim or 0) - 1))


def _below_peak(x: TensorLike, axis: TensorLike | None) -> Dense:
    return raw.Sub(x, raw.StopGradient(reduce("Max", x, axis, True)))


@overload
def softmax(logits: R, axis: TensorLike | None = None, name: str | None = None) -> R: ...
@overload
def softmax(logits: TensorLike, axis: TensorLike | None = None, name: str | None = None) -> Dense: ...
@dispatchable
def softmax(logits: TensorLike, axis: TensorLike | None = None, name: str | None = None) -> Dense:
    """`exp(logits)`, scaled to sum to 1 along `axis`, the last by default."""
    x = _floats(logits)
    if _is_last(axis, x):
        return raw.Softmax(x, name=name)
    weights = raw.Exp(_below_peak(x, axis))
    return raw.RealDiv(weights, reduce("Sum", weights, axis, True), name=name)


@overload
def log_softmax(logits: R, axis: TensorLike | None = None, name: str | None = None) -> R: ...
@overload
def log_softmax(logits: TensorLike, axis: TensorLike | None = None, name: str | None = None) -> Dense: ...
@dispatchable
def log_softmax(logits: TensorLike, axis: TensorLike | None = None, name: str | None = None) -> Dense:
    """The logarithm of `softmax`, without underflow."""
    x = _floats(logits)
    if _is_last(axis, x):
        return raw.LogSoftmax(x, name=name)
    shifted = _below_peak(x, axis)
    return raw.Sub(shifted, raw.Log(reduce("Sum", raw.Exp(shifted), axis, True)), name=name)


def softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, axis: TensorLike = -1, name: str | None = None
) -> Dense:
    """`-sum(labels * log_softmax(logits))` along `axis`. A class whose label is 0 may have the logit -inf."""
    logits = _floats(logits)
    labels = as_dtype_of(labels, logits.dtype)
    return raw.Sub(0, reduce("Sum", raw.MulNoNan(log_softmax(logits, axis), labels), axis), name=name)


@overload
def sparse_softmax_cross_entropy_with_logits(
    labels: Ragged, logits: Operand, name: str | None = None
) -> RaggedOrDense: ...
@overload
def sparse_softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: Ragged, name: str | None = None
) -> RaggedOrDense: ...
@overload
def sparse_softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, name: str | None = None
) -> Dense: ...
@dispatchable
def sparse_softmax_cross_entropy_with_logits(labels: TensorLike, logits: TensorLike, name: str | None = None) -> Dense:
    """`-log_softmax(logits)[..., label]`, for class numbers with the shape of `logits` less its last axis."""
    return raw.SparseSoftmaxCrossEntropyWithLogits(logits, labels, name=name)[0]


@overload
def sigmoid_cross_entropy_with_logits(labels: R, logits: Operand, name: str | None = None) -> R: ...
@overload
def sigmoid_cross_entropy_with_logits(labels: TensorLike, logits: R, name: str | None = None) -> R: ...
@overload
def sigmoid_cross_entropy_with_logits(labels: TensorLike, logits: TensorLike, name: str | None = None) -> Dense: ...
@elementwise(2)
def sigmoid_cross_entropy_with_logits(
    labels: TensorLike | None = None, logits: TensorLike | None = None, name: str | None = None
) -> Dense:
    """`-labels*log(sigmoid(logits)) - (1-labels)*log(sigmoid(-logits))`, for two tensors of one shape."""
    if labels is None or logits is None:
        raise DTypeError("sigmoid_cross_entropy_with_logits needs both labels and logits")
    return weighted_cross_entropy_with_logits(labels, logits, None, name)


def weighted_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, pos_weight: TensorLike | None, name: str | None = None
) -> Dense:
    """`sigmoid_cross_entropy_with_logits`, with the term of the true labels multiplied by `pos_weight`."""
    logits, labels = convert_together(_floats(logits), labels)
    if_true, if_false = raw.Softplus(raw.Neg(logits)), raw.Softplus(logits)
    if_true = if_true if pos_weight is None else raw.Mul(if_true, pos_weight)
    # Broadcasting `[n,1]` against `[n]` is a common slip, which would give a loss of `[n,n]`.
    labels = raw.CheckShape(labels, shape_of(logits))
    return raw.AddV2(raw.MulNoNan(if_true, labels), raw.MulNoNan(if_false, raw.Sub(1, labels)), name=name)


def l2_loss(t: TensorLike, name: str | None = None) -> Dense:
    """`sum(t**2) / 2`."""
    return raw.RealDiv(reduce("Sum", raw.Square(_floats(elements_for_norm(t)))), 2, name=name)


def moments(
    x: TensorLike,
    axes: TensorLike | None,
    shift: TensorLike | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> tuple[Dense, Dense]:
    """The mean and the variance over `axes`. `shift` is ignored."""
    x = _floats(x)
    squares = raw.SquaredDifference(x, reduce("Mean", x, axes, True))
    return reduce("Mean", x, axes, keepdims), reduce("Mean", squares, axes, keepdims, name)


def batch_normalization(
    x: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    offset: TensorLike | None,
    scale: TensorLike | None,
    variance_epsilon: TensorLike,
    name: str | None = None,
) -> Dense:
    """`(x - mean) / sqrt(variance + variance_epsilon) * scale + offset`. `scale` and `offset` may be None."""
    x, mean, variance = convert_together(_floats(x), mean, variance)
    factor = raw.Rsqrt(raw.AddV2(variance, variance_epsilon))
    result = raw.Mul(raw.Sub(x, mean), factor if scale is None else raw.Mul(factor, scale))
    return convert_to_tensor(result if offset is None else raw.AddV2(result, offset), name=name)
