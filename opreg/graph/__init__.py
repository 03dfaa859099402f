"""Graphs, their nodes and tensors, and gradients."""

from opreg.graph.composite import Composite
from opreg.graph.conversion import constant, convert_to_tensor
from opreg.graph.gradients import gradients
from opreg.graph.graph import Graph
from opreg.graph.indexed_slices import IndexedSlices
from opreg.graph.node import Node, Tensor
from opreg.graph.scopes import control_dependencies, current_graph, name_scope, placeholder

__all__ = [
    "Composite",
    "Graph",
    "IndexedSlices",
    "Node",
    "Tensor",
    "constant",
    "control_dependencies",
    "convert_to_tensor",
    "current_graph",
    "gradients",
    "name_scope",
    "placeholder",
]
