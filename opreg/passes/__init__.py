"""Passes: each takes a plan's graph, does one thing to it, and gives it back. Bodies get the same list of passes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeAlias

from opreg.passes.fuse import fuse
from opreg.passes.layout import choose_layouts
from opreg.passes.lower import lower
from opreg.passes.plan_graph import PlanGraph
from opreg.passes.precompute import precompute
from opreg.passes.simplify import fold, merge, rewrite

__all__ = [
    "PLAIN_PASSES",
    "PLAN_PASSES",
    "Pass",
    "PlanGraph",
    "choose_layouts",
    "fold",
    "fuse",
    "lower",
    "merge",
    "precompute",
    "rewrite",
    "run_passes",
]

Pass: TypeAlias = Callable[[PlanGraph], PlanGraph]

# Rules see each op as it was written, and then its parts.
PLAN_PASSES: tuple[Pass, ...] = (
    *(fold, merge, rewrite),
    *(lower, choose_layouts),
    *(fold, precompute, merge, rewrite),
    *(precompute, fuse),
)
PLAIN_PASSES: tuple[Pass, ...] = (lower,)


def run_passes(graph: PlanGraph, passes: Iterable[Pass]) -> PlanGraph:
    edits_after: dict[Pass, int] = {}
    for run in passes:
        if edits_after.get(run) != graph.edits:
            graph = run(graph)
            edits_after[run] = graph.edits
    return graph
