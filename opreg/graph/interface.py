"""A graph's inputs and outputs as its user sees them: by name, and with ragged tensors whole."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

from opreg.errors import DTypeError, InvalidArgumentError, NotFoundError, did_you_mean
from opreg.graph import core_ops
from opreg.graph.composite import Composite, leaves_of, map_values
from opreg.graph.graph import Graph
from opreg.graph.node import Tensor
from opreg.graph.types import TensorLike
from opreg.graph.weights import is_initializer
from opreg.schema.arrays import Array
from opreg.schema.dtypes import dtype_name
from opreg.shapes.dim import DimLike

Value: TypeAlias = Tensor | Composite


def _is_input(value: Value) -> bool:
    return all(isinstance(leaf, Tensor) and leaf.op.type in core_ops.FEEDABLE for leaf in leaves_of(value))


def named_inputs(graph: Graph) -> dict[str, Value]:
    """Without the initializers, which may be fed too."""
    wholes: dict[Tensor, tuple[str, Value]] = {}  # By their values, which come last among their placeholders.
    parts: set[Tensor] = set()
    for name, value in graph.composites.items():
        if _is_input(value):
            leaves = leaves_of(value)
            wholes.setdefault(leaves[0], (name, value))
            parts.update(leaves)
    dense = [tensor for tensor in graph.inputs if not is_initializer(tensor)]
    return dict(wholes.get(t, (t.name, t)) for t in dense if t in wholes or t not in parts)


def find_inputs(graph: Graph, inputs: Mapping[str, TensorLike]) -> list[tuple[Value, TensorLike]]:
    """Each given value, with the input that it is for."""
    if not isinstance(inputs, Mapping):
        names = ", ".join(map(repr, named_inputs(graph)))
        raise DTypeError(f"inputs are given as a dict with the keys {names}, got a {type(inputs).__name__}")
    return [(_input_named(graph, name), value) for name, value in inputs.items()]


def _input_named(graph: Graph, name: str) -> Value:
    if not isinstance(name, str):
        raise DTypeError(f"an input is given by its name, got {name!r:.100}")
    try:
        value: Value = graph.tensor(name)
    except NotFoundError:
        known = named_inputs(graph)
        hint = did_you_mean(name, known) or f"; it has {', '.join(known) or 'none'}"
        raise NotFoundError(f"the model has no input {name!r:.200}{hint}") from None
    if not _is_input(value):
        raise InvalidArgumentError(f"{name!r} is not an input of the model; those are {list(named_inputs(graph))}")
    return value


def output_values(graph: Graph) -> list[Value]:
    """Those that the graph records or, if there are none, the results of nodes that nothing reads."""
    values: list[Value] = []
    map_values(values.append, graph.outputs)
    if values:
        return values
    read = {tensor.op for node in graph.nodes for tensor in node.flat_inputs}
    return [t for node in graph.nodes if node not in read and node.flat_inputs for t in node.flat_outputs]


def named_outputs(graph: Graph) -> dict[str, Value]:
    if isinstance(graph.outputs, dict) and all(isinstance(v, Tensor | Composite) for v in graph.outputs.values()):
        return {str(key): value for key, value in graph.outputs.items()}
    names = {tuple(map(id, leaves_of(value))): name for name, value in reversed(graph.composites.items())}
    outputs: dict[str, Value] = {}
    for position, value in enumerate(output_values(graph)):
        leaves = leaves_of(value)
        name = names.get(tuple(map(id, leaves)), leaves[0].name)
        outputs[name if outputs.get(name, value) is value else f"{name}#{position}"] = value
    return outputs


def dims_of(value: Value | Array) -> tuple[DimLike | None, ...] | None:
    shape = getattr(value, "shape", None)
    return getattr(shape, "dims", shape)


def spec_text(value: Value | Array) -> str:
    """`float32[batch,3]`."""
    dims = dims_of(value)
    return f"{dtype_name(getattr(value, 'dtype', None))}[{'...' if dims is None else ','.join(map(str, dims))}]"
