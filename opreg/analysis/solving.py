"""Takes a graph's requirements together: which contradict each other, and which say nothing new."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import attrs

from opreg.errors import InvalidArgumentError
from opreg.graph.graph import Graph
from opreg.graph.node import Node
from opreg.shapes.atoms import INPUT, Symbol
from opreg.shapes.conditions import Condition, Truth, equal, negate
from opreg.shapes.dim import of_atom
from opreg.shapes.refuting import first_impossible, refute
from opreg.shapes.requirements import Requirement, Solver, Sources

_MOST_REFUTED = 4  # Errors that are looked for case by case; each takes another pass.
_MOST_SIFTED = 32  # Requirements that get a search each, to see whether they are needed.


def solver_for(given: Sequence[Truth], requirements: Sequence[Requirement] = ()) -> Solver:
    solver = Solver()
    for truth in given:
        if solver.add(truth, Requirement(truth) if isinstance(truth, Condition) else None) is not None:
            raise InvalidArgumentError("the assumptions contradict each other, or the shapes of the inputs")
    for requirement in requirements:
        solver.add(requirement.condition, requirement)
    return solver


def _assume_nonzero(solver: Solver, symbols: Iterable[Symbol]) -> None:
    """Apart from the sizes that are already known to be zero."""
    for symbol in sorted(symbols, key=lambda symbol: symbol.key):
        if solver.reduce(equal(of_atom(symbol), 0))[0] is not True:
            solver.assume_nonzero([symbol])


def is_impossible(truths: Sequence[Truth]) -> bool:
    """Whether these provably cannot hold together, unless an input is empty."""
    solver = Solver()
    symbols = {symbol for truth in truths if isinstance(truth, Condition) for symbol in truth.symbols}
    _assume_nonzero(solver, [symbol for symbol in symbols if symbol.role == INPUT])
    return any(solver.add(truth) is not None for truth in truths) or refute(solver) is not None


@attrs.frozen
class Contradiction:
    """A requirement that cannot hold along with `others`, unless an input is empty."""

    requirement: Requirement
    others: Sources


def find_contradictions(graph: Graph, given: Sequence[Truth]) -> tuple[dict[Node, Contradiction], list[Requirement]]:
    """The nodes that no input survives, and the requirements of the others."""
    known = solver_for(given)
    _assume_nonzero(known, {symbol for tensor in graph.inputs for symbol in tensor.shape.symbols})
    refuted: dict[Requirement, Sources] = {}
    while True:
        solver = known.copy()
        found, sound = _solve_in_order(graph, solver, refuted)
        if len(refuted) == _MOST_REFUTED or refute(solver) is None or not (first := first_impossible(known, sound)):
            return {node: _smallest(graph, clash) for node, clash in found.items()}, sound
        refuted[first[0]] = first[1]


def _solve_in_order(
    graph: Graph, solver: Solver, refuted: Mapping[Requirement, Sources]
) -> tuple[dict[Node, Contradiction], list[Requirement]]:
    found: dict[Node, Contradiction] = {}
    sound: list[Requirement] = []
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
            if clash is not None:
                found[node] = Contradiction(requirement, clash)
                failed.add(node)
                break
            sound.append(requirement)
    return found, sound


def _smallest(graph: Graph, clash: Contradiction) -> Contradiction:
    return Contradiction(clash.requirement, _fewest(graph, clash.requirement, clash.others))


def _fewest(graph: Graph, requirement: Requirement, clash: Sources) -> Sources:
    """The solver names all that it used, but fewer often suffice."""
    needed = sorted(clash, key=lambda other: (graph.node(other.node).index if other.node else -1, str(other)))
    for spare in needed[:_MOST_SIFTED]:
        rest = [other for other in needed if other is not spare]
        needed = rest if is_impossible([r.condition for r in (*rest, requirement)]) else needed
    return frozenset(needed)


def _implies(solver: Solver, condition: Condition, searches: bool) -> bool:
    if (verdict := solver.reduce(condition)[0]) is True or not searches:
        return verdict is True
    trial = solver.copy()
    return trial.add(negate(condition)) is not None or refute(trial) is not None


def independent(given: Sequence[Truth], requirements: Sequence[Requirement]) -> list[Requirement]:
    """Without those that earlier ones imply, and then without those that later ones do."""
    for _ in range(2):
        solver = solver_for(given)
        kept: list[Requirement] = []
        for requirement in requirements:
            if not _implies(solver, requirement.condition, searches=0 < len(kept) < _MOST_SIFTED):
                solver.add(requirement.condition, requirement)
                kept.append(requirement._replace(condition=solver.strengthen(requirement.condition)))
        requirements = kept[::-1]
    return list(requirements)


def is_sayable(condition: Condition) -> bool:
    return all(symbol.name or symbol.label for symbol in condition.symbols)


def simplified(given: Sequence[Truth], requirements: Sequence[Requirement]) -> list[Requirement]:
    """The independent ones, each in the light of those before it, where that is shorter."""
    solver, found = solver_for(given), []
    for requirement in independent(given, requirements):
        reduced = solver.reduce(requirement.condition)[0]
        solver.add(requirement.condition, requirement)
        if isinstance(reduced, Condition) and is_sayable(reduced) and len(str(reduced)) < len(str(requirement)):
            requirement = requirement._replace(condition=reduced)
        found.append(requirement)
    return found
