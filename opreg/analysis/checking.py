"""`check`: infers a graph afresh, solves its requirements together, and reports causes rather than their echoes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from opreg.analysis.annotations import stale_annotations
from opreg.analysis.inputs import assumed_conditions, narrowed_inputs
from opreg.analysis.provenance import Chain, trace_conflict
from opreg.errors import InvalidArgumentError
from opreg.formats import load
from opreg.graph.copying import reinfer
from opreg.graph.graph import Graph
from opreg.graph.node import Node
from opreg.printable import printable
from opreg.registry.inference import describe_inputs
from opreg.registry.rules import SHAPE_RULES, find_rule
from opreg.shapes.conditions import Condition, Truth
from opreg.shapes.refuting import first_impossible, refute
from opreg.shapes.requirements import Requirement, Solver, Sources, describe_clash
from opreg.shapes.shape import ShapeLike

_MOST_REFUTED = 4  # Errors that are looked for case by case; each takes another pass.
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
    errors, sound, clashes = _contradictions(graph, given)
    findings += errors
    findings += _narrowing(given, [r for r in sound if not r.is_assumption])
    findings += _assumptions(given, sound, [r for r in graph.requirements if r.is_assumption])
    findings += _stale(graph, given, sound)
    findings.sort(key=lambda finding: graph.node(finding.node).index if finding.node else -1)
    return Analysis(graph, list(_located(graph, findings, given, clashes)))


def _located(
    graph: Graph, findings: list[Finding], given: Sequence[Truth], clashes: Mapping[Node, list[Truth]]
) -> Iterator[Finding]:
    traced = 0
    for finding in findings:
        if finding.node is not None:
            node = graph.node(finding.node)
            finding = finding._replace(op=node.type, location=node.location)
            if finding.severity == "error" and node.flat_inputs:
                traced += 1
                chains = trace_conflict(node, [*given, *clashes.get(node, ())]) if traced <= _MOST_TRACED else ()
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
            if inner.op_def.is_opaque and inner.error is None and find_rule(SHAPE_RULES, inner.op_def) is None:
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


def _solver(given: Sequence[Truth], requirements: Sequence[Requirement] = ()) -> Solver:
    solver = Solver()
    for truth in given:
        if solver.add(truth, Requirement(truth) if isinstance(truth, Condition) else None) is not None:
            raise InvalidArgumentError("the assumptions contradict each other, or the shapes of the inputs")
    for requirement in requirements:
        solver.add(requirement.condition, requirement)
    return solver


def _contradictions(
    graph: Graph, given: Sequence[Truth]
) -> tuple[list[Finding], list[Requirement], dict[Node, list[Truth]]]:
    """The requirements that only empty inputs could meet, as errors; all the others; and what each error defies."""
    known = _solver(given)
    known.assume_nonzero(sorted({s for tensor in graph.inputs for s in tensor.shape.symbols}, key=lambda s: s.key))
    refuted: dict[Requirement, Sources] = {}
    while True:
        solver = known.copy()
        errors, sound, clashes = _solve_in_order(graph, solver, refuted)
        if len(refuted) == _MOST_REFUTED or refute(solver) is None or not (found := first_impossible(known, sound)):
            return errors, sound, clashes
        refuted[found[0]] = found[1]


def _solve_in_order(
    graph: Graph, solver: Solver, refuted: Mapping[Requirement, Sources]
) -> tuple[list[Finding], list[Requirement], dict[Node, list[Truth]]]:
    errors, sound = [], []
    clashes: dict[Node, list[Truth]] = {}
    failed: set[Node] = set()  # With all that follows them, whose shapes came from an impossible node.
    seen: set[Condition] = set()
    for node in graph.nodes:
        if any(tensor.op in failed for tensor in node.flat_inputs):
            failed.add(node)
            continue
        for requirement in node.requirements:
            if requirement.is_assumption or requirement.condition in seen:
                continue
            seen.add(requirement.condition)
            clash = refuted[requirement] if requirement in refuted else solver.add(requirement.condition, requirement)
            if clash is None:
                sound.append(requirement)
                continue
            errors.append(Finding("error", node.name, _describe(requirement, clash), requirement.condition))
            clashes[node] = [other.condition for other in clash]
            failed.add(node)
            break
    return errors, sound, clashes


def _describe(requirement: Requirement, clash: Sources) -> str:
    if not clash:
        needs = f"only empty inputs can meet {requirement}"
    else:
        needs = "it " + describe_clash(requirement._replace(reason=""), clash)
    return "\n  ".join(filter(None, [requirement.reason, needs]))


def _independent(given: Sequence[Truth], requirements: Sequence[Requirement]) -> list[Requirement]:
    """Without those that earlier ones imply, and then without those that later ones do."""
    for _ in range(2):
        solver, kept = _solver(given), []
        for requirement in requirements:
            if solver.reduce(requirement.condition)[0] is not True:
                solver.add(requirement.condition, requirement)
                kept.append(requirement._replace(condition=solver.strengthen(requirement.condition)))
        requirements = kept[::-1]
    return list(requirements)


def _is_sayable(requirement: Requirement) -> bool:
    return all(symbol.name or symbol.label for symbol in requirement.condition.symbols)


def _narrowing(given: Sequence[Truth], requirements: Sequence[Requirement]) -> Iterator[Finding]:
    for requirement in _independent(given, list(filter(_is_sayable, requirements))):
        because = f": {requirement.reason}" if requirement.reason else ""
        yield Finding("warning", requirement.node, f"requires {requirement}{because}", requirement.condition)


def _assumptions(
    given: Sequence[Truth], sound: Sequence[Requirement], assumed: Sequence[Requirement]
) -> Iterator[Finding]:
    solver = _solver(given, sound)
    undecided = [r for r in assumed if _is_sayable(r) and solver.reduce(r.condition)[0] is not True]
    if kept := _independent(given, undecided):
        reasons = "; ".join(dict.fromkeys(r.reason for r in kept if r.reason))
        because = f": {reasons}" if reasons else ""
        yield Finding("warning", kept[0].node, f"the shapes assume {', '.join(map(str, kept))}{because}")


def _stale(graph: Graph, given: Sequence[Truth], requirements: Sequence[Requirement]) -> Iterator[Finding]:
    if graph.annotations:
        solver = _solver(given, requirements)
        yield from (Finding("warning", node, message) for node, message in stale_annotations(graph, solver))
