"""Graphs as flat lists for pickle: op names rather than definitions, and no recursion on depth.

Released pickles hold these tuples, and name `_restore`, so neither may change but by an argument with a default.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from opreg.errors import NotFoundError, OpError
from opreg.graph import core_ops
from opreg.graph.composite import Structure, flatten, rebuild
from opreg.graph.copying import given_attrs
from opreg.graph.graph import Graph
from opreg.graph.header import Header
from opreg.graph.node import Node, Tensor
from opreg.registry.binding import map_args
from opreg.registry.first_release import was_unknown
from opreg.registry.ops import find_op
from opreg.schema.arrays import frozen
from opreg.schema.flat_calls import fit_attrs, group_inputs, output_counter
from opreg.schema.op_def import NUM_OUTPUTS, OpDef
from opreg.shapes.shape import Shape
from opreg.shapes.spec import TensorSpec

Address: TypeAlias = tuple[int, int]
_Record: TypeAlias = tuple[
    tuple[str, int, bool, str, str | None, OpError | None],  # Op, version, whether it is opaque, name, location, error.
    list[Address | list[Address | None] | None],  # Inputs.
    dict[str, Any],  # Attrs.
    list[int],  # Control inputs.
    list[Address],  # Captures.
    list[tuple[Shape, ...]],  # The declared shapes of each output.
]


def _address(tensor: Tensor) -> Address:
    return tensor.op.index, tensor.index


def _record(node: Node) -> _Record:
    return (
        (node.type, node.op_def.version, node.op_def.is_opaque, node.name, node.location, node.error),
        map_args(_address, node.inputs),
        given_attrs(node),
        [before.index for before in node.control_inputs],
        list(map(_address, node.captures)),
        [tensor.declared_shapes for tensor in node.flat_outputs],
    )


def reduce_graph(graph: Graph) -> tuple[Callable[..., Graph], tuple[object, ...]]:
    leaves: list[Tensor] = []
    structure = flatten((graph.outputs, graph.composites, dict(graph.tensor_names), graph.captured), leaves)
    records = list(map(_record, graph.nodes))
    return _restore, (records, structure, list(map(_address, leaves)), graph.annotations, graph.header)


def _restore(
    records: list[_Record],
    structure: Structure,
    leaves: list[Address],
    annotations: dict[str, TensorSpec],
    header: Header | None = None,
) -> Graph:
    graph = Graph()

    def find(address: Address) -> Tensor:
        return graph._nodes[address[0]].flat_outputs[address[1]]

    for record in records:
        for tensor, shapes in zip(_add(graph, record, find).flat_outputs, record[-1], strict=False):
            for shape in shapes:
                tensor.set_shape(shape)
    graph.outputs, graph.composites, names, graph.captured = rebuild(structure, map(find, leaves))
    for name, tensor in names.items():
        graph.name_tensor(tensor, name)
    graph.annotations, graph.header = annotations, header
    return graph


def _add(graph: Graph, record: _Record, find: Callable[[Address], Tensor]) -> Node:
    (op, version, is_opaque, name, location, error), addresses, attrs, before, captures, declared = record
    inputs, count = map_args(find, addresses), len(declared)
    if is_opaque and error is not None:
        return graph.add_failed_node(op, inputs[0], count, error, name, location)
    if op == core_ops.PLACEHOLDER and not is_opaque:
        return graph.declare_input(attrs["shape"], attrs["dtype"], name, location).op
    if op == core_ops.CONST and not is_opaque and not before:
        return graph.add_constant(frozen(attrs["value"]), name, location).op
    op_def = find_op(op, version) if not is_opaque or was_unknown(op) else None
    if op_def is None and not is_opaque:
        raise NotFoundError(
            f"the pickled graph uses the op {op!r}, which is not registered in this process; "
            "install its plug-in, or import the module that registers it first"
        )
    if op_def is not None and is_opaque:  # A later version of opreg has come to know it.
        own = {key: value for key, value in attrs.items() if key != NUM_OUTPUTS}
        inputs, attrs = group_inputs(op_def, inputs[0]), output_counter(op_def, count) | fit_attrs(op_def, own)
    return graph.add_node(
        op_def or OpDef.opaque(op, version),
        inputs,
        attrs,
        name,
        location=location,
        control_inputs=[graph._nodes[index] for index in before],
        captures=list(map(find, captures)),
        lenient_outputs=count,
    )
