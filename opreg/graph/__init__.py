"""Graphs, their nodes and tensors."""

from opreg.graph.composite import Composite
from opreg.graph.conversion import constant, convert_to_tensor
from opreg.graph.graph import Graph
from opreg.graph.indexed_slices import IndexedSlices
from opreg.graph.node import Node, Tensor
from opreg.graph.scopes import control_dependencies, current_graph, name_scope, placeholder
from opreg.graph.types import Dense, DTypeLike, TensorLike, TensorOrArray

__all__ = [
    "Composite",
    "DTypeLike",
    "Dense",
    "Graph",
    "IndexedSlices",
    "Node",
    "Tensor",
    "TensorLike",
    "TensorOrArray",
    "constant",
    "control_dependencies",
    "convert_to_tensor",
    "current_graph",
    "name_scope",
    "placeholder",
]
