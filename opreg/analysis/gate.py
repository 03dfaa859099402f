"""The gate: whether a model can ship, on every way through it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

import attrs

from opreg.analysis.accepting import Range, read_range, refused_sizes
from opreg.analysis.choices import fed_flags, with_each_flag, with_each_outcome
from opreg.analysis.coverage import Coverage, coverage, has_no_rule
from opreg.analysis.examples import find_sizes
from opreg.analysis.findings import (
    DEAD_BRANCH,
    FAILING_NODE,
    OUTPUT_SHAPE,
    PINNED_DIM,
    REFUSED_SIZE,
    REQUIREMENT,
    STALE_ANNOTATION,
    UNCHECKED,
    Analysis,
    Finding,
    worst_first,
)
from opreg.analysis.gaps import has_rank
from opreg.analysis.inputs import as_texts
from opreg.analysis.output_shapes import wrong_outputs
from opreg.analysis.pinning import pinned_counts, pinned_dims
from opreg.analysis.situations import Fault, Model, Situation, is_on_inputs
from opreg.analysis.solving import is_impossible
from opreg.graph import core_ops
from opreg.graph.body_inference import InferredBody
from opreg.graph.node import Node, Tensor
from opreg.printable import counted, listed
from opreg.shapes.atoms import Symbol
from opreg.shapes.conditions import negate
from opreg.shapes.forcing import untraced

_MOST_EXAMPLES = 20  # For requirements, each of which takes a search.


@attrs.frozen
class Verdict:
    """`findings` are those to report. `faults` are why the gate fails, whether or not it was asked for.

    `checked` counts the graph's nodes that were checked in full, with their bodies.
    """

    findings: list[Finding]
    faults: list[Finding]
    checked: int


@untraced
def judge(analysis: Analysis, gate: bool = False, accepts: Iterable[str] = ()) -> Verdict:
    whole, accepts = Model(analysis), as_texts(accepts)
    accepted = read_range(whole, accepts) if accepts else None
    errors = {finding.node for finding in analysis.findings if finding.severity == "error"}
    found: dict[tuple[str, str], Fault] = {}
    unchecked: set[str] = set()
    for model in with_each_flag(whole):
        for fault in _Walk(accepted, errors, unchecked).model_faults(model):
            found.setdefault((fault.finding.rule, fault.finding.subject), fault)
    # A range is not known to work where nodes went unchecked.
    asked = [f for f in found.values() if gate or (accepts and _concerns_range(f.finding))]
    findings = [fault.finding for fault in asked]
    for finding in _with_examples(Situation.of(whole), analysis.findings):
        same = next((fault for fault in found.values() if _restates(fault, finding, whole)), None)
        if same is None:
            findings.append(finding)
        elif same not in asked:
            findings.append(_under_rule(finding, same.finding))
    faults = [f for f in (*analysis.findings, *(fault.finding for fault in found.values())) if f.severity == "error"]
    checked = len(analysis.graph.nodes) - len(unchecked)
    return Verdict(worst_first(findings) if gate or accepts else findings, worst_first(faults), checked)


def judged(analysis: Analysis, gate: bool, accepts: Iterable[str]) -> Analysis:
    """With the findings of `judge` in place of its own."""
    return attrs.evolve(analysis, findings=judge(analysis, gate, accepts).findings)


def _concerns_range(finding: Finding) -> bool:
    return finding.rule in (REFUSED_SIZE, UNCHECKED) or finding.severity == "warning"


def _under_rule(warning: Finding, fault: Finding) -> Finding:
    """A warning that the gate would make an error of, with what the gate knows of it."""
    warning = warning._replace(rule=fault.rule, subject=fault.subject, cause=fault.cause)
    if warning.node != fault.node or not fault.inner:
        return warning
    return warning._replace(example=warning.example or fault.example, inner=fault.inner, chains=fault.chains)


def _restates(fault: Fault, finding: Finding, model: Model) -> bool:
    """Whether the fault says better what a warning says."""
    rule, is_there = fault.finding.rule, fault.finding.node == finding.node
    if finding.severity == "error":
        return False
    if finding.rule == REQUIREMENT and finding.condition is not None:
        condition = model.restated(finding.condition)
        if rule != PINNED_DIM or isinstance(condition, bool) or fault.symbols.isdisjoint(condition.symbols):
            return False
        return condition.substitute(fault.sizes or {}) is False
    if finding.rule == STALE_ANNOTATION:
        return rule == OUTPUT_SHAPE and is_there
    return rule == finding.rule and (is_there or rule == UNCHECKED)


def _with_examples(situation: Situation, findings: Sequence[Finding]) -> Iterator[Finding]:
    """A requirement that only empty inputs break has none."""
    ordinary = situation.find([], situation.needs) if any(f.rule == FAILING_NODE for f in findings) else None
    searches = 0
    # The branches of a flag are each inferred once already, and may be whole models.
    enters_bodies = not fed_flags(situation.model)
    for finding in findings:
        sizes = ordinary if finding.rule == FAILING_NODE else None
        if finding.rule == REQUIREMENT and finding.condition is not None and is_on_inputs(finding.condition):
            searches += 1
            broken = negate(situation.model.restated(finding.condition))
            sizes = situation.find([broken], situation.needs) if searches <= _MOST_EXAMPLES else None
            if enters_bodies and sizes is not None and (stop := situation.first_broken(sizes)) is not None:
                outermost, *inner = (node.name for node in situation.model.bodies.path(stop[0]))
                finding = finding._replace(inner=tuple(inner)) if outermost == finding.node else finding
        yield finding._replace(example=situation.model.example(sizes))


@attrs.frozen
class _Walk:
    """Goes through one model. The nodes named in `errors` have a finding, and `unchecked` collects names."""

    accepted: Range | None
    errors: set[str | None]
    unchecked: set[str]
    pinned: set[Symbol] = attrs.field(factory=set)

    def model_faults(self, model: Model) -> Iterator[Fault]:
        situation = Situation.of(model)
        branches = list(self._body_faults(situation, dead_only=True))
        yield from branches
        self.pinned.update(symbol for fault in branches for symbol in fault.symbols)
        explained = self.errors | {fault.finding.node for fault in branches}
        yield from _failures(situation, explained)
        yield from self._faults(situation, has_failed=bool(model.failures or explained))
        yield from self._wrong_outputs(situation)
        for outcome in () if explained or model.failures else map(Situation.of, with_each_outcome(model)):
            yield from _failures(outcome, ())
            if (working := outcome.find(outcome.needs)) is not None:
                yield from pinned_dims(outcome, working, self.pinned)
            yield from self._wrong_outputs(outcome)

    def _wrong_outputs(self, situation: Situation) -> Iterator[Fault]:
        if (working := situation.find(situation.needs)) is not None:
            yield from wrong_outputs(situation, working, searches=not self.pinned)

    def _faults(self, situation: Situation, has_failed: bool) -> Iterator[Fault]:
        if (working := situation.find(situation.needs)) is not None:
            yield from pinned_dims(situation, working, self.pinned)
        elif not has_failed and situation.needs:
            yield _unsolved(situation)
        if self.accepted is not None and (situation.needs_data or not situation.name):
            yield from refused_sizes(situation, self.accepted)
        covered = coverage(situation.nodes)
        yield from pinned_counts(situation, covered.invented)
        yield from self._unchecked(situation, covered)
        yield from self._body_faults(situation, dead_only=False)

    def _body_faults(self, situation: Situation, dead_only: bool) -> Iterator[Fault]:
        """Dead bodies come first, since the requirements that keep a run out of them are mere echoes."""
        for node in situation.nodes:
            for body in situation.model.bodies.of(node):
                inner = situation.inside(node, body)
                if node.name in self.errors and not situation.name:
                    continue
                if inner.find([]) is None and is_impossible(inner.premises):
                    continue  # No ordinary run gets there.
                failure = _failure(inner, body)
                if failure is None:
                    yield from self._body_faults(inner, True) if dead_only else self._faults(inner, False)
                elif dead_only:
                    fault = _dead(inner, inner.name, failure[0], f"{inner.name} fails whenever it runs", failure[1])
                    deciding = frozenset() if isinstance(inner.when, bool) else inner.when.symbols
                    yield attrs.evolve(fault, symbols=deciding)

    def _unchecked(self, situation: Situation, covered: Coverage) -> Iterator[Fault]:
        model = situation.model
        unchecked = dict(covered.unchecked)
        for tensor in () if situation.name else _unconfirmed_outputs(model):
            unchecked.setdefault(tensor.op, tensor.op)
        self.unchecked.update(model.bodies.path(node)[0].name for node in unchecked)
        groups: dict[str, list[Node]] = {}
        for node, origin in unchecked.items():
            is_echo = origin.error is not None or any(not has_rank(x) for x in _passed_to(model, origin))
            if not is_echo:
                groups.setdefault(origin.type if has_no_rule(origin) else origin.name, []).append(node)
        for subject, nodes in groups.items():
            origin = unchecked[nodes[0]]
            why, cause = _why_unchecked(origin)
            fault = situation.fault(UNCHECKED, subject, origin, f"{counted(len(nodes), 'node')} went unchecked", why)
            yield Fault(fault.finding._replace(cause=cause))


def _failures(situation: Situation, explained: Collection[str | None]) -> Iterator[Fault]:
    for node, why in situation.model.failures.items():
        if node.name not in explained:
            yield _dead(situation, node.name, node, "the model cannot run", why)


def _passed_to(model: Model, node: Node) -> Sequence[Tensor]:
    return model.bodies.passed_as(node.flat_outputs[0]) if node.type == core_ops.PLACEHOLDER else ()


def _unconfirmed_outputs(model: Model) -> Iterator[Tensor]:
    """Those with a declared shape whose own node lost the rank."""
    graph = model.graph
    for name, declared in graph.header.outputs.items() if graph.header else ():
        tensor = graph.tensor_names.get(name)
        if declared is not None and tensor is not None and not has_rank(tensor) and tensor.op.error is None:
            yield from [tensor] if tensor.op.flat_inputs and all(map(has_rank, tensor.op.flat_inputs)) else []


def _why_unchecked(origin: Node) -> tuple[str, str | None]:
    if has_no_rule(origin):
        fact = "is unknown" if origin.op_def.is_opaque else "has no shape function"
        is_declared = "::" in origin.type or not origin.op_def.is_opaque
        how = f'@opreg.shape_fn("{origin.type}")' if is_declared else "opreg.register_op"
        return f"the op {origin.type} {fact}", f"it is a custom op; describe it with {how}, and load that with --import"
    if origin.type in core_ops.FEEDABLE:
        return f"the rank of {origin.name!r} is not known", None
    if all(map(has_rank, origin.flat_outputs)):
        return "it computes sizes in a way that inference does not follow", None
    return next(iter(origin.warnings), "the rank of its result is not known before a run"), None


def _failure(inner: Situation, body: InferredBody) -> tuple[Node, str] | None:
    """The node at which a body fails whenever it runs, and why."""
    if body.failure is not None:
        return body.failure.node, body.failure.message
    if inner.find(inner.needs) is not None or not is_impossible([*inner.premises, *inner.needs]):
        return None
    if find_sizes([*inner.premises, *inner.needs], may_be_empty=inner.model.caches) is not None:
        return None  # The branch that starts a cache may need an empty one.
    sizes = inner.find([], preferred=inner.needs)
    broken = None if sizes is None else inner.first_broken(sizes)
    return broken and (broken[0], f"it needs {broken[1]}, which the rest of the model rules out: {broken[1].reason}")


def _dead(situation: Situation, subject: str, node: Node, claim: str, why: str) -> Fault:
    sizes = None if situation.needs_data else situation.find([], preferred=situation.needs)
    fault = situation.fault(DEAD_BRANCH, subject, node, claim, why, sizes)
    chains = situation.model.tracer.conflict(
        node, [*situation.premises, *situation.needs] if node.error is None else []
    )
    cause = "this way through the model was not run when it was exported or edited"
    return Fault(fault.finding._replace(chains=chains, cause=cause), sizes)


def _unsolved(situation: Situation) -> Fault:
    sizes = situation.find([], preferred=situation.needs)
    broken = None if sizes is None else situation.first_broken(sizes)
    node, reason = (broken[0], broken[1].reason) if broken else (next(iter(situation.needs.values())), "")
    needs = listed(list(map(str, situation.needs)), separator="; ")
    claim = f"no sizes were found that meet all the requirements ({needs})"
    return situation.fault(UNCHECKED, "requirements", node, claim, reason, sizes if broken else None)
