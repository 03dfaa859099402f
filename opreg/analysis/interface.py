"""A graph's inputs and outputs as its user sees them: by name, and with ragged tensors whole."""

from __future__ import annotations

from typing import Any

from opreg.graph import core_ops
from opreg.graph.composite import Composite, leaves_of, map_values
from opreg.graph.graph import Graph
from opreg.graph.node import Tensor
from opreg.schema.dtypes import dtype_name


def named_inputs(graph: Graph) -> dict[str, Any]:
    dense = graph.inputs
    wholes: dict[Tensor, tuple[str, Any]] = {}  # By their values, which come last among their placeholders.
    parts: set[Tensor] = set()
    for name, value in graph.composites.items():
        leaves = leaves_of(value)
        if all(isinstance(leaf, Tensor) and leaf.op.type in core_ops.FEEDABLE for leaf in leaves):
            wholes.setdefault(leaves[0], (name, value))
            parts.update(leaves)
    return dict(wholes.get(t, (t.name, t)) for t in dense if t in wholes or t not in parts)


def named_outputs(graph: Graph) -> dict[str, Any]:
    """Those that the graph records or, if there are none, the results of nodes that nothing reads."""
    if isinstance(graph.outputs, dict) and all(isinstance(v, Tensor | Composite) for v in graph.outputs.values()):
        return {str(key): value for key, value in graph.outputs.items()}
    values: list[Any] = []
    map_values(values.append, graph.outputs)
    if not values:
        read = {tensor.op for node in graph.nodes for tensor in node.flat_inputs}
        values = [t for node in graph.nodes if node not in read and node.flat_inputs for t in node.flat_outputs]
    names = {tuple(map(id, leaves_of(value))): name for name, value in reversed(graph.composites.items())}
    outputs: dict[str, Any] = {}
    for position, value in enumerate(values):
        leaves = leaves_of(value)
        name = names.get(tuple(map(id, leaves)), leaves[0].name)
        outputs[name if outputs.get(name, value) is value else f"{name}#{position}"] = value
    return outputs


def spec_text(value: Any) -> str:
    """`float32[batch,3]`, for a tensor, a composite or an array."""
    shape = getattr(value, "shape", None)
    dims = getattr(shape, "dims", shape)
    return f"{dtype_name(value.dtype)}[{'...' if dims is None else ','.join(map(str, dims))}]"
