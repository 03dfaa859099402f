"""Ops that refuse a gradient, even one that would have to cross integers to reach them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

import attrs

from opreg.errors import NotFoundError
from opreg.graph.node import Node, Tensor
from opreg.registry.rules import GRADIENT_RULES, find_rule, gradient


@attrs.frozen
class Refusal:
    """A gradient maker that says why there is none."""

    reason: str

    def __call__(self, op: Node, *grads: Tensor | None) -> NoReturn:
        raise op.locate(NotFoundError(f"{op.type} has no gradient, since {self.reason}"))


QUANTISED = Refusal("it is quantised; differentiate the float model that this one was made from")


def refuse_gradient(refusal: Refusal, *ops: str) -> None:
    for op in ops:
        gradient(op)(refusal)


def _carries_signal(tensor: Tensor) -> bool:
    """Quantised values are narrow integers. Sizes, indices and conditions are not."""
    dtype = tensor.dtype
    if dtype is None or dtype.kind in "fcV":
        return True
    return dtype.kind in "iu" and dtype.itemsize < 8 and tensor.spec.value is None


def check_refusals(nodes: Sequence[Node], active: set[Tensor], outputs: Sequence[Tensor]) -> None:
    """Raises if an output depends on an `active` tensor by way of an op that refuses.

    The walk backwards would stop at the first integer, and so call the gradient zero.
    """
    blamed: dict[Tensor, tuple[Refusal, Node]] = {}
    for node in nodes:
        blame = next((blamed[tensor] for tensor in node.flat_inputs if tensor in blamed), None)
        if blame is None and active.isdisjoint(node.flat_inputs):
            continue
        entry = find_rule(GRADIENT_RULES, node.op_def)
        if entry is not None and entry.value.function is None:
            continue
        if blame is None and entry is not None and isinstance(entry.value.function, Refusal):
            blame = entry.value.function, node
        if blame is not None:
            blamed.update(dict.fromkeys(filter(_carries_signal, node.flat_outputs), blame))
    for refusal, node in (blamed[tensor] for tensor in outputs if tensor in blamed):
        refusal(node)
