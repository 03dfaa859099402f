"""`precompute`: runs, once for all plans of a graph, the nodes that depend on large constants alone."""

from __future__ import annotations

import math

import numpy as np

from opreg.graph import Node
from opreg.isolation import quietly
from opreg.passes.plan_graph import PlanGraph, is_literal
from opreg.registry.binding import flatten_args, freeze, map_args
from opreg.schema.arrays import Array, box
from opreg.shapes import TensorSpec

# A result may take this many times the bytes of its inputs, as dequantised weights do, or else be small.
_MOST_GROWTH = 8
_SMALL_BYTES = 1 << 18


def precompute(graph: PlanGraph) -> PlanGraph:
    for node in graph.sweep():
        if _is_worth_it(graph, node):
            try:
                arrays = [_result(graph, node, position) for position in range(len(node.flat_outputs))]
            except Exception:
                continue  # The run reports it.
            graph.replace(node, [graph.literal(TensorSpec.of_array(array), node) for array in arrays], absorbs=True)
    return graph


def _is_worth_it(graph: PlanGraph, node: Node) -> bool:
    if not node.flat_inputs or not all(is_literal(x.op) and x.spec.is_constant for x in node.flat_inputs):
        return False
    if graph.kernel(node) is None or graph.needs_check(node) or not graph.is_removable(node):
        return False
    if not all(tensor.shape.is_fully_defined() for tensor in node.flat_outputs):
        return False
    given = sum(_stored_bytes(tensor.op.attrs["value"]) for tensor in node.flat_inputs)
    made = sum(int(tensor.shape.num_elements()) * np.dtype(tensor.dtype).itemsize for tensor in node.flat_outputs)
    is_vast = any(tensor.spec.is_large_fill for tensor in node.flat_inputs)
    return not is_vast and made <= max(_SMALL_BYTES, _MOST_GROWTH * given)


def _stored_bytes(array: Array) -> int:
    return array.itemsize * math.prod(size for size, stride in zip(array.shape, array.strides, strict=True) if stride)


def _result(graph: PlanGraph, node: Node, position: int) -> Array:
    kernel, inputs = graph.kernel(node), map_args(lambda tensor: tensor.op.attrs["value"], node.inputs)
    assert kernel is not None

    def compute() -> Array:
        found = quietly(kernel.with_attrs(node.op_def, node.attrs))(*inputs)
        array = box(flatten_args([found] if len(node.outputs) == 1 else found)[position]).view()
        array.flags.writeable = False
        return array

    key = node.op_def, freeze(list(node.attrs.items())), freeze(inputs), position
    return graph.prepared(key, flatten_args(inputs), compute)
