"""The primitives that branch and loop. Their attrs are bodies, made with `trace_body` or `Graph(parent)`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import NotFoundError
from opreg.graph import Node, Tensor, core_ops
from opreg.registry import declare_op, gradient, register_op
from opreg.shapes import TensorSpec
from opreg.transforms import call_body, decomposition, trace_body

_BRANCH_TYPES = ["Tin: list(type) >= 0", "Tout: list(type) >= 0"]

register_op(
    "If",
    [
        "cond: Tcond  # A scalar holds unless it is zero or an empty string; any other tensor, unless empty.",
        "input: Tin",
    ],
    ["output: Tout"],
    ["Tcond: type", *_BRANCH_TYPES, "then_branch: func", "else_branch: func"],
    doc="`then_branch(input) if cond else else_branch(input)`.",
    stateful=True,
    pure=True,
)
register_op(
    "Case",
    ["branch_index: int32  # A scalar. One that is out of range picks the last branch.", "input: Tin"],
    ["output: Tout"],
    [*_BRANCH_TYPES, "branches: list(func) >= 1"],
    doc="`branches[branch_index](input)`.",
    stateful=True,
    pure=True,
)
register_op(
    "While",
    ["input: T"],
    ["output: T"],
    ["T: list(type) >= 0", "cond: func", "body: func"],
    doc="Replaces `input` by `body(input)` for as long as `cond(input)` holds. Shapes may change on the way.",
    stateful=True,
    pure=True,
)

_STATE = "state: N * any  # What the first round is given. Shapes may change from round to round."
_RESULTS = ["final: N * any  # What the last round left.", "collected: num_collected * any"]
_COLLECTING = [
    "N: int >= 0",
    "body: func",
    "num_collected: int >= 0 = 0  # The body's last results, which are stacked over the rounds.",
    "joined: list(int) = []  # The positions of those that are concatenated along their first axis instead.",
]

register_op(
    "Loop",
    ["limit: int64?  # The most rounds.", "go: bool?  # Whether there is a first round.", _STATE],
    _RESULTS,
    _COLLECTING,
    doc="Repeats `go, *state, *results = body(*state)` while `go` holds. Without `go`, the body gives none either.",
    stateful=True,
    pure=True,
)
register_op(
    "Scan",
    [
        _STATE,
        "rows: R * any  # Each round is given one row of each.",
        "pieces: P * any  # Each round is given as many rows of each as its `lengths` say.",
        "lengths: P * int64",
    ],
    _RESULTS,
    [*_COLLECTING, "R: int >= 0", "P: int >= 0", "reverse: bool = false  # Goes backwards; results keep their places."],
    doc="Does `*state, *results = body(*state, *row, *piece)` once per row.",
    stateful=True,
    pure=True,
)
declare_op(
    "PreventGradient",
    ["input: T"],
    ["output: T"],
    ["T: type", "message: string = ''"],
    doc="Its input. Asking for a gradient through it is an error that shows `message`.",
)


@gradient("PreventGradient")
def refuse_gradient(op: Node, grad: Tensor) -> NoReturn:
    because = op.attr("message") or "gradients do not flow through it"
    raise op.locate(NotFoundError(f"{op.type} has no gradient: {because}"))


def any_shape(tensors: Sequence[Tensor]) -> list[TensorSpec]:
    """Inputs for a body that is written out from another. The node that gets it infers it for the real shapes."""
    return [TensorSpec(None, tensor.dtype) for tensor in tensors]


def is_passed_on(result: Tensor, argument: Tensor) -> bool:
    while result.op.type in (core_ops.IDENTITY, "onnx::Identity") and result.op.error is None:
        result = result.op.inputs[0]
    return result is argument


def _as_bool(condition: Tensor, rank: int | None) -> Tensor:
    """What `If` and `While` take for true."""
    if rank:
        return raw.Greater(raw.Size(condition, out_type="int64"), 0)
    condition = raw.Reshape(condition, np.zeros(0, np.int64))
    return condition if condition.dtype == np.bool_ else raw.NotEqual(condition, raw.ZerosLike(condition))


@decomposition("While")
def while_as_loop(op: Node) -> list[Tensor]:
    """TensorFlow hands what a body reads from round to round. Here that is captured, so a gradient keeps no copies."""
    (inputs,), cond, body = op.inputs, op.attr("cond"), op.attr("body")
    changing = [i for i, pair in enumerate(zip(body.outputs, body.inputs, strict=True)) if not is_passed_on(*pair)]

    def with_state(state: Sequence[Tensor]) -> list[Tensor]:
        changed = dict(zip(changing, state, strict=True))
        return [changed.get(position, tensor) for position, tensor in enumerate(inputs)]

    (starts,) = call_body(cond, inputs, op.captures_of(cond))

    def one_round(*state: Tensor) -> list[Tensor]:
        results = call_body(body, with_state(state), op.captures_of(body))
        following = [results[position] for position in changing]
        (goes_on,) = call_body(cond, with_state(following), op.captures_of(cond))
        return [_as_bool(goes_on, starts.ndim), *following]

    initial = [inputs[position] for position in changing]
    final, _ = raw.Loop(None, _as_bool(starts, starts.ndim), initial, body=trace_body(one_round, any_shape(initial)))
    return with_state(final)
