"""Conditions on dims. Each builder gives True or False where it can prove so, and a simplified `Condition` otherwise.

The normal form is "this polynomial lies in that set of integers", joined by `and` and `or`. Conditions on one
polynomial then combine exactly, which is how `min(seq, 512) == seq or seq == 1` becomes `seq <= 512`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import lru_cache
from typing import Any, TypeAlias

from opreg.errors import NotKnownError
from opreg.shapes import calls, integer_sets, periodic, printing, ranges
from opreg.shapes.atoms import INF, Call, Symbol
from opreg.shapes.forcing import TRACING
from opreg.shapes.forms import (
    Form,
    FormLike,
    add,
    common_factor,
    divide_terms,
    form_of_atom,
    is_same,
    plain,
    split_constant,
    symbols_of,
    terms_of,
)
from opreg.shapes.integer_sets import Runs

_CASE_DEPTH = 3  # min and max calls opened in one condition.
_MAX_CASE_SIZE = 40
_ZERO: Runs = ((0, 0),)


class Condition:
    """A statement about dims that depends on their symbols. In a traced function it acts as the bool that it is."""

    __slots__ = ()

    @property
    def key(self) -> Hashable:
        """Equal for conditions that are written alike."""
        raise NotImplementedError

    @property
    def symbols(self) -> frozenset[Symbol]:
        raise NotImplementedError

    def holds(self, sizes: Mapping[Any, int]) -> bool:
        """The truth, given each symbol's value."""
        raise NotImplementedError

    def rebuild(self, leaf: Callable[[Form, Runs], Truth]) -> Truth:
        """The same structure, with `leaf(dim, allowed values)` for each simple statement."""
        raise NotImplementedError

    def substitute(self, values: Mapping[Any, FormLike]) -> Truth:
        def leaf(dim: Form, runs: Runs) -> Truth:
            try:
                return member(calls.substitute(dim, values), runs)
            except ZeroDivisionError:
                return False

        return self.rebuild(leaf)

    def __bool__(self) -> bool:
        normal = simplify(self)
        if isinstance(normal, bool):
            return normal
        tracing = TRACING.get()
        if tracing is None or (holds := tracing.decide(normal)) is None:
            hint = "a shape function can use c.require, c.prove, opreg.dim_min or opreg.dim_max"
            if tracing is not None:
                hint = f"use opreg.cond, or opreg.range for np.arange, or make the size a number in its spec; {hint}"
            raise NotKnownError(f"whether {normal} is not known until the graph runs; {hint}")
        return holds

    def __eq__(self, other: object) -> bool:
        if TRACING.get() is None:
            return isinstance(other, Condition) and self.key == other.key
        return bool(self) == (bool(other) if isinstance(other, Condition) else other)

    def __hash__(self) -> int:
        return hash(self.key if TRACING.get() is None else bool(self))

    def __and__(self, other: Truth) -> Truth:
        return all_of(self, other)

    def __or__(self, other: Truth) -> Truth:
        return any_of(self, other)

    def __invert__(self) -> Truth:
        return negate(self)

    __rand__, __ror__ = __and__, __or__

    def __repr__(self) -> str:
        return str(self)


Truth: TypeAlias = bool | Condition


class Member(Condition):
    """`dim` is in `runs`. The dim has no constant term, no common divisor and a positive first term."""

    __slots__ = ("dim", "runs")

    def __init__(self, dim: Form, runs: Runs) -> None:
        self.dim, self.runs = dim, runs

    @property
    def symbols(self) -> frozenset[Symbol]:
        return self.dim.symbols

    def holds(self, sizes: Mapping[Any, int]) -> bool:
        try:
            return integer_sets.contains(self.runs, calls.evaluate(self.dim, sizes))
        except ZeroDivisionError:
            return False  # The other side of an `or` may still hold.

    def rebuild(self, leaf: Callable[[Form, Runs], Truth]) -> Truth:
        return leaf(self.dim, self.runs)

    @property
    def key(self) -> Hashable:
        return self.dim.terms, self.runs

    def __str__(self) -> str:
        return printing.format_membership(self.dim, self.runs)


class Junction(Condition):
    """All of `parts`, or any of them."""

    __slots__ = ("is_all", "parts")

    def __init__(self, is_all: bool, parts: tuple[Condition, ...]) -> None:
        self.is_all, self.parts = is_all, parts

    @property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset(symbol for part in self.parts for symbol in part.symbols)

    def holds(self, sizes: Mapping[Any, int]) -> bool:
        return (all if self.is_all else any)(part.holds(sizes) for part in self.parts)

    def rebuild(self, leaf: Callable[[Form, Runs], Truth]) -> Truth:
        return _join(self.is_all, (part.rebuild(leaf) for part in self.parts))

    @property
    def key(self) -> Hashable:
        return self.is_all, frozenset([part.key for part in self.parts])

    def __str__(self) -> str:
        texts = (f"({text})" if self.is_all and " or " in text else text for text in map(str, self.parts))
        return (" and " if self.is_all else " or ").join(texts)


class SizeComparison(Condition):
    """`a == b` or `a != b` as written, for two different forms. No proof is tried until one is asked for."""

    __slots__ = ("a", "b", "is_equal")

    def __init__(self, a: Form, b: FormLike, is_equal: bool) -> None:
        self.a, self.b, self.is_equal = a, b, is_equal

    @property
    def symbols(self) -> frozenset[Symbol]:
        return self.a.symbols | symbols_of(self.b)

    def holds(self, sizes: Mapping[Any, int]) -> bool:
        return (calls.evaluate(self.a, sizes) == calls.evaluate(self.b, sizes)) == self.is_equal

    def rebuild(self, leaf: Callable[[Form, Runs], Truth]) -> Truth:
        normal = simplify(self)
        return normal if isinstance(normal, bool) else normal.rebuild(leaf)

    @property
    def key(self) -> Hashable:
        return self.a.terms, terms_of(self.b), self.is_equal

    def __str__(self) -> str:
        return f"{self.a} {'==' if self.is_equal else '!='} {self.b}"


class Comparison(SizeComparison):
    """One that was made outside a trace, where its truth only says that the forms differ."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return not self.is_equal if TRACING.get() is None else super().__bool__()


def simplify(truth: Any) -> Truth:
    """The normal form of anything that a comparison of dims or ints gives."""
    if isinstance(truth, SizeComparison):
        return member(add(truth.a, truth.b, -1), _ZERO if truth.is_equal else integer_sets.complement(_ZERO))
    return truth if isinstance(truth, Condition) else bool(truth)


def prove(truth: Truth) -> bool | None:
    """True if it always holds, False if it never does, None if that is not known."""
    normal = simplify(truth)
    return normal if isinstance(normal, bool) else None


def equal(a: FormLike, b: FormLike) -> Truth:
    if is_same(a, b):
        return True
    return member(add(a, b, -1), _ZERO)


def is_provably_equal(a: FormLike, b: FormLike) -> bool:
    """False means "not proven", never "different"."""
    return equal(a, b) is True


def in_range(dim: FormLike, low: float, high: float) -> Truth:
    return member(dim, ((low, high),))


def member(dim: FormLike, runs: Runs, depth: int = _CASE_DEPTH) -> Truth:
    return _member(plain(dim), runs, depth) if isinstance(dim, Form) else integer_sets.contains(runs, dim)


@lru_cache(16384)
def _member(original: Form, runs: Runs, depth: int) -> Truth:
    variable, constant = split_constant(original)
    assert isinstance(variable, Form)
    scale = math.gcd(*(k for _, k in variable.terms)) * (1 if variable.terms[0][1] > 0 else -1)
    dim = divide_terms(variable, (), scale)
    assert isinstance(dim, Form)
    possible = (ranges.bounds(dim),)
    runs = integer_sets.intersection(integer_sets.preimage(runs, scale, constant), possible)
    if not runs or runs == possible:
        return bool(runs)
    if dim.atom and (divisor := calls.constant_divisor(dim.atom)):
        assert isinstance(dim.atom, Call)
        widened = integer_sets.union((low * divisor, high * divisor + divisor - 1) for low, high in runs)
        return member(dim.atom.args[0], widened, depth)
    if (inverted := _by_divisor(dim, runs, depth)) is not None:
        return inverted
    if (solved := periodic.solve(dim, runs)) is not None:
        if isinstance(solved, periodic.Residue):
            return has_residue(solved.symbol, solved.modulus, solved.remainder)
        return solved if isinstance(solved, bool) else member(*solved)
    if len(dim.symbols) > 1 and not is_same(shorter := periodic.merge_halves(dim), dim):
        return member(shorter, runs, depth)
    factors = common_factor(dim)
    if factors and not dim.atom:
        # A product is zero where a factor is.
        is_zero = runs == _ZERO
        if is_zero or runs == integer_sets.intersection(integer_sets.complement(_ZERO), possible):
            parts = [*map(form_of_atom, factors), divide_terms(dim, factors)]
            some_zero = any_of(*(member(part, _ZERO, depth) for part in parts))
            return some_zero if is_zero else negate(some_zero)
    if depth and dim.size <= _MAX_CASE_SIZE and (opened := _by_cases(dim, runs, depth - 1)) is not None:
        return opened
    return Member(dim, runs)


def has_residue(symbol: Symbol, modulus: int, remainder: int) -> Truth:
    """`symbol % modulus == remainder`, in the one form that all conditions which mean it take."""
    dim = calls.mod(form_of_atom(symbol), modulus)
    if not isinstance(dim, Form) or len(dim.terms) < 2:
        return equal(dim, remainder)
    runs = integer_sets.intersection(((remainder, remainder),), (ranges.bounds(dim),))
    return Member(dim, runs) if runs else False


def _by_divisor(dim: Form, runs: Runs, depth: int) -> Truth | None:
    """A condition on `k // d` as one on `d`."""
    call = calls.as_call(dim, "//")
    if call is None or not isinstance(k := call.args[0], int) or k < 0 or ranges.lower_bound(call.args[1]) < 0:
        return None
    ends = ((1 if high == INF else k // (high + 1) + 1, k // low if low > 0 else INF) for low, high in runs)
    return member(call.args[1], integer_sets.union(ends), depth)


def _by_cases(dim: Form, runs: Runs, depth: int) -> Truth | None:
    """The condition without one of its min or max calls, where that is no longer than with it."""
    found = (atom for monomial, _ in dim.terms for atom in monomial if isinstance(atom, Call))
    call = max((c for c in found if c.function in ("min", "max")), key=lambda c: c.size, default=None)
    if call is None:
        return None
    wins: Runs = ((0, INF),) if call.function == "max" else ((-INF, 0),)
    cases = []
    for arg in call.args:
        chosen = all_of(*(member(arg - other, wins, depth) for other in call.args))
        try:
            case = calls.replace_atoms(dim, {call: arg}.get)  # type: ignore[arg-type]
        except ZeroDivisionError:
            return None
        cases.append(all_of(chosen, member(case, runs, depth)))
    opened = any_of(*cases)
    if isinstance(opened, Junction) and not all(isinstance(part, Member) for part in opened.parts):
        return None
    return opened


def _join(is_all: bool, truths: Iterable[Truth]) -> Truth:
    by_dim: dict[Form, Runs] = {}
    others: dict[Hashable, Condition] = {}
    for truth in map(simplify, truths):
        if isinstance(truth, bool):
            if truth != is_all:
                return truth
            continue
        for part in truth.parts if isinstance(truth, Junction) and truth.is_all == is_all else (truth,):
            if not isinstance(part, Member):
                others.setdefault(part.key, part)
            elif (runs := by_dim.get(part.dim)) is None:
                by_dim[part.dim] = part.runs
            else:
                merged = integer_sets.intersection(runs, part.runs) if is_all else integer_sets.union(runs + part.runs)
                by_dim[part.dim] = merged
    parts: list[Condition] = []
    for dim, runs in by_dim.items():
        if not runs or runs == (ranges.bounds(dim),):
            return bool(runs)
        parts.append(Member(dim, runs))
    parts += others.values()
    return is_all if not parts else parts[0] if len(parts) == 1 else Junction(is_all, tuple(parts))


def all_of(*truths: Truth) -> Truth:
    """`and` for conditions."""
    return _join(True, truths)


def any_of(*truths: Truth) -> Truth:
    """`or` for conditions."""
    return _join(False, truths)


def negate(truth: Truth) -> Truth:
    """`not` for conditions."""
    truth = simplify(truth)
    if isinstance(truth, Member):
        return member(truth.dim, integer_sets.complement(truth.runs))
    return _join(not truth.is_all, map(negate, truth.parts)) if isinstance(truth, Junction) else not truth
