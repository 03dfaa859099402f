"""Dims that depend on a condition."""

from __future__ import annotations

from opreg.shapes import DimLike, InferenceContext, Truth, any_of, dim_max, dim_min, equal, negate
from opreg.shapes.atoms import INF
from opreg.shapes.conditions import Junction, Member
from opreg.shapes.dim import as_dim, is_same


def extremum(c: InferenceContext, sign: int, x: DimLike, y: DimLike) -> DimLike:
    """`max` for a positive sign and `min` otherwise, decided where earlier nodes allow."""
    result = dim_max(x, y) if sign > 0 else dim_min(x, y)
    if not (is_same(result, x) or is_same(result, y)):
        for winner, loser in ((x, y), (y, x)):
            if c.prove(sign * (winner - loser) >= 0):
                return winner
    return result


def indicator(truth: Truth) -> DimLike:
    """1 where `truth` holds, and 0 elsewhere."""
    if isinstance(truth, Junction):
        return (dim_min if truth.is_all else dim_max)(*map(indicator, truth.parts))
    if not isinstance(truth, Member):
        return int(bool(truth))
    total: DimLike = 0
    for low, high in truth.runs:
        margins = [sign * (as_dim(truth.dim) - int(end)) + 1 for sign, end in ((1, low), (-1, high)) if abs(end) != INF]
        total += dim_max(dim_min(*margins, 1), 0)
    return total


def select(truth: Truth, x: DimLike, y: DimLike) -> DimLike:
    """`x if truth else y`, as plainly as can be proven."""
    if isinstance(truth, bool) or is_same(x, y):
        return y if truth is False else x
    for candidate in (x, y, dim_max(x, y), dim_min(x, y)):
        cases = ((negate(truth), x), (truth, y))
        if all(any_of(otherwise, equal(candidate, wanted)) is True for otherwise, wanted in cases):
            return candidate
    return y + (x - y) * indicator(truth)
