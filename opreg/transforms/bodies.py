"""The one way to make a body from a Python function, and to write a body's nodes out again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from opreg.errors import InvalidArgumentError
from opreg.graph import Graph, Node, Tensor, convert_to_tensor, current_graph
from opreg.graph.copying import Copier
from opreg.graph.scopes import within
from opreg.graph.types import TensorLike
from opreg.shapes import TensorSpec


def _building() -> Graph:
    if (graph := current_graph()) is None:
        raise InvalidArgumentError("a body needs a graph: call this inside `with opreg.Graph():`")
    return graph


def trace_body(function: Callable[..., Iterable[TensorLike]], inputs: Sequence[TensorSpec] = ()) -> Graph:
    """A body of the current graph that computes `function` of such inputs. It captures the outer tensors it reads."""
    body = Graph(_building())
    arguments = [body.add_input(TensorSpec(body.symbols.declare_wildcards(x.shape), x.dtype)) for x in inputs]

    def trace() -> list[Tensor]:
        return [convert_to_tensor(result) for result in function(*arguments)]

    body.outputs = within(body, trace)()
    return body


def call_body(body: Graph, inputs: Sequence[Tensor], captures: Sequence[Tensor]) -> list[Tensor]:
    """Adds the body's nodes to the current graph, and gives its outputs. See `Node.captures_of` for `captures`."""
    graph = _building()
    if len(inputs) != len(body.inputs):
        raise InvalidArgumentError(f"the body takes {len(body.inputs)} inputs, got {len(inputs)}")
    copier = Copier(graph, lenient=True)
    for inner, outer in zip([*body.inputs, *body.captured], [*inputs, *captures], strict=True):
        copier.tensors[inner] = graph.adopt(outer)
        copier.nodes[inner.op] = copier.tensors[inner].op
    for node in body.nodes:
        if node not in copier.nodes:
            _copy_declared_shapes(node, copier.copy(node))
    return [copier.tensors[tensor] for tensor in body.outputs]


def _copy_declared_shapes(node: Node, copy: Node) -> None:
    for tensor, new in zip(node.flat_outputs, copy.flat_outputs, strict=False):
        for shape in tensor.declared_shapes:
            new.set_shape(shape)
