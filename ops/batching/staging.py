"""How a transform, which works on graphs, is called on arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from opreg.graph import Graph, Tensor
from opreg.graph.composite import leaves_of, map_leaves
from opreg.graph.conversion import convert_to_tensor, graph_for
from opreg.graph.scopes import within
from opreg.runtime.tracing import trace
from opreg.schema.arrays import Array, as_array
from opreg.shapes import TensorSpec

N = TypeVar("N")
R = TypeVar("R")


def _is_array(leaf: object) -> bool:
    """NumPy's scalars stay as they are, so that Python code can branch on them."""
    return not isinstance(leaf, Tensor | np.generic | type) and hasattr(leaf, "__array__") and hasattr(leaf, "shape")


def staged(build: Callable[[N], R], arguments: N) -> R:
    """`build(arguments)` inside a graph, with a tensor for each array. Outside any, that graph is run at once.

    Nothing is kept for the next call, which so sees what the function closes over as it is then.
    """
    leaves = leaves_of(arguments)
    if (graph := graph_for(leaves)) is not None:
        return within(
            graph, lambda: build(map_leaves(lambda x: convert_to_tensor(x) if _is_array(x) else x, arguments))
        )()
    graph = Graph()
    arrays: dict[int, Array] = {id(leaf): as_array(leaf) for leaf in leaves if _is_array(leaf)}
    inputs = {key: graph.add_input(TensorSpec(x.shape, x.dtype), "argument") for key, x in arrays.items()}
    declared = map_leaves(lambda leaf: inputs.get(id(leaf), leaf), arguments)
    shapes = tuple(x.shape for x in arrays.values())
    result: R = trace(graph, lambda: build(declared), list(inputs.values()), shapes).bind(shapes)(*arrays.values())
    return result
