"""`lower`: replaces each op that no kernel serves by its decomposition."""

from __future__ import annotations

from opreg.errors import KernelError, NotKnownError, OpError
from opreg.graph import Node, Tensor, core_ops
from opreg.limits import MAX_NESTING
from opreg.passes.plan_graph import PlanGraph, is_literal
from opreg.registry.binding import flatten_args
from opreg.registry.rules import SHAPE_RULES, find_rule
from opreg.shapes import TensorSpec
from opreg.transforms.decomposition import expand, has_decomposition


def lower(graph: PlanGraph) -> PlanGraph:
    """A node stays if its decomposition or its own checks need what only a run will tell. That run expands it."""
    for node in graph.sweep():
        _lower_node(graph, node, 0)
    return graph


def _lower_node(graph: PlanGraph, node: Node, depth: int) -> None:
    if graph.kernel(node) is not None or is_literal(node) or not has_decomposition(node.op_def):
        return
    if graph.needs_check(node) and find_rule(SHAPE_RULES, node.op_def) is not None:
        return
    if depth > MAX_NESTING:
        raise node.locate(KernelError(f"the decomposition of {node.type} leads back to it"))
    try:
        outputs, parts = graph.build_for(node, _expand_flat)
    except NotKnownError:
        return
    except OpError as error:
        error.op = None
        raise node.locate(error) from error.__cause__
    if any(tensor.op is node for part in parts for tensor in part.flat_inputs):  # It read a size of its own output.
        graph.discard(parts)
        return
    for part in parts:
        part.source = node.source or node
    graph.replace(node, outputs, parts)
    for old, new in zip(node.flat_outputs, outputs, strict=True):
        if new.op.source is (node.source or node) and old.ndim is not None and not is_literal(new.op):
            # What follows was inferred from the op's own dims.
            new.spec = TensorSpec.of(old.shape, new.dtype, new.spec.value if old.spec.value is None else old.spec.value)
    for part in parts:
        if graph.is_live(part):
            _lower_node(graph, part, depth + 1)


def _expand_flat(node: Node) -> list[Tensor]:
    expansion = expand(node)
    outputs: list[Tensor] = flatten_args(expansion)
    if len(outputs) != len(node.flat_outputs):
        raise NotKnownError("only a run will tell which outputs are present")
    if node.control_inputs:  # An output that is an input must wait as well.
        outputs = [core_ops.call(core_ops.IDENTITY, tensor) for tensor in outputs]
    return outputs
