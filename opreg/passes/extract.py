"""Copies the nodes that a run needs into a `PlanGraph`, which infers them afresh for the shapes of its feeds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

from opreg.graph import Node, Tensor, core_ops
from opreg.graph.copying import Copier
from opreg.graph.declared_shapes import checked
from opreg.passes.plan_graph import PlanGraph
from opreg.shapes import Shape, TensorSpec


def extract(
    graph: PlanGraph,
    inputs: Iterable[tuple[Tensor, TensorSpec]],
    nodes: Iterable[Node],
    fetches: Iterable[Tensor],
    targets: Iterable[Node],
    checks_inputs: bool,
) -> PlanGraph:
    """Fills the empty `graph`. `nodes` are all that lie between the `inputs` and the `fetches` and `targets`."""
    copier = Copier(graph, lenient=False)
    fed = dict(inputs)
    for tensor, spec in fed.items():
        graph.parameters += copier.copy_input(tensor.op, TensorSpec.of(spec.shape, spec.dtype)).flat_outputs
        if spec.value is not None:
            copier.tensors[tensor] = graph.literal(spec)
    for tensor in fed if checks_inputs else ():
        _check(graph, copier, tensor, tensor.declared_shapes)
    for node in nodes:
        if node.type == core_ops.PLACEHOLDER_WITH_DEFAULT:
            default = copier.tensors[node.flat_outputs[0]] = copier.tensors[node.flat_inputs[0]]
            copier.nodes[node] = default.op
            _check(graph, copier, node.flat_outputs[0], [node.attrs["shape"]])
        else:
            graph.accept(copier.copy(node))
        for tensor in node.flat_outputs:
            _check(graph, copier, tensor, tensor.declared_shapes)
    graph.outputs = [copier.tensors[tensor] for tensor in fetches]
    graph.effects = dict.fromkeys(copier.nodes[node] for node in targets)
    return graph


def _check(graph: PlanGraph, copier: Copier, tensor: Tensor, shapes: Sequence[Shape]) -> None:
    """Puts the tensor's copy behind nodes that hold it to the shapes that were declared for it."""
    for shape in shapes:
        if shape.rank is not None:
            guard = partial(_checked, copier.tensors[tensor], shape)
            copier.tensors[tensor], parts = graph.build_for(copier.nodes[tensor.op], guard)
            for part in parts:
                part.name, part.location = tensor.op.name, tensor.op.location
                graph.accept(part)


def _checked(tensor: Tensor, shape: Shape, _: Node) -> Tensor:
    return checked(tensor, shape)
