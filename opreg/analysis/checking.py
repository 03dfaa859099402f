"""`check`: infers a graph afresh, solves its requirements together, and reports causes rather than their echoes."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import attrs

from opreg.analysis.annotations import stale_annotations
from opreg.analysis.gaps import gaps
from opreg.analysis.inputs import assumed_conditions, is_formula, narrowed
from opreg.analysis.provenance import Chain, Tracer
from opreg.analysis.solving import Contradiction, find_contradictions, independent, is_sayable, simplified, solver_for
from opreg.formats import load
from opreg.graph.graph import Graph
from opreg.graph.header import is_labelled
from opreg.graph.node import Node, Tensor
from opreg.graph.variations import given_shapes
from opreg.graph.weights import is_initializer
from opreg.printable import listed, printable, with_broadcasts_named
from opreg.registry.inference import describe_inputs
from opreg.registry.rules import find_shape_rule
from opreg.shapes.atoms import INPUT
from opreg.shapes.conditions import Condition, Truth
from opreg.shapes.forcing import untraced
from opreg.shapes.requirements import Requirement, Sources, describe_clash
from opreg.shapes.shape import Shape, ShapeLike

if TYPE_CHECKING:
    from opreg.formats import Source

_MOST_TRACED = 20  # Errors whose sizes are followed back.


class Finding(NamedTuple):
    """An error fails for every input, or for all but empty ones. A warning narrows the inputs, or leaves doubt.

    `node` is a node's name, and `condition` what the inputs must meet, if that is the finding. For an error,
    `chains` lead back from each size in the conflict to where it came from.
    """

    severity: Literal["error", "warning"]
    node: str | None
    message: str
    condition: Condition | None = None
    op: str | None = None
    location: str | None = None
    chains: tuple[Chain, ...] = ()

    def __str__(self) -> str:
        subject = " ".join(filter(None, [self.op, self.node and repr(self.node)]))
        first, *rest = (line.strip() for line in self.message.split("\n"))
        if self.location:
            rest.append(f"at {self.location}")
        rest += [line for chain in self.chains for line in chain.lines()]
        return "\n  ".join(map(printable, [": ".join(filter(None, [self.severity, subject, first])), *rest]))


@attrs.frozen
class Analysis:
    """`graph` is the copy that was inferred with the given inputs and assumptions.

    `initializers` names the stored tensors that may be fed too, and were given no shape. `graph` may rest on their
    stored values, while the shapes in `general` hold whatever they are fed.
    """

    graph: Graph
    findings: list[Finding]
    general: Graph
    initializers: Sequence[str] = ()

    @property
    def has_errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)


def check(
    graph_or_path: Graph | Source,
    inputs: Mapping[str, ShapeLike] | None = None,
    assume: Iterable[str] = (),
) -> list[Finding]:
    """What breaks, where, and for which sizes. `inputs` gives shapes by name; `assume` takes `"batch >= 1"`."""
    return analyse(as_graph(graph_or_path), inputs, assume).findings


def as_graph(graph_or_path: Graph | Source) -> Graph:
    return graph_or_path if isinstance(graph_or_path, Graph) else load(graph_or_path)


@untraced
def analyse(graph: Graph, inputs: Mapping[str, ShapeLike] | None = None, assume: Iterable[str] = ()) -> Analysis:
    assume = [assume] if isinstance(assume, str) else list(assume)
    shapes = given_shapes(graph, inputs or {})
    analysis = _with_initializers(graph, shapes, assume)
    # An exporter's formula, such as `past + 1`, must not turn the shapes that the user gives into an error.
    doubted = [
        t for t in graph.inputs if t not in shapes and is_labelled(t) and any(map(is_formula, t.shape.dims or ()))
    ]
    if shapes and doubted and analysis.has_errors:
        freed = _with_initializers(graph, shapes, assume, doubted)
        if not freed.has_errors:
            labels = listed([f"{tensor.name!r} as {tensor.shape}" for tensor in doubted])
            message = f"the file labels {labels}, which does not fit the given shapes; its formulas were ignored"
            return attrs.evolve(freed, findings=[Finding("warning", None, message), *freed.findings])
    return analysis


def _with_initializers(
    graph: Graph, shapes: Mapping[Tensor, Shape], assume: Sequence[str], doubted: Collection[Tensor] = ()
) -> Analysis:
    """Nobody feeds initializers, so their values count. One finding says so, where that makes a difference."""
    general = _analyse(*narrowed(graph, shapes, assume, doubted=doubted), assume)
    unfed = [tensor for tensor in graph.inputs if is_initializer(tensor) and tensor not in shapes]
    names = [tensor.name for tensor in unfed]
    if unfed:
        stored = _analyse(*narrowed(graph, shapes, assume, unfed, doubted), assume)
        if _summary(stored) != _summary(general):
            message = f"the shapes assume that no initializer is fed, though the file lists {len(unfed)} as inputs"
            return Analysis(stored.graph, [Finding("warning", None, message), *stored.findings], general.graph, names)
    return attrs.evolve(general, initializers=names)


def _summary(analysis: Analysis) -> list[str]:
    shapes = [str(tensor.shape) for node in analysis.graph.nodes for tensor in node.flat_outputs]
    return shapes + [finding.message for finding in analysis.findings]


def _analyse(graph: Graph, conflicts: Mapping[Tensor, str], assume: Sequence[str]) -> Analysis:
    given = assumed_conditions(assume, graph.symbols.named)
    findings = [Finding("error", tensor.op.name, message) for tensor, message in conflicts.items()]
    findings += _node_findings(graph)
    findings += [Finding("warning", node.name, message) for node, message in gaps(graph)]
    clashes, sound = find_contradictions(graph, given)
    findings += [
        _contradiction_finding(clash.requirement, clash.others)._replace(node=node.name)
        for node, clash in clashes.items()
    ]
    findings += _narrowing(given, sound, has_errors=any(node.error for node in graph.nodes))
    findings += _assumptions(given, sound, [r for r in graph.requirements if r.is_assumption])
    findings += _stale(graph, given, sound)
    findings.sort(key=lambda finding: graph.node(finding.node).index if finding.node else -1)
    return Analysis(graph, list(_located(graph, findings, given, clashes)), graph)


def _located(
    graph: Graph, findings: list[Finding], given: Sequence[Truth], clashes: Mapping[Node, Contradiction]
) -> Iterator[Finding]:
    tracer, traced = Tracer(), 0
    for finding in findings:
        if finding.node is not None:
            node = graph.node(finding.node)
            finding = finding._replace(op=node.type, location=node.location)
            if finding.severity == "error" and node.flat_inputs:
                traced += 1
                facts = [other.condition for other in clashes[node].others] if node in clashes else []
                chains = tracer.conflict(node, [*given, *facts]) if traced <= _MOST_TRACED else ()
                if any(graph.node(step.node) in clashes for chain in chains for step in chain.steps):
                    continue  # An echo: the size came out of a node that cannot run.
                inputs = (node.error and node.error.inputs) or describe_inputs(node.op_def, node.inputs)
                finding = finding._replace(message=f"{finding.message}\n  {inputs}".rstrip(), chains=chains)
        yield finding._replace(message=with_broadcasts_named(finding.message))


def _node_findings(graph: Graph) -> Iterator[Finding]:
    unknown: dict[str, list[Node]] = {}
    for node in graph.nodes:
        if node.error is not None:
            yield Finding("error", node.name, node.error.message)
        for inner in graph.with_inner_nodes(node):
            if inner.op_def.is_opaque and inner.error is None and find_shape_rule(inner.op_def) is None:
                unknown.setdefault(inner.type, []).append(node)
        yield from (Finding("error", node.name, message) for message in node.data_errors)
        yield from (Finding("warning", node.name, warning) for warning in node.warnings)
    # Ops without a domain have one remedy, and so share one finding.
    if len(plain := [op for op in unknown if "::" not in op]) > 1:
        nodes = [node for op in plain for node in unknown.pop(op)]
        message = f"the ops {', '.join(sorted(plain))} are unknown, so {len(nodes)} nodes went unchecked"
        yield Finding("warning", nodes[0].name, f"{message}; see opreg.register_op")
    for op, nodes in unknown.items():
        others = f" and {len(nodes) - 1} more nodes" if len(nodes) > 1 else ""
        how = f'give it a shape function with @opreg.shape_fn("{op}")' if "::" in op else "see opreg.register_op"
        yield Finding("warning", nodes[0].name, f"the op {op} is unknown, so this node{others} went unchecked; {how}")


def _contradiction_finding(requirement: Requirement, others: Sources) -> Finding:
    if others:
        needs = "it " + describe_clash(requirement._replace(reason=""), others)
    else:
        needs = f"only empty inputs can meet {requirement}"
    return Finding(
        "error", requirement.node, "\n  ".join(filter(None, [requirement.reason, needs])), requirement.condition
    )


def _narrowing(given: Sequence[Truth], requirements: Sequence[Requirement], has_errors: bool) -> Iterator[Finding]:
    if has_errors:  # What follows a failed node is given new symbols, and requirements on those are its echoes.
        requirements = [r for r in requirements if all(symbol.role == INPUT for symbol in r.condition.symbols)]
    for requirement in simplified(given, [r for r in requirements if is_sayable(r.condition)]):
        because = f": {requirement.reason}" if requirement.reason else ""
        yield Finding("warning", requirement.node, f"requires {requirement}{because}", requirement.condition)


def _assumptions(
    given: Sequence[Truth], sound: Sequence[Requirement], assumed: Sequence[Requirement]
) -> Iterator[Finding]:
    solver = solver_for(given, sound)
    undecided = [r for r in assumed if is_sayable(r.condition) and solver.reduce(r.condition)[0] is not True]
    if kept := independent(given, undecided):
        reasons = "; ".join(dict.fromkeys(r.reason for r in kept if r.reason))
        because = f": {reasons}" if reasons else ""
        yield Finding("warning", kept[0].node, f"the shapes assume {', '.join(map(str, kept))}{because}")


def _stale(graph: Graph, given: Sequence[Truth], requirements: Sequence[Requirement]) -> Iterator[Finding]:
    if graph.annotations:
        solver = solver_for(given, requirements)
        yield from (Finding("warning", node, message) for node, message in stale_annotations(graph, solver))
