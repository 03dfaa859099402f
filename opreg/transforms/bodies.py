"""The one way to make a body from a Python function, and to write a body's nodes out again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from opreg.errors import InvalidArgumentError
from opreg.graph import Graph, Node, Tensor, convert_to_tensor, current_graph
from opreg.graph.body_inference import check_input_count
from opreg.graph.copying import Copier, given_attrs, needed_nodes
from opreg.graph.scopes import within
from opreg.graph.types import TensorLike
from opreg.isolation import with_settings
from opreg.registry.binding import map_args
from opreg.shapes import TensorSpec
from opreg.shapes.forcing import TRACING


def _building() -> Graph:
    if (graph := current_graph()) is None:
        raise InvalidArgumentError("a body needs a graph: call this inside `with opreg.Graph():`")
    return graph


def new_body(inputs: Sequence[TensorSpec] = ()) -> Graph:
    """A body of the current graph, which has such inputs and nothing else yet."""
    outer = _building()
    body = Graph(outer, symbols=outer.symbols.inner())  # Or a size that it names could pass for an outer one.
    for spec in inputs:
        body.add_input(spec.with_shape(body.symbols.declare_wildcards(spec.shape)))
    return body


def trace_body(function: Callable[..., Iterable[TensorLike]], inputs: Sequence[TensorSpec] = ()) -> Graph:
    """A body of the current graph that computes `function` of such inputs. It captures the outer tensors it reads."""
    body = new_body([TensorSpec(spec.shape, spec.dtype) for spec in inputs])

    def trace() -> list[Tensor]:
        return [convert_to_tensor(result) for result in function(*body.inputs)]

    body.outputs = within(body, trace)()
    return body


def call_body(body: Graph, inputs: Sequence[Tensor], captures: Sequence[Tensor] | None = None) -> list[Tensor]:
    """Adds the body's nodes to the current graph, and gives its outputs.

    For the body of a node, `captures` are `node.captures_of(body)`. By default they are those that it was traced with.
    """
    check_input_count(body, len(inputs))
    operands = [*inputs, *(body.outer_tensors if captures is None else captures)]
    given = dict(zip([*body.inputs, *body.captured], operands, strict=True))
    copies = copy_nodes(needed_nodes(body), given)
    return [copies[tensor] for tensor in body.outputs]


def copy_nodes(nodes: Iterable[Node], given: Mapping[Tensor, Tensor]) -> Mapping[Tensor, Tensor]:
    """Adds copies of `nodes` to the current graph, and maps their outputs. `given` has what else they read.

    A node whose outputs are given is not copied, and none waits for a node that is left out.
    """
    graph = _building()
    copier = Copier(graph, lenient=True)
    for inner, outer in given.items():
        copier.tensors[inner] = graph.adopt(outer)
        copier.nodes[inner.op] = copier.tensors[inner].op
    for node in nodes:
        if node.flat_outputs and all(tensor in given for tensor in node.flat_outputs):
            continue
        copy = copier.copy(node, [copier.nodes[before] for before in node.control_inputs if before in copier.nodes])
        for tensor, new in zip(node.flat_outputs, copy.flat_outputs, strict=False):
            for shape in tensor.declared_shapes:
                new.set_shape(shape)
    return copier.tensors


def extend(node: Node, **attrs: object) -> list[Tensor]:
    """Gives a node other attrs, with bodies that do all that its own do and give more results. It returns those.

    That is how a gradient reads what happened inside a loop without running it again. The node's last output must be a
    list, and the bodies freshly traced.
    """
    graph = node.graph
    twin = Node(graph, node.op_def, node.inputs, given_attrs(node) | attrs, node.name)
    specs = map_args(lambda tensor: tensor.spec, node.inputs)
    with_settings(((TRACING, None),), graph._infer)(twin, specs, None)
    added = [Tensor(node, tensor.index, tensor.spec) for tensor in twin.flat_outputs[len(node.flat_outputs) :]]
    node.attrs, node.bodies = twin.attrs, twin.bodies
    node.set_inputs(node.inputs, twin.captures)
    node.outputs = (*node.outputs[:-1], [*node.outputs[-1], *added])
    node.flat_outputs += tuple(added)
    graph.forget_shapes_from(node)
    return added
