"""A body with its gradient beside it, from which a forward and a backward body are then cut."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from opreg.graph import Graph, Node, Tensor, core_ops
from opreg.graph.copying import ancestors, effects_of
from opreg.graph.scopes import within
from opreg.ops.types import Gradient
from opreg.shapes import TensorSpec
from opreg.transforms import call_body, gradients
from opreg.transforms.bodies import copy_nodes, new_body


def given_gradient(output: Tensor, grad: Tensor | None) -> Tensor | None:
    """None in place of the zeros that a gradient maker is given for an output that nothing used."""
    is_filler = grad is not None and grad.op.type == core_ops.ZEROS_LIKE and grad.op.inputs[0] is output
    return None if is_filler else grad


class Derivative:
    """One of `op`'s bodies, inferred for these inputs in a `graph` that no node will hold."""

    def __init__(self, op: Node, body: Graph, specs: Sequence[TensorSpec]) -> None:
        self.graph: Graph = new_body(specs)
        self.inputs = self.graph.inputs
        self.captured = {outer: self.graph.adopt(outer) for outer in op.captures_of(body)}
        self.results = within(self.graph, call_body)(body, self.inputs, op.captures_of(body))
        self.forward = self.graph.nodes
        self._effects = effects_of(self.graph)
        self.seeds: dict[int, Tensor] = {}  # What stands for the gradient of each result.

    def differentiate(self, seeded: Iterable[int], xs: Sequence[Tensor]) -> dict[Tensor, Gradient | None]:
        """The gradients of `xs`, given those of the results at the positions `seeded`."""
        for position in seeded:
            result = self.results[position]
            self.seeds[position] = self.graph.add_input(TensorSpec.of(result.shape, result.dtype))
        ys = [self.results[position] for position in self.seeds]
        return dict(zip(xs, gradients(ys, list(xs), list(self.seeds.values())), strict=True))

    def cut(self, tensors: Iterable[Tensor], is_given: Callable[[Tensor], bool]) -> tuple[list[Node], list[Tensor]]:
        """The nodes that compute `tensors` from placeholders and what `is_given`, and those of the latter they read."""
        forward = set(self.forward)
        nodes: set[Node] = set()
        given: dict[Tensor, None] = {}
        pending: list[Tensor | Node] = list(tensors)
        while pending:
            item = pending.pop()
            node = item if isinstance(item, Node) else item.op
            if isinstance(item, Tensor) and is_given(item):
                given[item] = None
            elif node not in nodes and node.type != core_ops.PLACEHOLDER:
                nodes.add(node)
                # The forward run has made its own checks.
                pending += [*node.flat_inputs, *(before for before in node.control_inputs if before not in forward)]
        return sorted(nodes, key=lambda node: node.index), sorted(given, key=lambda t: (t.op.index, t.index))

    def copy_backward(
        self, nodes: Sequence[Node], given: Mapping[Tensor, Tensor], tensors: Sequence[Tensor]
    ) -> list[Tensor]:
        """Adds `nodes` to the current graph, and gives the copies of `tensors`."""
        read = {tensor for node in nodes for tensor in node.flat_inputs}.union(tensors)
        outer = {inner: tensor for tensor, inner in self.graph.outer_tensors.items()} | dict(given)
        copies = copy_nodes(nodes, {inner: tensor for inner, tensor in outer.items() if inner in read})
        return [copies[tensor] for tensor in tensors]

    def copy_forward(self, inputs: Sequence[Tensor], extra: Sequence[Tensor]) -> list[Tensor]:
        """Adds the body's nodes to the current graph, and gives its results and then the copies of `extra`."""
        outputs = [*self.results, *extra]
        given = dict(zip(self.inputs, inputs, strict=True)) | {inner: outer for outer, inner in self.captured.items()}
        copies = copy_nodes(ancestors([*(tensor.op for tensor in outputs), *self._effects]), given)
        return [copies[tensor] for tensor in outputs]


def per_capture(op: Node, grads: Mapping[Tensor, Gradient | None]) -> list[Gradient | None]:
    """One entry for each of the node's captures, which may list a tensor several times."""
    remaining = dict(grads)
    return [remaining.pop(tensor, None) for tensor in op.captures]
