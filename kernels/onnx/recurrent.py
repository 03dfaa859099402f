"""RNN, GRU and LSTM. onnx's reference implementation ignores `sequence_lens`, `activations` and `clip`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from opreg.errors import InvalidArgumentError
from opreg.kernels.common import check_in_range
from opreg.kernels.onnx.arithmetic import working_dtype
from opreg.schema.arrays import Array

# Each with the defaults of the parameters that it takes, alpha and then beta.
_ACTIVATIONS: dict[str, tuple[Callable[..., Any], tuple[float, ...]]] = {
    "affine": (lambda alpha, beta, x: alpha * x + beta, (1.0, 0.0)),
    "elu": (lambda alpha, x: np.where(x >= 0, x, alpha * np.expm1(np.minimum(x, 0))), (1.0,)),
    "hardsigmoid": (lambda alpha, beta, x: np.clip(alpha * x + beta, 0, 1), (0.2, 0.5)),
    "leakyrelu": (lambda alpha, x: np.where(x >= 0, x, alpha * x), (0.01,)),
    "relu": (lambda x: np.maximum(x, 0), ()),
    "scaledtanh": (lambda alpha, beta, x: alpha * np.tanh(beta * x), (1.0, 1.0)),
    "sigmoid": (lambda x: np.exp(-np.logaddexp(0, -x)), ()),
    "softplus": (lambda x: np.logaddexp(0, x), ()),
    "softsign": (lambda x: x / (1 + np.abs(x)), ()),
    "tanh": (np.tanh, ()),
    "thresholdedrelu": (lambda alpha, x: np.where(x > alpha, x, 0), (1.0,)),
}


class _Cell(NamedTuple):
    """One direction. Its steps take `x @ W.T` with its bias, and the state, and give the new state."""

    R: Array
    bias: Array
    peepholes: Array
    functions: list[Callable[[Array], Array]]
    attrs: Mapping[str, Any]

    def gate(self, number: int, x: Array) -> Array:
        limit = self.attrs["clip"]
        return self.functions[number](x if limit is None else np.clip(x, -limit, limit))

    def rnn(self, x: Array, h: Array) -> tuple[Array, ...]:
        return (self.gate(0, x + h @ self.R.T + self.bias),)

    def gru(self, x: Array, h: Array) -> tuple[Array, ...]:
        cut = 2 * h.shape[1]
        z, r = np.split(self.gate(0, x[:, :cut] + h @ self.R[:cut].T + self.bias[:cut]), 2, 1)
        R, bias = self.R[cut:].T, self.bias[cut:]
        recurrent = r * (h @ R + bias) if self.attrs["linear_before_reset"] else (r * h) @ R + bias
        return ((1 - z) * self.gate(1, x[:, cut:] + recurrent) + z * h,)

    def lstm(self, x: Array, h: Array, c: Array) -> tuple[Array, ...]:
        (i, o, f, new), (p_i, p_o, p_f) = np.split(x + h @ self.R.T + self.bias, 4, 1), np.split(self.peepholes, 3)
        i = self.gate(0, i + p_i * c)
        c = (1 - i if self.attrs["input_forget"] else self.gate(0, f + p_f * c)) * c + i * self.gate(1, new)
        return self.gate(0, o + p_o * c) * self.functions[2](c), c


def _functions(attrs: Mapping[str, Any], defaults: list[str]) -> Iterator[Callable[[Array], Array]]:
    names, given = attrs["activations"] or defaults, [iter(attrs[f"activation_{p}"] or ()) for p in ("alpha", "beta")]
    if len(names) < len(defaults) or not all(name.lower() in _ACTIVATIONS for name in names):
        raise InvalidArgumentError(f"activations must be {len(defaults)} of {', '.join(_ACTIVATIONS)}, got {names}")
    for name in names:
        function, parameters = _ACTIVATIONS[name.lower()]
        yield partial(function, *[next(values, default) for values, default in zip(given, parameters, strict=False)])


def _recurrent(step: Callable[..., tuple[Array, ...]], defaults: list[str], states: list[str]) -> Callable[..., Any]:
    def recurrent(X: Array, attrs: Mapping[str, Any]) -> tuple[Array | None, ...]:
        is_batch_first, dtype = attrs.get("layout"), working_dtype(X)

        def read(name: str, *shape: int) -> Array:
            return np.zeros(shape, dtype) if attrs.get(name) is None else attrs[name].astype(dtype)

        x, W, R = (X.swapaxes(0, 1) if is_batch_first else X).astype(dtype), read("W"), read("R")
        (steps, batch, _), (directions, rows, hidden) = x.shape, R.shape
        lengths = np.full(batch, steps) if attrs["sequence_lens"] is None else attrs["sequence_lens"]
        check_in_range("sequence_lens", lengths, steps + 1)
        leading = (batch, directions) if is_batch_first else (directions, batch)
        final = [read(name, *leading, hidden) for name in states]
        B, P = read("B", directions, 2 * rows), read("P", directions, 3 * hidden)
        functions, Y = (
            list(_functions(attrs, defaults * directions)),
            np.zeros((steps, directions, batch, hidden), dtype),
        )
        for d in range(directions):
            cell, inputs = (
                _Cell(R[d], B[d, rows:], P[d], functions[d * len(defaults) :], attrs),
                x @ W[d].T + B[d, :rows],
            )
            state = [part[:, d] if is_batch_first else part[d] for part in final]
            for t in range(steps)[:: -1 if d or attrs["direction"] == "reverse" else 1]:
                is_live = (t < lengths)[:, None]
                for part, new in zip(state, step(cell, inputs[t], *state), strict=True):
                    np.copyto(part, new, where=is_live)
                np.copyto(Y[t, d], state[0], where=is_live)
            for part in state:
                part[lengths == 0] = 0  # As in ONNX Runtime.
        results = [Y.transpose(2, 0, 1, 3) if is_batch_first else Y, *final]
        return tuple(y.astype(X.dtype, copy=False) if i < attrs["num_outputs"] else None for i, y in enumerate(results))

    return recurrent


KERNELS: dict[str, Callable[..., Any]] = {
    "RNN": _recurrent(_Cell.rnn, ["Tanh"], ["initial_h"]),
    "GRU": _recurrent(_Cell.gru, ["Sigmoid", "Tanh"], ["initial_h"]),
    "LSTM": _recurrent(_Cell.lstm, ["Sigmoid", "Tanh", "Tanh"], ["initial_h", "initial_c"]),
}
