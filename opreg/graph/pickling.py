"""Graphs as flat lists for pickle: op names rather than definitions, and no recursion on depth."""

from __future__ import annotations

from typing import Any

from opreg.errors import NotFoundError
from opreg.graph import core_ops
from opreg.graph.composite import Structure, flatten, rebuild
from opreg.graph.copying import given_attrs
from opreg.graph.graph import Graph
from opreg.graph.header import Header
from opreg.graph.node import Tensor
from opreg.registry.binding import map_args
from opreg.registry.ops import find_op
from opreg.schema.arrays import frozen
from opreg.schema.op_def import OpDef
from opreg.shapes.spec import TensorSpec

Address = tuple[int, int]


def _address(tensor: Tensor) -> Address:
    return tensor.op.index, tensor.index


def reduce_graph(graph: Graph) -> tuple[Any, ...]:
    records = [
        (
            (node.type, node.op_def.version, node.op_def.is_opaque, node.name, node.location, node.error),
            map_args(_address, node.inputs),
            given_attrs(node),
            [before.index for before in node.control_inputs],
            list(map(_address, node.captures)),
            [tensor.declared_shapes for tensor in node.flat_outputs],
        )
        for node in graph.nodes
    ]
    leaves: list[Tensor] = []
    structure = flatten((graph.outputs, graph.composites, dict(graph.tensor_names), graph.captured), leaves)
    return _restore, (records, structure, list(map(_address, leaves)), graph.annotations, graph.header)


def _restore(
    records: list[Any],
    structure: Structure,
    leaves: list[Address],
    annotations: dict[str, TensorSpec],
    header: Header | None = None,
) -> Graph:
    graph = Graph()
    nodes = graph._nodes

    def find(address: Address) -> Tensor:
        return nodes[address[0]].flat_outputs[address[1]]

    for (op, version, is_opaque, name, location, error), inputs, attrs, before, captures, declared in records:
        inputs = map_args(find, inputs)
        op_def = OpDef.opaque(op, version) if is_opaque else find_op(op, version)
        if op_def is None:
            raise NotFoundError(
                f"the pickled graph uses the op {op!r}, which is not registered in this process; "
                "install its plug-in, or import the module that registers it first"
            )
        if op == core_ops.PLACEHOLDER and not is_opaque:
            graph.declare_input(attrs["shape"], attrs["dtype"], name, location)
        elif op == core_ops.CONST and not is_opaque and not before:
            graph.add_constant(frozen(attrs["value"]), name, location)
        elif is_opaque and error is not None:
            graph.add_failed_node(op, inputs[0], len(declared), error, name, location)
        else:
            graph.add_node(
                op_def,
                inputs,
                attrs,
                name,
                location=location,
                control_inputs=[nodes[index] for index in before],
                captures=list(map(find, captures)),
                lenient_outputs=len(declared),
            )
        for tensor, shapes in zip(nodes[-1].flat_outputs, declared, strict=False):
            for shape in shapes:
                tensor.set_shape(shape)
    graph.outputs, graph.composites, names, graph.captured = rebuild(structure, map(find, leaves))
    for name, tensor in names.items():
        graph.name_tensor(tensor, name)
    graph.annotations, graph.header = annotations, header
    return graph
