"""Bounds on a dim. They hold for every value of its symbols, but need not be tight."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import opreg.shapes.algebra as algebra
from opreg.limits import MAX_INT_BITS
from opreg.shapes.atoms import INF, Atom, Call, Symbol
from opreg.shapes.dim import Dim, DimLike, add, from_terms, multiply, terms_of

_DEPTH = 4  # Atoms eliminated in one proof; the work grows exponentially with it.
_MAX_SIZE = 60  # Larger expressions get plain interval arithmetic.
_HUGE = 1 << (2 * MAX_INT_BITS)


def floor_bound(bound: float, divisor: int) -> float:
    return bound if bound in (INF, -INF) else bound // divisor


def _product(low: float, high: float, other_low: float, other_high: float) -> tuple[float, float]:
    corners = [a * b if a and b else 0 for a in (low, high) for b in (other_low, other_high)]
    low, high = min(corners), max(corners)
    # Keeps the ints small enough to meet an infinity without overflow.
    return (-INF if low < -_HUGE else min(low, _HUGE)), (INF if high > _HUGE else max(high, -_HUGE))


def interval(dim: DimLike) -> tuple[float, float]:
    """Bounds from each term alone."""
    total_low: float = 0
    total_high: float = 0
    for monomial, coefficient in terms_of(dim):
        term: tuple[float, float] = (coefficient, coefficient)
        for atom in monomial:
            term = _product(*term, atom.low, atom.high)
        total_low, total_high = total_low + term[0], total_high + term[1]
    return total_low, total_high


def bounds(dim: DimLike) -> tuple[float, float]:
    """`(low, high)`: ints, or infinities."""
    if not isinstance(dim, Dim):
        return dim, dim
    return interval(dim) if len(dim.terms) == 1 else (_lower(dim, _DEPTH), -lower_bound(-dim))


def lower_bound(dim: DimLike, depth: int = _DEPTH) -> float:
    return _lower(dim, depth) if isinstance(dim, Dim) else dim


@lru_cache(16384)
def _lower(dim: Dim, depth: int) -> float:
    best = interval(dim)[0]
    atoms = [atom for monomial, _ in dim.terms for atom in monomial]
    if not depth or dim.size > _MAX_SIZE or not (len(atoms) > 1 and sum(1 for m, _ in dim.terms if m) > 1):
        return best
    return max(best, *_relational_bounds(dim, list(dict.fromkeys(atoms)), depth - 1), -INF)


def cofactor(dim: Dim, atom: Atom) -> tuple[DimLike, DimLike] | None:
    """`(k, rest)` with `dim = k*atom + rest`, if no term has the atom twice."""
    if any(monomial.count(atom) > 1 for monomial, _ in dim.terms):
        return None
    factor = from_terms((tuple(a for a in m if a is not atom), k) for m, k in dim.terms if atom in m)
    return factor, from_terms(term for term in dim.terms if atom not in term[0])


def _relational_bounds(dim: Dim, atoms: list[Atom], depth: int) -> Iterator[float]:
    """Bounds that see how terms cancel, each from eliminating one atom."""
    # The largest first, since it may contain the others.
    calls = sorted((atom for atom in atoms if isinstance(atom, Call)), key=lambda atom: -atom.size)
    limited = [atom for atom in atoms if isinstance(atom, Symbol) and atom.limit is not None]
    for atom in [*calls[:2], *limited[:2]]:
        if parts := cofactor(dim, atom):
            yield _eliminate(atom, *parts, depth)
    if factors := algebra.common_factor(dim):
        quotient_low = lower_bound(algebra.divide_terms(dim, factors), depth)
        yield _product(*interval(from_terms([(factors, 1)])), quotient_low, INF)[0]
    elif len(dim.terms[0][0]) > 1:
        # In `a*b - b + 1`, a factor is at its least where the term is.
        for atom in dim.terms[0][0][:2]:
            if (parts := cofactor(dim, atom)) and atom.low != -INF and lower_bound(parts[0], depth) >= 0:
                yield lower_bound(add(multiply(parts[0], int(atom.low)), parts[1]), depth)


def _eliminate(atom: Atom, factor: DimLike, rest: DimLike, depth: int) -> float:
    """A lower bound of `factor*atom + rest`."""
    low, high = interval(factor)
    rises, falls = low >= 0, high <= 0

    def at(value: DimLike) -> float:
        return lower_bound(add(multiply(factor, value), rest), depth)

    if isinstance(atom, Symbol):
        return at(atom.limit) if falls and atom.limit is not None else -INF
    assert isinstance(atom, Call)
    if atom.function in ("min", "max", "broadcast"):
        # The atom equals one of its arguments; where it pushes the total up, it is at least as good as each.
        dominates = (atom.function == "max" and rises) or (atom.function == "min" and falls)
        return (max if dominates else min)(map(at, atom.args))
    numerator, divisor = atom.args
    if isinstance(divisor, int) and (rises or falls):
        # p - (c - 1) <= c*(p // c) <= p
        scaled = lower_bound(factor * (numerator - (divisor - 1) * rises) + divisor * rest, depth)
        return -floor_bound(-scaled, divisor)
    if not falls or lower_bound(divisor, depth) < 0:
        return -INF
    ceilings = [divisor - 1] * (atom.function == "%") + [numerator] * (lower_bound(numerator, depth) >= 0)
    return max(map(at, ceilings), default=-INF)
