"""The gradient of `If` and `Case`: the same choice, among bodies that run a branch again and then backwards."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import NotFoundError
from opreg.graph import Graph, Node, Tensor, convert_to_tensor
from opreg.graph.body_inference import inferred_bodies
from opreg.graph.scopes import within
from opreg.ops.control.contributions import Access, Contribution, as_gradient, contribution, nothing
from opreg.ops.control.derivative import Derivative, given_gradient, per_capture
from opreg.ops.types import Gradient, Gradients
from opreg.registry import gradient
from opreg.schema.dtypes import VARIANT
from opreg.transforms import call_body, trace_body
from opreg.transforms.bodies import extend
from opreg.transforms.gradients import is_wanted, may_differ_between_runs

# An operand: the position of an input, or a captured tensor.
Key = int | Tensor


class _Branch(Derivative):
    """`draws` are the results of stateful nodes that the gradient reads, which no second run would give again."""

    def __init__(self, op: Node, body: Graph, wanted: Mapping[Key, Tensor], grads: Mapping[int, Tensor]) -> None:
        super().__init__(op, body, [tensor.spec for tensor in op.inputs[1]])
        operands: dict[Key, Tensor] = dict([*enumerate(self.inputs), *self.captured.items()])
        xs = {key: x for key, x in operands.items() if key in wanted}
        found = self.differentiate(grads, list(xs.values()))
        self.dense = {key for key, x in xs.items() if isinstance(found[x], Tensor)}
        self.parts: dict[Key, Contribution] = {k: within(self.graph, contribution)(found[x], x) for k, x in xs.items()}
        self.tensors = [tensor for parts in self.parts.values() for part in parts.values() for tensor in part]
        stateful = set(filter(may_differ_between_runs, self.forward))
        self.nodes, self.draws = self.cut(self.tensors, lambda tensor: tensor.op in stateful)


def _branch_attrs(op: Node, bodies: Sequence[Graph]) -> dict[str, Graph | Sequence[Graph]]:
    return {"branches": bodies} if op.type == "Case" else {"then_branch": bodies[0], "else_branch": bodies[1]}


def _stand_in(tensor: Tensor) -> Tensor:
    """What a branch gives in place of another's draw."""
    if tensor.dtype is None or (tensor.dtype == VARIANT and tensor.ndim != 0):
        raise NotFoundError(f"a stateful branch has no gradient here, since it would have to keep {tensor!r}")
    if tensor.dtype == VARIANT:
        return raw.TensorListReserve(-1, 0, element_dtype="float32")
    filler = b"" if tensor.dtype.hasobject else 0
    return convert_to_tensor(np.full([0] * (tensor.ndim or 0), filler, tensor.dtype))


def _keep_draws(op: Node, bodies: Sequence[Graph], branches: Sequence[_Branch | None]) -> dict[Tensor, Tensor]:
    """Makes each draw an output of `op`."""
    draws = [tensor for branch in branches if branch for tensor in branch.draws]
    if not draws:
        return {}

    def forward(body: Graph, branch: _Branch | None, *inputs: Tensor) -> list[Tensor]:
        own = branch.draws if branch else []
        outputs = branch.copy_forward(inputs, own) if branch else call_body(body, inputs, op.captures_of(body))
        kept = dict(zip(own, outputs[len(body.outputs) :], strict=True))
        return outputs[: len(body.outputs)] + [kept[draw] if draw in kept else _stand_in(draw) for draw in draws]

    specs = [tensor.spec for tensor in op.inputs[1]]
    longer = [trace_body(partial(forward, *pair), specs) for pair in zip(bodies, branches, strict=True)]
    dtypes = [*op.attr("Tout"), *(draw.dtype for draw in draws)]
    return dict(zip(draws, extend(op, Tout=dtypes, **_branch_attrs(op, longer)), strict=True))


@gradient("If")
@gradient("Case")
def branch_grad(op: Node, output_grads: Sequence[Tensor | None]) -> Gradients:
    choice, inputs = op.inputs
    operands: dict[Key, Tensor] = {**dict(enumerate(inputs)), **{tensor: tensor for tensor in op.captures}}
    wanted = {key: x for key, x in operands.items() if is_wanted(x)}
    pairs = enumerate(map(given_gradient, op.flat_outputs, output_grads))
    grads = {position: grad for position, grad in pairs if grad is not None}
    bodies = op.attr("branches") if op.type == "Case" else [op.attr("then_branch"), op.attr("else_branch")]
    working = {inferred.body for inferred in inferred_bodies(op) if inferred.failure is None}
    branches = [_Branch(op, body, wanted, grads) if body in working else None for body in bodies]
    live = [branch for branch in branches if branch]
    kept = _keep_draws(op, bodies, branches)
    # Every backward branch gives an entry for each way in which any branch read an operand.
    entries = list(
        dict.fromkeys((key, access) for branch in live for key, parts in branch.parts.items() for access in parts)
    )

    def backward(branch: _Branch | None) -> list[Tensor]:
        if branch is None:
            return [tensor for key, access in entries for tensor in nothing(wanted[key], access)]
        given = dict(zip(branch.inputs, inputs, strict=True)) | kept
        given |= {seed: grads[position] for position, seed in branch.seeds.items()}
        copies = dict(zip(branch.tensors, branch.copy_backward(branch.nodes, given, branch.tensors), strict=True))
        outputs: list[Tensor] = []
        for key, access in entries:
            own = branch.parts.get(key, {}).get(access)
            outputs += nothing(wanted[key], access) if own is None else [copies[tensor] for tensor in own]
        return outputs

    found: dict[Key, Gradient | None] = {}
    if entries:
        backward_bodies = [trace_body(partial(backward, branch)) for branch in branches]
        dtypes = [d for key, access in entries for d in ([] if access is None else ["int64"]) + [wanted[key].dtype]]
        results = iter(getattr(raw, op.type)(choice, [], Tout=dtypes, **_branch_attrs(op, backward_bodies)))
        parts: dict[Key, dict[Access, list[Tensor]]] = {}
        for key, access in entries:
            parts.setdefault(key, {})[access] = [next(results) for _ in range(1 if access is None else 2)]
        for key, own in parts.items():
            found[key] = as_gradient(own, wanted[key], is_sparse=not any(key in branch.dense for branch in live))
    captured = {key: grad for key, grad in found.items() if isinstance(key, Tensor)}
    return None, [found.get(position) for position in range(len(inputs))], per_capture(op, captured)
