"""The ops of the onnx package's preview domains: optimizers, and FlexAttention."""

from __future__ import annotations

from collections.abc import Callable

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError
from opreg.formats.onnx import types
from opreg.graph import Node, Tensor
from opreg.ops.onnx.common import FLOAT64, cast, choice, computes, decomposes, dtype_of, scalar, widened
from opreg.transforms import call_body

_TRAINING = "ai.onnx.preview.training"


def _update_each(op: Node, state_count: int, update: Callable[..., list[Tensor]]) -> list[Tensor]:
    """The inputs are the weights, then their gradients, then each kind of state. The outputs lack the gradients."""
    rate, step, tensors = op.inputs
    count, left_over = divmod(len(tensors), state_count + 2)
    if left_over:
        raise InvalidArgumentError(f"each weight needs {state_count + 2} tensors, got {len(tensors)} in all")
    results = []
    for x, grad, *state in (tensors[i::count] for i in range(count)):
        regularised = op.attr("norm_coefficient") * x + grad
        results.append(update(cast(scalar(rate), x.dtype), cast(scalar(step), x.dtype), x, regularised, *state))
    return [tensor for kind in zip(*results, strict=True) for tensor in kind]


@decomposes("Adagrad", domain=_TRAINING)
def adagrad(op: Node) -> list[Tensor]:
    def update(rate: Tensor, step: Tensor, x: Tensor, grad: Tensor, squares: Tensor) -> list[Tensor]:
        squares = squares + grad * grad
        rate = rate / (1 + step * op.attr("decay_factor"))
        return [x - rate * grad / (raw.Sqrt(squares) + op.attr("epsilon")), squares]

    return _update_each(op, 1, update)


@decomposes("Momentum", domain=_TRAINING)
def momentum(op: Node) -> list[Tensor]:
    alpha, is_nesterov = op.attr("alpha"), choice(op, "mode", "standard", "nesterov") == "nesterov"

    def update(rate: Tensor, step: Tensor, x: Tensor, grad: Tensor, velocity: Tensor) -> list[Tensor]:
        velocity = alpha * velocity + raw.SelectV2(step > 0, op.attr("beta") * grad, grad)
        return [x - rate * (grad + alpha * velocity if is_nesterov else velocity), velocity]

    return _update_each(op, 1, update)


@decomposes("Adam", domain=_TRAINING)
def adam(op: Node) -> list[Tensor]:
    alpha, beta = op.attr("alpha"), op.attr("beta")

    def update(rate: Tensor, step: Tensor, x: Tensor, grad: Tensor, mean: Tensor, squares: Tensor) -> list[Tensor]:
        mean, squares = alpha * mean + (1 - alpha) * grad, beta * squares + (1 - beta) * grad * grad
        rate = raw.SelectV2(step > 0, rate * raw.Sqrt(1 - beta**step) / (1 - alpha**step), rate)
        moved = x - rate * mean / (raw.Sqrt(squares) + op.attr("epsilon"))
        return [(1 - op.attr("norm_coefficient_post")) * moved, mean, squares]

    return _update_each(op, 2, update)


@computes("FlexAttention", domain="ai.onnx.preview")
def flex_attention(op: Node) -> Tensor:
    query, key, value = op.inputs
    precision = types.dtype_of(op.attr("softmax_precision")) if op.attr("softmax_precision") else dtype_of(query)

    def modified(x: Tensor, name: str) -> Tensor:
        if (body := op.attr(name)) is None:
            return x
        (result,) = call_body(body, [cast(x, precision)], op.captures_of(body))
        return widened(result)

    key, value = (raw.Repeat(x, query.shape[1] // x.shape[1], axis=1) for x in (key, value))
    if (scale := op.attr("scale")) is None:
        scale = raw.Rsqrt(raw.Cast(query.shape[3], DstT=query.dtype))
    scores = raw.BatchMatMulV2(query, key, adj_y=True) * scale
    scores = modified(cast(scores, FLOAT64) if precision == FLOAT64 else scores, "score_mod")
    return raw.BatchMatMulV2(cast(modified(raw.Softmax(scores), "prob_mod"), value.dtype), value)
