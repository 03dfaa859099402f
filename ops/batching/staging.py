"""How a transform, which works on graphs, is called on arrays."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TypeVar

import attrs
import numpy as np

from opreg.graph import Graph, Node, Tensor
from opreg.graph.composite import flatten, leaves_of, map_leaves
from opreg.graph.conversion import convert_to_tensor, graph_for
from opreg.graph.records import typed_key
from opreg.graph.scopes import within
from opreg.registry.store import Cache
from opreg.runtime.tracing import Trace, trace
from opreg.schema.arrays import Array, as_array
from opreg.shapes import Dim, Shape
from opreg.shapes.forcing import untraced

N = TypeVar("N")

_MOST_BYTES = 2**22  # Of the constants in a trace that is kept.
_traces: Cache[Trace] = Cache(16)


@attrs.frozen
class Traced:
    """A user's function as the nodes of `example`. `finish` transforms them, reading nothing else but `operands`."""

    example: Graph
    operands: object
    finish: Callable[[], object]


def _is_array(leaf: object) -> bool:
    """NumPy's scalars stay as they are, so that Python code can branch on them."""
    return not isinstance(leaf, Tensor | np.generic | type) and hasattr(leaf, "__array__") and hasattr(leaf, "shape")


def _as_tensor(leaf: N) -> N | Tensor:
    return convert_to_tensor(np.asarray(leaf)) if _is_array(leaf) else leaf


def _declare(graph: Graph, array: Array) -> Tensor:
    """An empty axis is left open, or the body of a loop that never runs could not index it."""
    return graph.declare_input(Shape([size or None for size in array.shape]), array.dtype, "argument")


def staged(begin: Callable[[N], Traced], arguments: N) -> object:
    """Transforms a function inside a graph, with a tensor for each array. Outside any, that graph is run at once.

    The user's function is traced by every call, which so sees what it closes over as that is then. If it gives the
    nodes that it gave before, the rest of the work is not done again.
    """
    leaves = leaves_of(arguments)
    if (graph := graph_for(leaves)) is not None:
        return within(graph, lambda: begin(map_leaves(_as_tensor, arguments)).finish())()
    graph = Graph()
    arrays: dict[int, Array] = {id(leaf): as_array(leaf) for leaf in leaves if _is_array(leaf)}
    inputs = {key: _declare(graph, x) for key, x in arrays.items()}
    shapes = tuple(x.shape for x in arrays.values())
    key: Hashable = None
    known: Trace | None = None

    def build() -> object:
        nonlocal key, known
        traced = begin(map_leaves(lambda leaf: inputs.get(id(leaf), leaf), arguments))
        key = _Fingerprint().of(graph, traced)
        known = _traces.get(key)
        return None if known else traced.finish()

    new = trace(graph, build, list(inputs.values()), shapes)
    if known is None and key is not None:
        _traces.put(key, new)
    return (known or new).bind(shapes)(*arrays.values())


class _Fingerprint:
    """A key that is equal only for graphs with the same nodes, attrs and constants."""

    def __init__(self) -> None:
        self._bytes = 0

    @untraced
    def of(self, graph: Graph, traced: Traced) -> Hashable:
        """None if the constants are too large to keep."""
        key = self._key([graph, traced.example, traced.operands])
        return key if self._bytes <= _MOST_BYTES else None

    def _key(self, nest: object) -> Hashable:
        leaves: list[object] = []
        return flatten(nest, leaves), *map(self._leaf, leaves)

    def _leaf(self, value: object) -> Hashable:
        if isinstance(value, Tensor):
            return value.graph.depth, value.op.index, value.index
        if isinstance(value, Graph):
            return *map(self._node, value.nodes), self._key([value.outputs, value.captured, list(value.outer_tensors)])
        if isinstance(value, np.ndarray):
            self._bytes += value.nbytes
            is_kept = self._bytes <= _MOST_BYTES
            return (
                value.dtype,
                value.shape,
                is_kept and (tuple(value.flat) if value.dtype.hasobject else value.tobytes()),
            )
        # Sizes that have no name are new symbols in each trace, but follow from the nodes.
        return typed_key((Shape, repr(value)) if isinstance(value, Shape | Dim) else value)

    def _node(self, node: Node) -> Hashable:
        operands = [node.inputs, node.captures, [before.index for before in node.control_inputs]]
        declared = [tensor.declared_shapes for tensor in node.flat_outputs]
        return node.op_def, node.name, node.location, self._key([operands, node.attrs, declared])
