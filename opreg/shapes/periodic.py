"""Exact answers for a dim that is linear in one size and its floor divisions, such as `2*((n + 1)//2) - n`.

Such a dim repeats itself, apart from a fixed step, so one period of it tells everything.
"""

from __future__ import annotations

import math

import attrs
import numpy as np

from opreg.schema.arrays import Array
from opreg.shapes import calls
from opreg.shapes.atoms import INF, Call, Symbol
from opreg.shapes.forms import (
    Form,
    FormLike,
    form_of_atom,
    terms_of,
)
from opreg.shapes.integer_sets import Runs

_MAX_POINTS = 8192
_MAX_COEFFICIENT = 1 << 10  # With the depth below, this keeps the arithmetic inside int64.
_MAX_DEPTH = 3
_MAX_RUNS = 3  # A longer list of values is no clearer than the condition that it came from.


@attrs.frozen
class Residue:
    """`symbol % modulus == remainder`."""

    symbol: Symbol
    modulus: int
    remainder: int


def _period(dim: FormLike, depth: int = _MAX_DEPTH) -> int | None:
    period = 1
    for monomial, coefficient in dim.terms if isinstance(dim, Form) else ():
        if len(monomial) > 1 or abs(coefficient) > _MAX_COEFFICIENT:
            return None
        if monomial and isinstance(atom := monomial[0], Call):
            divisor = calls.constant_divisor(atom)
            if not (divisor and depth and (inner := _period(atom.args[0], depth - 1))):
                return None
            period = math.lcm(period, inner * divisor)
    return period if period <= _MAX_POINTS else None


def _values(dim: FormLike, points: Array) -> Array:
    total = np.zeros_like(points)
    for monomial, coefficient in terms_of(dim):
        if not monomial:
            total += coefficient
        elif isinstance(atom := monomial[0], Call):
            total += coefficient * (_values(atom.args[0], points) // (calls.constant_divisor(atom) or 1))
        else:
            total += coefficient * points
    return total


def _inside(values: Array, runs: Runs) -> Array:
    return np.asarray(np.any([(low <= values) & (values <= high) for low, high in runs], axis=0))


def solve(dim: Form, runs: Runs) -> bool | Residue | tuple[Form, Runs] | None:
    """Where `dim` is in `runs`: always, never, at one remainder, or at a few runs of the symbol. None if none is so."""
    if len(dim.symbols) != 1 or len(dim.terms) < 2 or not (period := _period(dim)):
        return None
    (symbol,) = dim.symbols
    if symbol.low < 0:
        return None
    values = _values(dim, np.arange(period + 1))
    if not (step := int(values[-1] - values[0])):
        hits = np.flatnonzero(_inside(values[:-1], runs)).tolist()
        if len(hits) in (0, period):
            return bool(hits)
        modulus = period // len(hits)
        is_regular = period % len(hits) == 0 and hits == list(range(hits[0] % modulus, period, modulus))
        return Residue(symbol, modulus, hits[0]) if is_regular else None
    # After this many periods the values have passed every finite end of the runs.
    reach = max(abs(end) for run in runs for end in (*run, 0) if abs(end) != INF) + int(np.abs(values).max())
    count = (int(reach) // abs(step) + 2) * period
    if count > 8 * _MAX_POINTS:
        return None
    edges = np.flatnonzero(np.diff(_inside(_values(dim, np.arange(count)), runs), prepend=False, append=False))
    found = tuple((low, INF if end == count else end - 1) for low, end in edges.reshape(-1, 2).tolist())
    return (form_of_atom(symbol), found) if len(found) <= _MAX_RUNS else None


def merge_halves(dim: FormLike) -> FormLike:
    """Uses `n//c == n//(2*c) + (n + c)//(2*c)` wherever that shortens `dim`: `n - n//2` is `(n + 1)//2`."""
    if not isinstance(dim, Form) or len(dim.terms) < 2:
        return dim
    for atom in dict.fromkeys(atom for monomial, _ in dim.terms for atom in monomial):
        if (divisor := calls.constant_divisor(atom)) and divisor % 2 == 0:
            assert isinstance(atom, Call)
            numerator, half = atom.args[0], divisor // 2
            other = calls.floordiv(numerator, half) - calls.floordiv(numerator + half, divisor)
            shorter = calls.replace_atoms(dim, {atom: other}.get)  # type: ignore[arg-type]
            if not isinstance(shorter, Form) or len(shorter.terms) < len(dim.terms):
                return merge_halves(shorter)
    return dim
