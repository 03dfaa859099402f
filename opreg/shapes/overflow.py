"""Whether a dim outgrows the integer type that it was computed in. A run then wraps around, and the dim does not."""

from __future__ import annotations

import math

from opreg.schema.dtypes import DType
from opreg.shapes.atoms import Atom, Call, Symbol
from opreg.shapes.conditions import Truth, in_range
from opreg.shapes.dim import Dim, DimLike
from opreg.shapes.forms import FormLike, exact_quotient, terms_of
from opreg.shapes.symbols import SymbolTable

SMALL_SIZE = 1 << 8  # A value that overflows by then is a hash rather than a size.
ORDINARY_SIZE = 1 << 20  # One that does not by then is taken to fit.
NO_OVERFLOW = "integer arithmetic on larger sizes wraps around"


def fits(dim: DimLike, dtype: DType) -> Truth:
    limit = 1 << (8 * dtype.itemsize - 1)
    return in_range(dim, -limit, limit - 1)


def may_overflow(symbols: SymbolTable, dim: DimLike, dtype: DType, size: int) -> bool:
    """Whether `dim` may leave a signed type while the product of its distinct symbols is at most `size`."""
    limit = 1 << (8 * dtype.itemsize - 1)
    if not isinstance(dim, Dim):
        return not -limit <= dim < limit
    if all(_reach(dim, large, size) < limit for large in dim.symbols):
        return False
    # No ordinary tensor has more elements than an int32 can count.
    counts = (math.prod(dims) for dims in symbols.shapes_read)
    return not any(isinstance(count, Dim) and exact_quotient(count, dim) is not None for count in counts)


def _reach(dim: FormLike, large: Symbol, size: int) -> float:
    """A bound on `abs(dim)` where one symbol is at most `size`, and the others are 1."""
    return sum(abs(k) * math.prod(_atom_reach(atom, large, size) for atom in monomial) for monomial, k in terms_of(dim))


def _atom_reach(atom: Atom, large: Symbol, size: int) -> float:
    if not isinstance(atom, Call):
        reach = max(size if atom is large else 1, atom.low)
    elif atom.function == "//":
        numerator, divisor = atom.args
        reach = _reach(numerator, large, size) // (divisor if isinstance(divisor, int) else 1) + 1
    else:
        reach = max(_reach(arg, large, size) for arg in atom.args)
    return min(reach, max(-atom.low, atom.high))
