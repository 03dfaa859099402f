"""Copies nodes into another graph, which infers them afresh: how `check`, plans and bodies learn from new inputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from opreg.errors import OpError
from opreg.graph import core_ops
from opreg.graph.composite import map_leaves
from opreg.graph.graph import Graph
from opreg.graph.node import Node, Tensor
from opreg.registry.binding import map_args
from opreg.schema.arrays import Array
from opreg.shapes.spec import TensorSpec
from opreg.shapes.symbols import SymbolTable


def ancestors(roots: Iterable[Node], stop_at: Iterable[Node] = ()) -> list[Node]:
    """The nodes that `roots` need, in an order they can run in. The inputs of those in `stop_at` are not followed."""
    seen, stops = set(roots), set(stop_at)
    pending = list(seen)
    while pending:
        node = pending.pop()
        if node not in stops:
            for source in (*[tensor.op for tensor in node.flat_inputs], *node.control_inputs):
                if source not in seen:
                    seen.add(source)
                    pending.append(source)
    return sorted(seen, key=lambda node: node.index)


def needed_nodes(body: Graph) -> list[Node]:
    """The nodes that a call of the body runs: those behind its outputs, and those that are there for their effects."""
    return ancestors([*(tensor.op for tensor in body.outputs), *effects_of(body)])


def effects_of(body: Graph) -> list[Node]:
    return [node for node in body.nodes if node.has_effects or not node.flat_outputs]


def given_attrs(node: Node) -> dict[str, Any]:
    """The attrs, without those that the inputs determine."""
    op_def = node.op_def
    found = {
        name
        for arg, value in zip(op_def.inputs, node.inputs, strict=True)
        for name in (arg.number_attr, arg.type_list_attr, arg.type_attr if type(value) is Tensor or value else None)
    }
    return {name: value for name, value in node.attrs.items() if name not in found}


class Copier:
    """`tensors` and `nodes` map the originals to their copies in `target`."""

    def __init__(self, target: Graph, lenient: bool) -> None:
        self.target, self.lenient = target, lenient
        self.tensors: dict[Tensor, Tensor] = {}
        self.nodes: dict[Node, Node] = {}

    def copy_input(self, node: Node, spec: TensorSpec) -> Node:
        return self._record(node, self.target.add_input(spec, node.name, node.location).op)

    def copy_constant(self, node: Node, value: Array) -> Node:
        new = self.target.add_constant(value, node.name, node.location).op
        new.control_inputs = tuple(self.nodes[before] for before in node.control_inputs)
        return self._record(node, new)

    def copy(self, node: Node, after: Sequence[Node] | None = None) -> Node:
        """The copy waits for the copies of the node's control inputs, or else for the nodes in `after`."""
        target, find, name, location = self.target, self.tensors.__getitem__, node.name, node.location
        if node.type == core_ops.CONST and node.error is None and not node.control_inputs:
            return self.copy_constant(node, node.attrs["value"])
        count = len(node.flat_outputs)
        if node.error is not None and node.op_def.is_opaque:
            inputs = list(map(find, node.flat_inputs))
            return self._record(node, target.add_failed_node(node.type, inputs, count, node.error, name, location))
        new = target.add_node(
            node.op_def,
            map_args(find, node.inputs),
            given_attrs(node),
            name,
            location=location,
            control_inputs=[self.nodes[before] for before in node.control_inputs] if after is None else after,
            captures=list(map(find, node.captures)),
            lenient_outputs=count if self.lenient else None,
        )
        return self._record(node, new)

    def _record(self, node: Node, new: Node) -> Node:
        self.nodes[node] = new
        if len(node.flat_outputs) == len(new.flat_outputs):
            self.tensors.update(zip(node.flat_outputs, new.flat_outputs, strict=True))
        else:  # One of the two failed, and so does not know which optional outputs are absent.
            for old, copy in zip(node.outputs, new.outputs, strict=False):
                if isinstance(old, Tensor):
                    self.tensors[old] = copy if isinstance(copy, Tensor) else new.flat_outputs[0]
        return new


def reinfer(
    graph: Graph,
    inputs: Mapping[Tensor, TensorSpec],
    symbols: SymbolTable,
    constants: Mapping[Tensor, Array] | None = None,
) -> Graph:
    """A copy of `graph` with these specs for its placeholders, and these constants. A failing node gets an `error`."""
    copier = Copier(target := Graph(symbols=symbols), lenient=True)
    for node in graph.nodes:
        if node.type == core_ops.PLACEHOLDER or (node.flat_outputs and node.flat_outputs[0] in inputs):
            new = copier.copy_input(node, inputs.get(node.flat_outputs[0], node.flat_outputs[0].spec))
        elif constants and node.flat_outputs and node.flat_outputs[0] in constants:
            new = copier.copy_constant(node, constants[node.flat_outputs[0]])
        else:
            new = copier.copy(node)
        for tensor in node.flat_outputs:
            for shape in tensor.declared_shapes:
                try:
                    copier.tensors[tensor].set_shape(shape)
                except OpError as error:
                    new.error = error
    for name, tensor in graph.tensor_names.items():
        target.name_tensor(copier.tensors[tensor], name)
    target.outputs, target.composites = map_leaves(copier.tensors.__getitem__, (graph.outputs, graph.composites))
    target.annotations, target.header, target.traced = graph.annotations, graph.header, graph.traced
    return target
