"""A graph's run in ONNX Runtime."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from opreg.errors import FormatError
from opreg.graph import Graph, Node, Tensor
from opreg.graph.scopes import within
from opreg.schema.arrays import Array
from opreg.testing.exports import ServedModel
from opreg.transforms.bodies import copy_nodes


def run_exported(nodes: Sequence[Node], outputs: Sequence[Tensor], feeds: Mapping[Tensor, Array]) -> list[Array] | None:
    """The outputs, from a model whose dims stay symbolic. None if it cannot be written, or fed these strings."""
    graph = Graph()
    inputs = {x: graph.declare_input(x.shape, x.dtype, x.name) for x in feeds}
    copies = within(graph, copy_nodes)(nodes, inputs)
    graph.outputs = [copies[tensor] for tensor in outputs]
    try:
        return ServedModel(graph).run(list(feeds.values()))
    except (FormatError, UnicodeDecodeError):
        return None
