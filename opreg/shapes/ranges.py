"""Bounds on a dim. They hold for every value of its symbols, but need not be tight."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from opreg.shapes.atoms import INF, Atom, Call, Symbol
from opreg.shapes.forms import (
    Form,
    FormLike,
    add,
    cofactor,
    common_factor,
    divide_terms,
    from_terms,
    interval,
    interval_product,
    multiply,
    plain,
)

_DEPTH = 4  # Atoms eliminated in one proof; the work grows exponentially with it.
_MAX_SIZE = 60  # Larger expressions get plain interval arithmetic.


def floor_bound(bound: float, divisor: int) -> float:
    return bound if bound in (INF, -INF) else bound // divisor


def bounds(dim: FormLike) -> tuple[float, float]:
    """`(low, high)`: ints, or infinities."""
    if not isinstance(dim, Form):
        return dim, dim
    return interval(dim) if len(dim.terms) == 1 else (lower_bound(dim), -lower_bound(-dim))


def lower_bound(dim: FormLike, depth: int = _DEPTH) -> float:
    return _lower(plain(dim), depth) if isinstance(dim, Form) else dim


@lru_cache(16384)
def _lower(dim: Form, depth: int) -> float:
    best = interval(dim)[0]
    atoms = [atom for monomial, _ in dim.terms for atom in monomial]
    if not depth or dim.size > _MAX_SIZE or not (len(atoms) > 1 and sum(1 for m, _ in dim.terms if m) > 1):
        return best
    return max(best, *_relational_bounds(dim, list(dict.fromkeys(atoms)), depth - 1), -INF)


def _relational_bounds(dim: Form, atoms: list[Atom], depth: int) -> Iterator[float]:
    """Bounds that see how terms cancel, each from eliminating one atom."""
    # The largest first, since it may contain the others.
    calls = sorted((atom for atom in atoms if isinstance(atom, Call)), key=lambda atom: -atom.size)
    limited = [atom for atom in atoms if isinstance(atom, Symbol) and atom.limit is not None]
    for atom in [*calls[:2], *limited[:2]]:
        if parts := cofactor(dim, atom):
            yield _eliminate(atom, *parts, depth)
    if factors := common_factor(dim):
        quotient_low = lower_bound(divide_terms(dim, factors), depth)
        yield interval_product(*interval(from_terms([(factors, 1)])), quotient_low, INF)[0]
    elif len(dim.terms[0][0]) > 1:
        # In `a*b - b + 1`, a factor is at its least where the term is.
        for atom in dim.terms[0][0][:2]:
            if (parts := cofactor(dim, atom)) and atom.low != -INF and lower_bound(parts[0], depth) >= 0:
                yield lower_bound(add(multiply(parts[0], int(atom.low)), parts[1]), depth)


def _eliminate(atom: Atom, factor: FormLike, rest: FormLike, depth: int) -> float:
    """A lower bound of `factor*atom + rest`."""
    low, high = interval(factor)
    rises, falls = low >= 0, high <= 0

    def at(value: FormLike) -> float:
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
        scaled = lower_bound(factor * (numerator - (divisor - 1 if rises else 0)) + divisor * rest, depth)
        return -floor_bound(-scaled, divisor)
    if not falls or lower_bound(divisor, depth) < 0:
        return -INF
    ceilings = [divisor - 1] if atom.function == "%" else []
    if lower_bound(numerator, depth) >= 0:
        ceilings.append(numerator)
    return max(map(at, ceilings), default=-INF)
