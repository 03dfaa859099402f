"""The findings of one trace of a function."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

from opreg.analysis.checking import analyse
from opreg.analysis.examples import find_sizes, input_shapes
from opreg.analysis.findings import FAILING_NODE, OUTPUT_SHAPE, REQUIREMENT, UNCHECKED, Finding
from opreg.analysis.functions.arguments import Subject
from opreg.analysis.functions.exploring import Run, error_location, sizes_near
from opreg.analysis.solving import find_contradictions, is_impossible, is_sayable, simplified
from opreg.errors import NotKnownError, NotTraceableError, OpError
from opreg.graph.body_inference import inferred_bodies
from opreg.graph.node import Node, Tensor
from opreg.shapes.atoms import INPUT
from opreg.shapes.conditions import Condition, Truth, all_of, equal, negate
from opreg.shapes.dim import Dim, of_atom
from opreg.shapes.requirements import Requirement
from opreg.shapes.shape import Shape

EQUAL_DIMS, OUTER_BROADCAST = "equal-dims", "outer-broadcast"
_LARGE = 720_720  # Past the bounds that code has, and a multiple of every number up to 16.


class Judge:
    """Goes through what the run demands of sizes, in order. `facts` are what holds for the calls that get that far."""

    def __init__(self, subject: Subject, run: Run) -> None:
        self.subject, self.run = subject, run
        self.premises: list[Truth] = [*run.given, *run.conditions]
        self.facts = list(self.premises)
        self.names = [of_atom(symbol) for symbol in run.sizes if symbol.name in subject.names]
        # A size of 1 broadcasts, and so would excuse any mix-up.
        for name in self.names:
            self._accept(name >= 2)

    def _accept(self, truth: Truth) -> None:
        if not is_impossible([*self.facts, truth]):
            self.facts.append(truth)

    def _follows(self, truth: Truth, *more: Truth) -> bool:
        return is_impossible([*self.facts, *more, negate(truth)])

    def _example(self, broken: Truth) -> dict[str, list[int]] | None:
        sizes = find_sizes([*self.facts, negate(broken)], self.run.sizes)
        shapes = {} if sizes is None else input_shapes(self.run.graph, sizes)
        return {name: shape for name, shape in shapes.items() if name in self.subject.arrays} or None

    def _forced_equal(self, condition: Truth) -> tuple[Dim, Dim] | None:
        """Two names that the condition leaves no choice but to be equal."""
        if isinstance(condition, bool) or is_impossible([*self.facts, condition]):
            return None
        for a, b in combinations(self.names, 2):
            is_concerned = not condition.symbols.isdisjoint(a.symbols | b.symbols)
            if is_concerned and self._follows(equal(a, b), condition) and not self._follows(equal(a, b)):
                return a, b
        return None

    def _as_equal_dims(self, condition: Truth, reason: str, place: Finding) -> Finding | None:
        if (pair := self._forced_equal(condition)) is None:
            return None
        message = f"this forces {pair[0]} and {pair[1]} to be equal, though they are two names\n  {reason}"
        example = self._example(condition)
        return place._replace(severity="error", message=message.rstrip(), rule=EQUAL_DIMS, example=example)

    def _at(self, requirement: Requirement) -> Finding:
        node = self.run.graph.node(requirement.node or "")
        because = f": {requirement.reason}" if requirement.reason else ""
        message = f"requires {requirement}{because}"
        return Finding("warning", node.name, message, requirement.condition, node.type, node.location, rule=REQUIREMENT)

    def _requirement_findings(self) -> Iterator[Finding]:
        plain = []
        for requirement in find_contradictions(self.run.graph, self.premises)[1]:
            if is_impossible([*self.premises, negate(requirement.condition)]):
                continue  # Only an empty input breaks it.
            if finding := self._as_equal_dims(requirement.condition, requirement.reason, self._at(requirement)):
                yield finding
                self.premises.append(requirement.condition)
            elif is_sayable(requirement.condition):
                plain.append(requirement)
            self._accept(requirement.condition)
        non_empty = [of_atom(symbol) >= 1 for symbol in self.run.sizes]
        if not is_impossible(self.premises):
            yield from map(self._at, simplified([*self.premises, *non_empty], plain))

    def _body_findings(self, nodes: Sequence[Node]) -> Iterator[Finding]:
        """A body that data may skip binds no call, but a mix-up in it is one all the same."""
        for body in (body for node in nodes for body in inferred_bodies(node) if body.condition is None):
            for node in body.nodes:
                place = Finding("error", node.name, "", op=node.type, location=node.location)
                own = [r for r in node.requirements if not r.is_assumption and r.condition.symbols <= body.outside]
                yield from filter(None, (self._as_equal_dims(r.condition, r.reason, place) for r in own))
            yield from self._body_findings(body.nodes)

    def _error_finding(self, error: Exception) -> Finding:
        location = error_location(error) or self.subject.location
        if isinstance(error, NotTraceableError | NotKnownError):
            message = f"the function was not checked beyond this line: {error.message}"
            return Finding("warning", None, message, op=error.op, location=location, rule=UNCHECKED)
        if isinstance(error, OpError):
            message = "\n  ".join(filter(None, [error.message, error.inputs]))
            return Finding("error", error.node, message, op=error.op, location=location, rule=FAILING_NODE)
        message = f"{type(error).__name__}: {error}".removesuffix(": ")
        return Finding("error", None, message, location=location, rule=FAILING_NODE)

    def refusal(self) -> Finding:
        """For a run that the function ended on purpose, as with `assert n % 2 == 0`."""
        assert self.run.error is not None
        place, condition = self._error_finding(self.run.error), negate(all_of(*self.run.branch))
        self.facts = [fact for fact in self.facts if not any(fact is taken for taken in self.run.branch)]
        for name in self.names:
            self._accept(name >= 2)
        needs = condition if isinstance(condition, Condition) else None
        plain = place._replace(
            severity="warning", message=f"requires {condition}: {place.message}", condition=needs, rule=REQUIREMENT
        )
        return self._as_equal_dims(condition, place.message, place) or plain

    def _result_location(self, results: Sequence[object]) -> str | None:
        made = [x.op.location for x in results if isinstance(x, Tensor) and x.op.flat_inputs]
        return made[0] if made else self.subject.location

    def _result_findings(self) -> Iterator[Finding]:
        contract, match, result = self.subject.contract, self.run.match, self.run.result
        if contract is None or match is None:
            return
        results = list(result) if isinstance(result, tuple | list) else [result]
        place = Finding("error", None, "", location=self._result_location(results), rule=OUTPUT_SHAPE)
        try:
            named = contract.named_results(result)
            requirements = contract.match_results(match, named)
        except OpError as error:
            yield place._replace(message=error.message)
            return
        for (name, x), pattern in zip(named.items(), contract.signature.outputs, strict=True):
            place = place._replace(location=self._result_location([x]))
            if pattern is not None and isinstance(x, Tensor) and x.ndim is None:
                message = f"the rank of {name} is not known before a run"
                yield place._replace(severity="warning", message=message, rule=UNCHECKED)
            doubts = filter(None, [self._result_finding(requirement, place) for requirement in requirements[name]])
            yield from sorted(doubts, key=lambda finding: finding.severity != "error")[:1]

    def _result_finding(self, requirement: Requirement, place: Finding) -> Finding | None:
        condition, reason = requirement.condition, requirement.reason
        if self._follows(condition):
            return None
        if any(symbol.role != INPUT for symbol in condition.symbols):
            message = f"only a run can tell whether the result fits\n  {reason}"
            return place._replace(severity="warning", message=message, rule=UNCHECKED)
        tried = [sizes_near(self.facts, list(self.run.sizes), first, first) for first in (24, _LARGE)]
        if all(
            sizes is not None and condition.symbols <= sizes.keys() and not condition.holds(sizes) for sizes in tried
        ):
            return place._replace(message=reason, example=self._example(condition))
        return place._replace(
            severity="warning", message=f"requires {condition}: {reason}", condition=condition, rule=REQUIREMENT
        )

    def findings(self) -> list[Finding]:
        run = self.run
        assumed = [str(truth) for truth in self.premises if isinstance(truth, Condition) and is_sayable(truth)]
        found = [finding for finding in analyse(run.graph, assume=assumed).findings if finding.rule != REQUIREMENT]
        has_failed = any(finding.severity == "error" for finding in found)
        found += self._requirement_findings()
        found += self._body_findings(run.graph.nodes)
        found += filter(
            None, (_outer_broadcast(inner) for node in run.graph.nodes for inner in run.graph.with_inner_nodes(node))
        )
        if run.error is not None:
            found.append(self._error_finding(run.error))
        elif not has_failed:
            is_sound = all(finding.severity != "error" for finding in found)  # Else doubts are echoes.
            found += [finding for finding in self._result_findings() if is_sound or finding.severity == "error"]
        return found


def _is_column_of(column: Shape, row: Shape) -> bool:
    """Whether `column` is `row` with axes of size 1 at its end."""
    if column.rank is None or row.rank is None or not 0 < row.rank < column.rank or row.num_elements() == 1:
        return False
    return column.is_provably_equal(row + [1] * (column.rank - row.rank))


def _outer_broadcast(node: Node) -> Finding | None:
    if not node.op_def.elementwise:
        return None
    for a, b in combinations([x.shape for x in node.flat_inputs], 2):
        if _is_column_of(a, b) or _is_column_of(b, a):
            message = (
                f"{a} and {b} broadcast to {node.flat_outputs[0].shape}, which pairs each element with every other\n"
                "  drop the axis of size 1, or give both the same rank if that is meant"
            )
            return Finding("warning", node.name, message, op=node.type, location=node.location, rule=OUTER_BROADCAST)
    return None
