"""The bodies of a checked graph as its nodes see them, and the ways in and out of them."""

from __future__ import annotations

from collections.abc import Sequence

from opreg.graph.body_inference import InferredBody, inferred_bodies
from opreg.graph.graph import Graph
from opreg.graph.node import Node, Tensor


class Bodies:
    """Infers each body once, so that all who look into it speak of the same nodes."""

    def __init__(self) -> None:
        self._inferred: dict[Node, list[InferredBody]] = {}
        self._owners: dict[Graph, tuple[Node, InferredBody]] = {}

    def of(self, node: Node) -> Sequence[InferredBody]:
        if not node.bodies or node.op_def.is_opaque:
            return ()
        if node not in self._inferred:
            self._inferred[node] = inferred_bodies(node)
            self._owners.update((body.graph, (node, body)) for body in self._inferred[node])
        return self._inferred[node]

    def path(self, node: Node) -> list[Node]:
        """From the outermost node that holds `node`, down to itself."""
        return [*self.path(self._owners[node.graph][0]), node] if node.graph in self._owners else [node]

    def failing(self, node: Node) -> list[Node]:
        """From a node that fails, down to the one in its bodies that is to blame."""
        failure = next((body.failure for body in self.of(node) if body.failure is not None), None)
        return [node, *self.failing(failure.node)] if failure is not None and node.error is not None else [node]

    def passed_as(self, placeholder: Tensor) -> Sequence[Tensor]:
        """The outer tensors that an input of a body may come from; none, for an input of the whole graph."""
        if placeholder.graph not in self._owners:
            return ()
        node, body = self._owners[placeholder.graph]
        for inner, outer in zip(body.graph.captured, node.captures_of(body.body), strict=True):
            if inner is placeholder:
                return [outer]
        # A body's inputs and its node's operands line up at their ends.
        operands = node.flat_inputs[: len(node.flat_inputs) - len(node.captures)]
        position = body.graph.inputs.index(placeholder) - len(body.graph.inputs) + len(operands)
        return [operands[position]] if position >= 0 else []

    def returned_as(self, tensor: Tensor) -> list[Tensor]:
        """The results of bodies that an output of their node may come from."""
        position = tensor.index - len(tensor.op.flat_outputs)
        working = [body.graph.outputs for body in self.of(tensor.op) if body.failure is None]
        return [outputs[position] for outputs in working if -position <= len(outputs)]


def body_name(node: Node, body: InferredBody) -> str:
    """The attr that holds it, such as `then_branch`."""
    for name, value in node.attrs.items():
        if value is body.body:
            return name
        if isinstance(value, list | tuple) and any(item is body.body for item in value):
            return f"{name}[{[item is body.body for item in value].index(True)}]"
    return "body"
