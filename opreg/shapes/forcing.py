"""What happens when Python code needs a symbolic dim's value: a trace specialises on it, anything else fails."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, Protocol, TypeVar

from opreg.isolation import with_settings
from opreg.shapes.atoms import Symbol

P = ParamSpec("P")
R = TypeVar("R")


class Guard(Protocol):
    """What a trace needs of a condition."""

    @property
    def key(self) -> Hashable: ...
    @property
    def symbols(self) -> frozenset[Symbol]: ...
    def holds(self, sizes: Mapping[Symbol, int]) -> bool: ...
    def __invert__(self) -> Guard | bool: ...


class Specialisation:
    """The sizes of the call being traced, and the `guards` that other sizes must meet to reuse the trace."""

    stands_for_arrays = False  # Whether the trace is never run, and only tells what a call on arrays would do.

    def __init__(self, sizes: Mapping[Symbol, int]) -> None:
        self.sizes = sizes
        self.guards: list[Guard] = []
        self._keys: set[Hashable] = set()

    def guard(self, truth: Guard | bool) -> None:
        if not isinstance(truth, bool) and truth.key not in self._keys:
            self.guards.append(truth)
            self._keys.add(truth.key)

    def pin(self, has_value: Guard | bool, as_number: bool) -> None:
        """Python code has read a dim's value: `as_number` for a float or for NumPy's arithmetic, else as an int."""
        self.guard(has_value)

    def decide(self, condition: Guard) -> bool | None:
        """Whether it holds at these sizes, which becomes a guard. None if they do not tell."""
        if condition.symbols <= self.sizes.keys():
            if condition.holds(self.sizes):
                self.guard(condition)
                return True
            opposite = ~condition
            if isinstance(opposite, bool) or opposite.holds(self.sizes):  # Neither holds if it divides by zero.
                self.guard(opposite)
                return False
        return None


# While it is set, `==`, `!=`, `hash` and truth are those of the sizes that dims stand for, whoever asks.
TRACING: ContextVar[Specialisation | None] = ContextVar("opreg_tracing", default=None)


def untraced(function: Callable[P, R]) -> Callable[P, R]:
    """For code that reasons about dims as they are written, and may be called while a function is traced."""
    suspended = with_settings(((TRACING, None),), function)

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        return function(*args, **kwargs) if TRACING.get() is None else suspended(*args, **kwargs)

    return call
