"""Finds the contradictions that only show case by case, as when `seq` must be 1 or 32 and neither works."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence

from opreg.shapes.requirements import Requirement, Solver, Sources

_MAX_CASES = 400  # Tried in one search. When they run out, nothing is refuted.
_MAX_DEPTH = 12


def _search(solver: Solver, budget: Iterator[int], depth: int) -> Sources | None:
    cases, sources = solver.cases()
    if not cases or not depth:
        return None
    for case in cases:
        if next(budget, None) is None:
            return None
        trial = solver.copy()
        if (clash := trial.add(case)) is None and (clash := _search(trial, budget, depth - 1)) is None:
            return None
        sources |= clash
    return sources


def refute(solver: Solver) -> Sources | None:
    """The requirements that together leave no case open, or None if some sizes may meet them all."""
    return _search(solver, iter(range(_MAX_CASES)), _MAX_DEPTH)


def first_impossible(known: Solver, requirements: Sequence[Requirement]) -> tuple[Requirement, Sources] | None:
    """The requirement at which the cases run out, and the earlier ones that it clashes with."""

    def clash_among(count: int) -> Sources | None:
        solver = known.copy()
        for requirement in requirements[:count]:
            solver.add(requirement.condition, requirement)
        return refute(solver)

    last = bisect.bisect(range(1, len(requirements)), False, key=lambda count: clash_among(count) is not None)
    clash = clash_among(last + 1) if requirements else None
    return None if clash is None else (requirements[last], clash - {requirements[last]})
