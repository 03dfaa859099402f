"""`check`: infers a graph afresh, solves its requirements together, and reports causes rather than their echoes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from opreg.analysis.annotations import stale_annotations
from opreg.analysis.bodies import Bodies
from opreg.analysis.coverage import coverage
from opreg.analysis.findings import (
    ASSUMPTION,
    DEAD_BRANCH,
    DOUBTFUL_NODE,
    FAILING_NODE,
    INPUT_SHAPE,
    REQUIREMENT,
    STALE_ANNOTATION,
    UNCHECKED,
    Analysis,
    Finding,
)
from opreg.analysis.gaps import gaps
from opreg.analysis.gate import judge
from opreg.analysis.inputs import as_texts, assumed_conditions, is_formula, narrowed, shapes_and_flags
from opreg.analysis.provenance import Tracer
from opreg.analysis.solving import Contradiction, find_contradictions, independent, is_sayable, simplified, solver_for
from opreg.errors import InvalidArgumentError
from opreg.formats import load
from opreg.graph.body_inference import ALWAYS_FAILS
from opreg.graph.graph import Graph
from opreg.graph.header import is_labelled
from opreg.graph.node import Node, Tensor
from opreg.graph.weights import is_initializer
from opreg.printable import listed, with_broadcasts_named
from opreg.registry.inference import describe_inputs
from opreg.registry.rules import find_shape_rule
from opreg.shapes.atoms import INPUT
from opreg.shapes.conditions import Truth
from opreg.shapes.forcing import untraced
from opreg.shapes.requirements import Requirement, Sources, describe_clash
from opreg.shapes.shape import Shape, ShapeLike

if TYPE_CHECKING:
    from opreg.formats import Source

__all__ = ["Analysis", "Finding", "analyse", "as_graph", "check"]

_MOST_TRACED = 20  # Errors whose sizes are followed back.


def check(
    graph_or_path: Graph | Source | Callable[..., object],
    inputs: Mapping[str, Any] | None = None,
    assume: Iterable[str] = (),
    *,
    gate: bool = False,
    accepts: Iterable[str] = (),
) -> list[Finding]:
    """What breaks, where, and for which sizes. `inputs` gives shapes by name; `assume` takes `"batch >= 1"`.

    A bool in `inputs` pins a fed flag. With `gate`, whatever should keep the model from shipping is an error; so is
    a size that fails within the ranges in `accepts`, such as `"1 <= seq <= 512"`.

    A Python function is traced with no data, at the shapes of its `@opreg.shaped` or those in `inputs`.
    """
    if callable(graph_or_path):
        from opreg.analysis.functions import check_function

        if gate or accepts:
            raise InvalidArgumentError("gate and accepts judge a graph; for a function, put the sizes in its signature")
        return check_function(graph_or_path, inputs or {}, as_texts(assume))
    return judge(analyse(as_graph(graph_or_path), inputs, assume), gate, accepts).findings


def as_graph(graph_or_path: Graph | Source) -> Graph:
    return graph_or_path if isinstance(graph_or_path, Graph) else load(graph_or_path)


@untraced
def analyse(graph: Graph, inputs: Mapping[str, ShapeLike | bool] | None = None, assume: Iterable[str] = ()) -> Analysis:
    assume, (shapes, flags) = as_texts(assume), shapes_and_flags(graph, inputs or {})
    analysis = _with_initializers(graph, shapes, flags, assume)
    analysis = attrs.evolve(analysis, overridden=_formulas(tensor for tensor in shapes if is_labelled(tensor)))
    # An exporter's formula, such as `past + 1`, must not turn the shapes that the user gives into an error.
    doubted = [
        t for t in graph.inputs if t not in shapes and is_labelled(t) and any(map(is_formula, t.shape.dims or ()))
    ]
    if shapes and doubted and analysis.has_errors:
        freed = _with_initializers(graph, shapes, flags, assume, doubted)
        if not freed.has_errors:
            labels = listed([f"{tensor.name!r} as {tensor.shape}" for tensor in doubted])
            message = f"the file labels {labels}, which does not fit the given shapes; its formulas were ignored"
            findings = [Finding("warning", None, message, rule=ASSUMPTION, subject="labels"), *freed.findings]
            return attrs.evolve(freed, findings=findings, overridden=analysis.overridden | _formulas(doubted))
    return analysis


def _formulas(inputs: Iterable[Tensor]) -> frozenset[str]:
    return frozenset(str(dim) for tensor in inputs for dim in tensor.shape.dims or () if is_formula(dim))


def _with_initializers(
    graph: Graph,
    shapes: Mapping[Tensor, Shape],
    flags: Mapping[Tensor, bool],
    assume: Sequence[str],
    doubted: Collection[Tensor] = (),
) -> Analysis:
    """Nobody feeds initializers, so their values count. One finding says so, where that makes a difference."""
    general = _analyse(*narrowed(graph, shapes, assume, doubted=doubted, flags=flags), assume)
    unfed = [
        tensor for tensor in graph.inputs if is_initializer(tensor) and tensor not in shapes and tensor not in flags
    ]
    names = [tensor.name for tensor in unfed]
    if unfed:
        stored = _analyse(*narrowed(graph, shapes, assume, unfed, doubted, flags), assume)
        if _summary(stored) != _summary(general):
            message = f"the shapes assume that no initializer is fed, though the file lists {len(unfed)} as inputs"
            findings = [Finding("warning", None, message, rule=ASSUMPTION, subject="initializers"), *stored.findings]
            return attrs.evolve(stored, findings=findings, general=general.graph, initializers=names)
    return attrs.evolve(general, initializers=names)


def _summary(analysis: Analysis) -> list[str]:
    shapes = [str(tensor.shape) for node in analysis.graph.nodes for tensor in node.flat_outputs]
    return shapes + [finding.message for finding in analysis.findings]


def _analyse(graph: Graph, conflicts: Mapping[Tensor, str], assume: Sequence[str]) -> Analysis:
    given = assumed_conditions(assume, graph.symbols.named)
    findings = [Finding("error", tensor.op.name, message, rule=INPUT_SHAPE) for tensor, message in conflicts.items()]
    findings += _node_findings(graph)
    findings += [Finding("warning", node.name, message, rule=UNCHECKED) for node, message in gaps(graph)]
    clashes, sound = find_contradictions(graph, given)
    findings += [
        _contradiction_finding(clash.requirement, clash.others)._replace(node=node.name)
        for node, clash in clashes.items()
    ]
    invented = coverage(graph.nodes).invented
    sound = [requirement for requirement in sound if invented.isdisjoint(requirement.condition.symbols)]
    assumed = [r for r in graph.requirements if r.is_assumption and invented.isdisjoint(r.condition.symbols)]
    findings += _narrowing(given, sound, has_errors=any(node.error for node in graph.nodes))
    findings += _assumptions(given, sound, assumed)
    findings += _stale(graph, given, sound)
    findings.sort(key=lambda finding: graph.node(finding.node).index if finding.node else -1)
    return Analysis(graph, list(_located(graph, findings, given, clashes)), graph, given=given, requirements=sound)


def _located(
    graph: Graph, findings: list[Finding], given: Sequence[Truth], clashes: Mapping[Node, Contradiction]
) -> Iterator[Finding]:
    tracer, traced = Tracer(Bodies()), 0
    for finding in findings:
        if finding.node is not None:
            node = graph.node(finding.node)
            finding = finding._replace(op=node.type, location=node.location)
            if finding.severity == "error" and node.flat_inputs:
                traced += 1
                facts = [other.condition for other in clashes[node].others] if node in clashes else []
                path = tracer.bodies.failing(node)
                culprit, inner = path[-1], tuple(within.name for within in path[1:])
                chains = tracer.conflict(culprit, [*given, *facts]) if traced <= _MOST_TRACED else ()
                if any(
                    graph.node(step.outermost) in clashes
                    for chain in chains
                    for step in chain.steps
                    if step.outermost != node.name
                ):
                    continue  # An echo: the size came out of a node that cannot run.
                inputs = (node.error and node.error.inputs) or describe_inputs(node.op_def, node.inputs)
                finding = finding._replace(
                    message=f"{finding.message}\n  {inputs}".rstrip(), chains=chains, inner=inner
                )
        yield finding._replace(
            message=with_broadcasts_named(finding.message),
            subject=with_broadcasts_named(finding.subject) or finding.node or "",
        )


def _node_findings(graph: Graph) -> Iterator[Finding]:
    unknown: dict[str, list[Node]] = {}
    for node in graph.nodes:
        if node.error is not None:
            yield Finding("error", node.name, node.error.message, rule=FAILING_NODE)
        for inner in graph.with_inner_nodes(node):
            if inner.op_def.is_opaque and inner.error is None and find_shape_rule(inner.op_def) is None:
                unknown.setdefault(inner.type, []).append(node)
        yield from (Finding("error", node.name, message, rule=FAILING_NODE) for message in node.data_errors)
        for warning in node.warnings:
            yield Finding("warning", node.name, warning, rule=DEAD_BRANCH if ALWAYS_FAILS in warning else DOUBTFUL_NODE)
    # Ops without a domain have one remedy, and so share one finding.
    if len(plain := [op for op in unknown if "::" not in op]) > 1:
        nodes = [node for op in plain for node in unknown.pop(op)]
        message = f"the ops {', '.join(sorted(plain))} are unknown, so {len(nodes)} nodes went unchecked"
        yield Finding("warning", nodes[0].name, f"{message}; see opreg.register_op", rule=UNCHECKED)
    for op, nodes in unknown.items():
        others = f" and {len(nodes) - 1} more nodes" if len(nodes) > 1 else ""
        how = f'give it a shape function with @opreg.shape_fn("{op}")' if "::" in op else "see opreg.register_op"
        yield Finding(
            "warning",
            nodes[0].name,
            f"the op {op} is unknown, so this node{others} went unchecked; {how}",
            rule=UNCHECKED,
            subject=op,
        )


def _contradiction_finding(requirement: Requirement, others: Sources) -> Finding:
    if others:
        needs = "it " + describe_clash(requirement._replace(reason=""), others)
    else:
        needs = f"only empty inputs can meet {requirement}"
    return Finding(
        "error",
        requirement.node,
        "\n  ".join(filter(None, [requirement.reason, needs])),
        requirement.condition,
        rule=FAILING_NODE,
    )


def _narrowing(given: Sequence[Truth], requirements: Sequence[Requirement], has_errors: bool) -> Iterator[Finding]:
    if has_errors:  # What follows a failed node is given new symbols, and requirements on those are its echoes.
        requirements = [r for r in requirements if all(symbol.role == INPUT for symbol in r.condition.symbols)]
    for requirement in simplified(given, [r for r in requirements if is_sayable(r.condition)]):
        because = f": {requirement.reason}" if requirement.reason else ""
        yield Finding(
            "warning",
            requirement.node,
            f"requires {requirement}{because}",
            requirement.condition,
            rule=REQUIREMENT,
            subject=str(requirement),
        )


def _assumptions(
    given: Sequence[Truth], sound: Sequence[Requirement], assumed: Sequence[Requirement]
) -> Iterator[Finding]:
    solver = solver_for(given, sound)
    undecided = [r for r in assumed if is_sayable(r.condition) and solver.reduce(r.condition)[0] is not True]
    if kept := independent(given, undecided):
        reasons = "; ".join(dict.fromkeys(r.reason for r in kept if r.reason))
        because = f": {reasons}" if reasons else ""
        listing = ", ".join(map(str, kept))
        yield Finding(
            "warning", kept[0].node, f"the shapes assume {listing}{because}", rule=ASSUMPTION, subject=listing
        )


def _stale(graph: Graph, given: Sequence[Truth], requirements: Sequence[Requirement]) -> Iterator[Finding]:
    if graph.annotations:
        solver = solver_for(given, requirements)
        yield from (
            Finding("warning", node, message, rule=STALE_ANNOTATION)
            for node, message in stale_annotations(graph, solver)
        )
