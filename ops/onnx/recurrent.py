"""RNN, GRU and LSTM: one product for the inputs of all steps, and then a scan per direction."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import attrs
import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError
from opreg.graph import Node, Tensor
from opreg.ops.control.scans import keeping_shape
from opreg.ops.onnx.common import INT64, arange, cast, computes, move_axis, optional_input, reshape, shape_of
from opreg.shapes import TensorSpec
from opreg.transforms import trace_body

Activation = Callable[[Tensor], Tensor]

# Each with the defaults of the parameters that it takes, alpha and then beta.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[float, ...]]] = {
    "affine": (lambda alpha, beta, x: alpha * x + beta, (1.0, 0.0)),
    "elu": (lambda alpha, x: raw.SelectV2(x > 0, x, alpha * raw.Elu(x)), (1.0,)),
    "hardsigmoid": (lambda alpha, beta, x: raw.ClipByValue(alpha * x + beta, 0, 1), (0.2, 0.5)),
    "leakyrelu": (lambda alpha, x: raw.LeakyRelu(x, alpha=alpha), (0.01,)),
    "relu": (raw.Relu, ()),
    "scaledtanh": (lambda alpha, beta, x: alpha * raw.Tanh(beta * x), (1.0, 1.0)),
    "sigmoid": (raw.Sigmoid, ()),
    "softplus": (raw.Softplus, ()),
    "softsign": (raw.Softsign, ()),
    "tanh": (raw.Tanh, ()),
    "thresholdedrelu": (lambda alpha, x: raw.SelectV2(x > alpha, x, 0), (1.0,)),
}


def _activations(op: Node, defaults: Sequence[str]) -> Iterator[Activation]:
    names = op.attr("activations") or defaults
    if len(names) < len(defaults) or not all(name.lower() in _ACTIVATIONS for name in names):
        raise InvalidArgumentError(f"activations must be {len(defaults)} of {', '.join(_ACTIVATIONS)}, got {names}")
    given = [iter(op.attr(f"activation_{parameter}") or ()) for parameter in ("alpha", "beta")]
    for name in names:
        function, parameters = _ACTIVATIONS[name.lower()]
        yield partial(function, *[next(values, default) for values, default in zip(given, parameters, strict=False)])


@attrs.frozen
class _Direction:
    """One direction's weights. `R` is transposed, and the biases are None if the node has none."""

    op: Node
    R: Tensor
    times_R: Callable[[Tensor], Tensor]
    input_bias: Tensor | None
    recurrent_bias: Tensor | None
    peepholes: Tensor | None
    functions: Sequence[Activation]

    def gate(self, number: int, x: Tensor) -> Tensor:
        limit = self.op.attr("clip")
        return self.functions[number](x if limit is None else raw.ClipByValue(x, -limit, limit))

    def with_biases(self, projected: Tensor) -> Tensor:
        return _plus(projected, None if self.input_bias is None else _plus(self.input_bias, self.recurrent_bias))


def _plus(x: Tensor, y: Tensor | None) -> Tensor:
    return x if y is None else x + y


# From a direction and the product of its inputs and `W`, to what is scanned and the function of one step. That takes
# the state and a row of each, and gives the new state.
Step = Callable[..., Sequence[Tensor]]
Cell = Callable[[_Direction, Tensor], tuple[Sequence[Tensor], Step]]


def _rnn_cell(weights: _Direction, projected: Tensor) -> tuple[Sequence[Tensor], Step]:
    return [weights.with_biases(projected)], lambda h, x: [weights.gate(0, x + weights.times_R(h))]


def _gru_cell(weights: _Direction, projected: Tensor) -> tuple[Sequence[Tensor], Step]:
    cut, is_linear = 2 * weights.R.shape[0], weights.op.attrs.get("linear_before_reset")
    gates_R, new_R = weights.R[:, :cut], weights.R[:, cut:]
    # The candidate's recurrent bias is all that the reset gate may scale.
    biased = weights.with_biases(projected)
    gates, candidates = biased[..., :cut], biased[..., cut:]
    inner_bias = weights.recurrent_bias[cut:] if is_linear and weights.recurrent_bias is not None else None
    if inner_bias is not None and weights.input_bias is not None:
        candidates = projected[..., cut:] + weights.input_bias[cut:]

    def step(h: Tensor, x_gates: Tensor, x_new: Tensor) -> list[Tensor]:
        update, reset = raw.Split(1, weights.gate(0, x_gates + h @ gates_R), num_split=2)
        recurrent = reset * _plus(h @ new_R, inner_bias) if is_linear else (reset * h) @ new_R
        return [(1 - update) * weights.gate(1, x_new + recurrent) + update * h]

    return [gates, candidates], step


def _lstm_cell(weights: _Direction, projected: Tensor) -> tuple[Sequence[Tensor], Step]:
    peepholes = None if weights.peepholes is None else raw.Split(0, weights.peepholes, num_split=3)

    def gate(x: Tensor, peephole: int, c: Tensor) -> Tensor:
        return weights.gate(0, x if peepholes is None else x + peepholes[peephole] * c)

    def step(h: Tensor, c: Tensor, x: Tensor) -> list[Tensor]:
        i, o, f, new = raw.Split(1, x + weights.times_R(h), num_split=4)
        let_in = gate(i, 0, c)
        kept = 1 - let_in if weights.op.attr("input_forget") else gate(f, 2, c)
        c = kept * c + let_in * weights.gate(1, new)
        return [gate(o, 1, c) * weights.functions[2](c), c]

    return [weights.with_biases(projected)], step


def _scan(
    step: Step, state: Sequence[Tensor], rows: Sequence[Tensor], is_live: Tensor | None, reverse: bool
) -> list[Tensor]:
    """Every `h`, and the last state. Where a sample is not live, its state waits and its `h` is zero."""
    scanned = [*rows] if is_live is None else [*rows, is_live]

    def one_round(*inputs: Tensor) -> list[Tensor]:
        old = inputs[: len(state)]
        new = list(map(keeping_shape, step(*inputs[: len(state) + len(rows)]), old))
        if is_live is None:
            return [*new, new[0]]
        waiting = [keeping_shape(raw.SelectV2(inputs[-1], a, b), b) for a, b in zip(new, old, strict=True)]
        return [*waiting, raw.SelectV2(inputs[-1], new[0], 0)]

    specs = [*(x.spec for x in state), *(TensorSpec(x.shape[1:], x.dtype) for x in scanned)]
    final, outputs = raw.Scan(
        state, scanned, [], [], body=trace_body(one_round, specs), num_collected=1, reverse=reverse
    )
    return [*outputs, *final]


# From "W" or "R" and a direction, to the function that multiplies rows by those weights.
Multiplier = Callable[[str, int], Callable[[Tensor], Tensor]]


def _recurrent(
    op: Node, cell: Cell, functions: Sequence[str], states: Sequence[str], multiplier: Multiplier | None = None
) -> list[Tensor]:
    is_batch_first, count = op.attrs.get("layout"), 2 if op.attr("direction") == "bidirectional" else 1
    x, W, R, B, lengths = op.inputs[:5]
    x = move_axis(x, 0, 1) if is_batch_first else x
    (steps, batch, features), P = raw.Unpack(shape_of(x), num=3), optional_input(op, "P")
    is_live = None
    if lengths is not None:
        lengths = cast(lengths, INT64)[:, None]
        fits = raw.LogicalAnd(lengths >= 0, lengths <= steps)
        lengths = raw.Guard(lengths, fits, message="sequence_lens must lie between 0 and the length of X")
        is_live = arange(0, steps)[:, None, None] < lengths
    activations, matrix = list(_activations(op, [*functions] * count)), reshape(x, [steps * batch, features])

    def first_state(name: str, number: int) -> Tensor:
        if (given := optional_input(op, name)) is None:
            return raw.Fill([batch, shape_of(R)[2]], np.zeros((), x.dtype))
        return given[:, number] if is_batch_first else given[number]

    results = []
    for number in range(count):
        input_bias, bias = (None, None) if B is None else raw.Split(0, B[number], num_split=2)
        peepholes, own = None if P is None else P[number], activations[number * len(functions) :]
        turned = raw.Transpose(R[number], [1, 0])
        times_W = multiplier("W", number) if multiplier else partial(raw.MatMul, b=W[number], transpose_b=True)
        times_R = multiplier("R", number) if multiplier else partial(raw.MatMul, b=turned)
        weights = _Direction(op, turned, times_R, input_bias, bias, peepholes, own)
        projected = reshape(times_W(matrix), [steps, batch, shape_of(W)[1]])
        rows, step = cell(weights, projected)
        state = [first_state(name, number) for name in states]
        every, *final = _scan(step, state, rows, is_live, reverse=number == 1 or op.attr("direction") == "reverse")
        if lengths is not None:  # As in ONNX Runtime, a sample with no steps does not keep its first state.
            final = [raw.SelectV2(lengths > 0, part, 0) for part in final]
        results.append([every, *final])
    every_h, *last = zip(*results, strict=True)
    Y = raw.Pack(every_h, axis=1)
    finals = [raw.Pack(parts, axis=1 if is_batch_first else 0) for parts in last]
    return [move_axis(Y, 2, 0) if is_batch_first else Y, *finals]


@computes("RNN")
def rnn(op: Node) -> list[Tensor]:
    return _recurrent(op, _rnn_cell, ["Tanh"], ["initial_h"])


@computes("GRU")
def gru(op: Node) -> list[Tensor]:
    return _recurrent(op, _gru_cell, ["Sigmoid", "Tanh"], ["initial_h"])


@computes("LSTM")
def lstm(op: Node, multiplier: Multiplier | None = None) -> list[Tensor]:
    return _recurrent(op, _lstm_cell, ["Sigmoid", "Tanh", "Tanh"], ["initial_h", "initial_c"], multiplier)
