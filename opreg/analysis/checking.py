"""`check`: infers a graph afresh, solves its requirements together, and reports causes rather than their echoes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from opreg.analysis.annotations import stale_annotations
from opreg.analysis.inputs import assumed_conditions, narrowed_inputs
from opreg.analysis.provenance import Chain, Tracer
from opreg.analysis.solving import Contradiction, find_contradictions, independent, is_sayable, simplified, solver_for
from opreg.formats import load
from opreg.graph.copying import reinfer
from opreg.graph.graph import Graph
from opreg.graph.node import Node
from opreg.printable import printable
from opreg.registry.inference import describe_inputs
from opreg.registry.rules import find_shape_rule
from opreg.shapes.atoms import INPUT
from opreg.shapes.conditions import Condition, Truth
from opreg.shapes.requirements import Requirement, Sources, describe_clash
from opreg.shapes.shape import ShapeLike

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
        rest += [f"at {self.location}"] * bool(self.location)
        rest += [line for chain in self.chains for line in chain.lines()]
        return "\n  ".join(map(printable, [": ".join(filter(None, [self.severity, subject, first])), *rest]))


class Analysis(NamedTuple):
    """`graph` is the copy that was inferred with the given inputs and assumptions."""

    graph: Graph
    findings: list[Finding]


def check(
    graph_or_path: Graph | str | os.PathLike[str],
    inputs: Mapping[str, ShapeLike] | None = None,
    assume: Iterable[str] = (),
) -> list[Finding]:
    """What breaks, where, and for which sizes. `inputs` gives shapes by name; `assume` takes `"batch >= 1"`."""
    return analyse(as_graph(graph_or_path), inputs, assume).findings


def as_graph(graph_or_path: Graph | str | os.PathLike[str]) -> Graph:
    return graph_or_path if isinstance(graph_or_path, Graph) else load(graph_or_path)


def analyse(graph: Graph, inputs: Mapping[str, ShapeLike] | None = None, assume: Iterable[str] = ()) -> Analysis:
    assume = [assume] if isinstance(assume, str) else list(assume)
    specs, symbols, problems = narrowed_inputs(graph, inputs or {}, assume)
    graph = reinfer(graph, specs, symbols)
    given = assumed_conditions(assume, graph.symbols.named)
    findings = [Finding("error", node, message) for node, message in problems]
    findings += _node_findings(graph)
    clashes, sound = find_contradictions(graph, given)
    findings += [_contradiction_finding(*clash)._replace(node=node.name) for node, clash in clashes.items()]
    findings += _narrowing(given, sound, has_errors=any(node.error for node in graph.nodes))
    findings += _assumptions(given, sound, [r for r in graph.requirements if r.is_assumption])
    findings += _stale(graph, given, sound)
    findings.sort(key=lambda finding: graph.node(finding.node).index if finding.node else -1)
    return Analysis(graph, list(_located(graph, findings, given, clashes)))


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
        yield finding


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
