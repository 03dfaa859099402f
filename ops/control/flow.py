"""Branches and loops, as TensorFlow's graphs have them. Their attrs are bodies, made with `Graph(parent)`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

from opreg import builtin_ops as raw
from opreg.errors import NotFoundError
from opreg.graph import Graph, Node, Tensor
from opreg.registry import declare_op, gradient, register_op
from opreg.transforms import call_body, gradients, trace_body
from opreg.transforms.gradients import may_differ_between_runs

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
declare_op(
    "PreventGradient",
    ["input: T"],
    ["output: T"],
    ["T: type", "message: string = ''"],
    doc="Its input. Asking for a gradient through it is an error that shows `message`.",
)


@gradient("While")
@gradient("PreventGradient")
def refuse_gradient(op: Node, *grads: Any) -> NoReturn:
    because = op.attrs.get("message") or "gradients do not flow through it"
    raise op.locate(NotFoundError(f"{op.type} has no gradient: {because}"))


def _backward_branch(op: Node, branch: Graph, grads: Sequence[Tensor | None], wanted: Sequence[int]) -> Graph:
    """A body that runs the branch again, and gives the gradients of the `wanted` among the inputs and the captures."""
    inputs, first = op.inputs[1], op.bodies.index(branch)
    start = len(inputs) + sum(len(earlier.captured) for earlier in op.bodies[:first])

    def backward() -> list[Tensor]:
        # One tensor may be several operands, and each has a gradient of its own.
        operands = [raw.Identity(x) if i in wanted else x for i, x in enumerate([*inputs, *op.captures])]
        ys = call_body(branch, operands[: len(inputs)], operands[start : start + len(branch.captured)])
        seeded = [position for position, grad in enumerate(grads) if grad is not None]
        xs = [operands[position] for position in wanted]
        found = gradients([ys[i] for i in seeded], xs, [grads[i] for i in seeded])
        return [raw.ZerosLike(x) if grad is None else grad for x, grad in zip(xs, found, strict=True)]

    return trace_body(backward)


@gradient("If")
@gradient("Case")
def branch_grad(op: Node, grads: Sequence[Tensor | None]) -> tuple[None, list[Tensor | None], list[Tensor | None]]:
    if may_differ_between_runs(op):
        raise op.locate(NotFoundError(f"{op.type} has no gradient where a branch is stateful"))
    choice, inputs = op.inputs
    operands = [*inputs, *op.captures]
    wanted = [position for position, x in enumerate(operands) if x.dtype is not None and x.dtype.kind == "f"]
    dtypes = [operands[position].dtype for position in wanted]

    def backward(branch: Graph) -> Graph:
        return _backward_branch(op, branch, grads, wanted)

    if op.type == "Case":
        found = raw.Case(choice, [], Tout=dtypes, branches=list(map(backward, op.attr("branches"))))
    else:
        then_branch, else_branch = backward(op.attr("then_branch")), backward(op.attr("else_branch"))
        found = raw.If(choice, [], Tout=dtypes, then_branch=then_branch, else_branch=else_branch)
    by_position = dict(zip(wanted, found, strict=True))
    per_operand: list[Tensor | None] = [by_position.get(position) for position in range(len(operands))]
    return None, per_operand[: len(inputs)], per_operand[len(inputs) :]
