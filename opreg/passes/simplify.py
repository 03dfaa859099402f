"""`fold`, `merge` and `rewrite`: the passes that leave less to run."""

from __future__ import annotations

from collections.abc import Hashable

from opreg.errors import KernelError, NotKnownError
from opreg.graph import Node, Tensor, core_ops
from opreg.passes.plan_graph import PlanGraph, is_literal
from opreg.registry.binding import flatten_args, freeze
from opreg.registry.rules import REWRITES, SHAPE_RULES, Rule, all_entries, find_rule
from opreg.registry.store import Entry
from opreg.schema.op_def import OpDef

_MAX_RULE_DEPTH = 16  # Rules that undo each other would otherwise never stop.


def fold(graph: PlanGraph) -> PlanGraph:
    """Replaces the nodes whose values follow from constants and from the shapes of the feeds."""
    for node in graph.sweep():
        _fold_node(graph, node)
    return graph


def _fold_node(graph: PlanGraph, node: Node) -> bool:
    outputs = node.flat_outputs
    if not outputs or not all(graph.is_known(tensor.spec) for tensor in outputs):
        return False
    if graph.needs_check(node) or not graph.is_removable(node) or _parts_may_fail(graph, node):
        return False
    literals = [graph.literal(tensor.spec, node) for tensor in outputs]
    if literals[0] is outputs[0]:
        return False
    graph.replace(node, literals)
    return True


def _parts_may_fail(graph: PlanGraph, node: Node) -> bool:
    """A decomposition may give a known value and yet refuse some data. Once it is lowered, its parts say which."""
    if graph.kernel(node) is not None or find_rule(SHAPE_RULES, node.op_def) is not None:
        return False
    return not all(graph.is_known(tensor.spec) for tensor in node.flat_inputs)


def merge(graph: PlanGraph) -> PlanGraph:
    """Computes equal nodes once."""
    seen: dict[Hashable, Node] = {}
    attr_keys: dict[int, tuple[object, Hashable]] = {}  # Equal calls mostly share one dict of attrs.
    for node in graph.sweep():
        if is_literal(node) or not graph.is_removable(node):
            continue
        if id(node.attrs) not in attr_keys:
            attr_keys[id(node.attrs)] = node.attrs, freeze(list(node.attrs.items()))
        inputs = [tuple(map(id, x)) if type(x) is list else id(x) for x in node.inputs]
        twin = seen.setdefault((node.op_def, attr_keys[id(node.attrs)][1], *inputs), node)
        if twin is not node and len(twin.flat_outputs) == len(node.flat_outputs):
            graph.replace(node, twin.flat_outputs, absorbs=True)
    return graph


def rewrite(graph: PlanGraph) -> PlanGraph:
    """Applies the rules that are attached with `@opreg.rewrite`, also to the nodes that they add."""
    rules = _Rules()
    for node in graph.sweep():
        _rewrite_node(graph, node, rules, 0)
    return graph


class _Rules(dict[OpDef, list[Entry[Rule]]]):
    def __missing__(self, op_def: OpDef) -> list[Entry[Rule]]:
        return self.setdefault(op_def, all_entries(REWRITES, op_def))


def _rewrite_node(graph: PlanGraph, node: Node, rules: _Rules, depth: int) -> None:
    if not node.flat_inputs and is_literal(node):
        return
    if not rules[node.op_def] or depth > _MAX_RULE_DEPTH or not graph.is_removable(node):
        return
    for entry in rules[node.op_def]:
        if (parts := _apply(graph, node, entry)) is not None:
            for part in parts:
                if graph.is_live(part) and not _fold_node(graph, part):
                    _rewrite_node(graph, part, rules, depth + 1)
            return


def _apply(graph: PlanGraph, node: Node, entry: Entry[Rule]) -> list[Node] | None:
    """The nodes that the rule added, if it fired."""
    try:
        answer, parts = graph.build_for(node, entry.value)
    except NotKnownError:
        return None
    outputs = flatten_args(answer if isinstance(answer, list | tuple) else [answer])
    if answer is None or (outputs and all(new is old for new, old in zip(outputs, node.flat_outputs, strict=False))):
        graph.discard(parts)
        return None
    if len(outputs) != len(node.flat_outputs) or not all(map(_can_replace, node.flat_outputs, outputs)):
        raise node.locate(KernelError(f"the rewrite at {entry.origin} gave {outputs} for {node.flat_outputs}"))
    read = {tensor.op for tensor in outputs}.union(tensor.op for part in parts for tensor in part.flat_inputs)
    skipped = {tensor.op for tensor in node.flat_inputs if tensor.op.type != core_ops.PLACEHOLDER} - read
    if node in read or not all(map(graph.is_removable, skipped)):
        graph.discard(parts)
        return None
    graph.replace(node, outputs, parts, absorbs=True)
    return parts


def _can_replace(old: Tensor, new: object) -> bool:
    if not isinstance(new, Tensor):
        return False
    return (old.dtype is None or new.dtype == old.dtype) and new.shape.is_compatible_with(old.shape)
