"""Branches and loops, as TensorFlow's graphs have them. Their attrs are bodies, made with `Graph(parent)`."""

from __future__ import annotations

from typing import Any, NoReturn

from opreg import raw_ops
from opreg.errors import NotFoundError
from opreg.graph import Graph, Node, convert_to_tensor, gradients
from opreg.graph.copying import Copier
from opreg.registry import gradient, register_op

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
)
register_op(
    "Case",
    ["branch_index: int32  # A scalar. One that is out of range picks the last branch.", "input: Tin"],
    ["output: Tout"],
    [*_BRANCH_TYPES, "branches: list(func) >= 1"],
    doc="`branches[branch_index](input)`.",
    stateful=True,
)
register_op(
    "While",
    ["input: T"],
    ["output: T"],
    ["T: list(type) >= 0", "cond: func", "body: func"],
    doc="Replaces `input` by `body(input)` for as long as `cond(input)` holds. Shapes may change on the way.",
    stateful=True,
)
register_op(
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


def _has_state(op: Node) -> bool:
    """Whether a second run of the branches might give other values."""
    nodes = [node for node in op.graph.with_inner_nodes(op) if node.flat_outputs and not node.op_def.graph_attrs]
    return any(node.op_def.stateful and node.type != "CheckNumerics" for node in nodes)


def _backward_branch(op: Node, branch: Graph, seeds: dict[int, Any], wanted: list[int]) -> Graph:
    """From the branch's inputs and then `seeds`, the gradients of the `wanted` inputs. It runs the branch again."""
    copier = Copier(body := Graph(op.graph), lenient=False)
    for inner, outer in zip(branch.inputs, op.inputs[1], strict=True):
        copier.copy_input(inner.op, outer.spec)
    xs, grad_ys = [body.inputs[position] for position in wanted], [body.add_input(s.spec) for s in seeds.values()]
    for node in branch.nodes:
        if node not in copier.nodes:
            copier.copy(node)
    found = gradients([copier.tensors[branch.outputs[position]] for position in seeds], xs, grad_ys)
    with body:
        pairs = zip(xs, found, strict=True)
        body.outputs = [raw_ops.ZerosLike(x) if grad is None else convert_to_tensor(grad) for x, grad in pairs]
    return body


@gradient("If")
@gradient("Case")
def branch_grad(op: Node, grads: list[Any]) -> Any:
    if op.captures or _has_state(op):
        raise op.locate(NotFoundError(f"{op.type} has no gradient where a branch is stateful or reads outer tensors"))
    choice, inputs = op.inputs
    seeds = {position: grad for position, grad in enumerate(grads) if grad is not None}
    wanted = [position for position, x in enumerate(inputs) if x.dtype is not None and x.dtype.kind == "f"]
    names = op.op_def.graph_attrs
    branches = op.attrs.get("branches") or [op.attr(name) for name in names]
    bodies = [_backward_branch(op, branch, seeds, wanted) for branch in branches]
    attrs = {"branches": bodies} if op.type == "Case" else dict(zip(names, bodies, strict=True))
    found = getattr(raw_ops, op.type)(
        choice, [*inputs, *seeds.values()], Tout=[inputs[i].dtype for i in wanted], **attrs
    )
    by_position = dict(zip(wanted, found, strict=True))
    return None, [by_position.get(position) for position in range(len(inputs))]
