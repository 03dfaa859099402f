"""Which nodes inference could not check, and the symbols that it made up for want of their inputs' shapes."""

from __future__ import annotations

from collections.abc import Iterable

import attrs

from opreg.analysis.gaps import has_rank, readers_of_lost_sizes
from opreg.graph import core_ops
from opreg.graph.body_inference import symbols_in
from opreg.graph.node import Node, Tensor
from opreg.graph.weights import STORED_OPS
from opreg.registry.rules import find_shape_rule
from opreg.shapes.atoms import INPUT, Symbol


@attrs.frozen
class Coverage:
    """`unchecked` has each such node with the one where the shapes were lost, which may be itself."""

    unchecked: dict[Node, Node]
    invented: frozenset[Symbol]


def has_no_rule(node: Node) -> bool:
    is_given = node.type in (*core_ops.FEEDABLE, *STORED_OPS)
    return not is_given and node.error is None and find_shape_rule(node.op_def) is None


def coverage(nodes: Iterable[Node]) -> Coverage:
    nodes = list(nodes)
    lost: dict[Tensor, Node] = {}
    unchecked = {node: tensor.op for node, tensor in readers_of_lost_sizes(nodes).items()}
    real: set[Symbol] = set()
    invented: set[Symbol] = set()
    for node in nodes:
        origin = next((lost[tensor] for tensor in node.flat_inputs if tensor in lost), None) if lost else None
        if has_no_rule(node):
            unchecked[node] = origin = node
        elif origin is not None and not _takes_any_shape(node):
            unchecked[node] = origin
        for tensor in node.flat_outputs:
            symbols = symbols_in(tensor.spec)
            if origin is None:
                real |= symbols
            else:
                invented.update(symbol for symbol in symbols - real if symbol.role != INPUT)
            if not has_rank(tensor) or not invented.isdisjoint(symbols):
                lost[tensor] = origin or node
        if origin is not None:
            invented.update(s for r in node.requirements for s in r.condition.symbols - real if s.role != INPUT)
    return Coverage(unchecked, frozenset(invented))


def _takes_any_shape(node: Node) -> bool:
    return node.op_def.elementwise and len(node.flat_inputs) == 1
