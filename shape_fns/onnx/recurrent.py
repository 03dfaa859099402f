"""RNN, GRU and LSTM."""

from __future__ import annotations

from typing import Any

from opreg.errors import InvalidArgumentError
from opreg.shape_fns.onnx.common import expect, listed, rule
from opreg.shapes import InferenceContext, Shape

_GATES = {"onnx::RNN": 1, "onnx::GRU": 3, "onnx::LSTM": 4}
_DIRECTIONS = {"forward": 1, "reverse": 1, "bidirectional": 2}


@rule("RNN GRU LSTM")
def recurrent_shape(c: InferenceContext) -> tuple[Any, ...]:
    if (directions := _DIRECTIONS.get(c.attr("direction"))) is None:
        raise InvalidArgumentError(f"direction must be one of {', '.join(_DIRECTIONS)}, got {c.attr('direction')!r}")
    is_batch_first = c.attr("layout", 0)
    steps, batch, features = c.with_rank(c.input("X"), 3)
    if is_batch_first:
        steps, batch = batch, steps
    hidden = c.attr("hidden_size") or c.with_rank(c.input("R"), 3)[2]
    rows = _GATES[c.op_def.name] * hidden
    expect(c, "W", [directions, rows, features])
    expect(c, "R", [directions, rows, hidden])
    expect(c, "B", [directions, 2 * rows])
    expect(c, "P", [directions, 3 * hidden])
    expect(c, "sequence_lens", [batch])
    state = Shape.of((batch, directions, hidden) if is_batch_first else (directions, batch, hidden))
    expect(c, "initial_h", state)
    expect(c, "initial_c", state)
    return listed(c, [batch, steps] + state[1:] if is_batch_first else [steps] + state, state, state)
