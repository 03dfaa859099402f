"""What happens when Python code needs a symbolic dim's value: a trace specialises on it, anything else fails."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from contextvars import ContextVar

import opreg.shapes.algebra as algebra
import opreg.shapes.conditions as conditions
from opreg.errors import NotKnownError
from opreg.shapes.atoms import Symbol
from opreg.shapes.dim import Dim


class Specialisation:
    """The sizes of the call being traced, and the `guards` that other sizes must meet to reuse the trace."""

    def __init__(self, sizes: Mapping[Symbol, int]) -> None:
        self.sizes = sizes
        self.guards: list[conditions.Condition] = []

    def guard(self, truth: conditions.Truth) -> None:
        if not isinstance(truth, bool) and truth not in self.guards:
            self.guards.append(truth)

    def decide(self, condition: conditions.Condition) -> bool | None:
        """Whether it holds at these sizes, which becomes a guard. None if they do not tell."""
        if condition.symbols <= self.sizes.keys():
            if condition.holds(self.sizes):
                self.guard(condition)
                return True
            opposite = conditions.negate(condition)
            if isinstance(opposite, bool) or opposite.holds(self.sizes):  # Neither holds if it divides by zero.
                self.guard(opposite)
                return False
        return None


TRACING: ContextVar[Specialisation | None] = ContextVar("opreg_tracing", default=None)


def is_traced_user_code(depth: int) -> bool:
    """Whether the caller `depth` frames up is a traced function's own code. opreg's `==` always compares forms."""
    if TRACING.get() is None:
        return False
    return not sys._getframe(depth + 1).f_globals.get("__name__", "").startswith("opreg.")


def _tracing(symbols: frozenset[Symbol], problem: str) -> Specialisation:
    tracing = TRACING.get()
    if tracing is None or not symbols <= tracing.sizes.keys():
        raise NotKnownError(problem)
    return tracing


def force_value(dim: Dim) -> int:
    tracing = _tracing(dim.symbols, f"the size {dim} is not known until the graph runs; pass it to an op instead")
    value = algebra.evaluate(dim, tracing.sizes)
    tracing.guard(conditions.equal(dim, value))
    return value


def force_truth(condition: conditions.Condition) -> bool:
    normal = conditions.simplify(condition)
    if isinstance(normal, bool):
        return normal
    hint = "a shape function can use c.require(...), opreg.shapes.prove(...), dim_min or dim_max"
    tracing = _tracing(normal.symbols, f"whether {normal} is not known until the graph runs; {hint}")
    holds = normal.holds(tracing.sizes)
    tracing.guard(normal if holds else conditions.negate(normal))
    return holds
