"""Sizes computed in floats, as in `floor(float(height) * 0.5)`.

A `Real` is a fraction of dims. The float that a run holds equals it wherever it is a whole number, and is too close
to it elsewhere to cross one, so floor and ceiling agree. An operation that could break this gives None.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Literal, TypeAlias

import attrs

from opreg.schema.dtypes import DType
from opreg.shapes import Dim, DimLike, InferenceContext, all_of, dim_max
from opreg.shapes.atoms import Symbol
from opreg.shapes.dim import is_same, symbols_of

_PRECISION = {4: 24, 8: 53}  # Bits, by the bytes of a float.
_MAX_ROUNDINGS = 4
_MAX_DENOMINATOR = 4096
_EXACT = "float32 arithmetic on larger sizes may round differently"


@attrs.frozen(repr=False, eq=False)
class Real:
    """`numerator / denominator`, the latter positive. `peaks` are the numbers that passed through float32.

    One that `leans_high` may lie just above a whole number, so only its floor is known.
    """

    numerator: DimLike
    denominator: DimLike = 1
    roundings: int = 0
    peaks: frozenset[DimLike] = frozenset()
    leans_high: bool = False

    @property
    def symbols(self) -> frozenset[Symbol]:
        return symbols_of(self.numerator).union(*map(symbols_of, (self.denominator, *self.peaks)))

    def __repr__(self) -> str:
        return f"({self.numerator})/({self.denominator})"


Number: TypeAlias = Real | DimLike | float | None
Rounding: TypeAlias = Literal["floor", "ceil", "trunc"]


@attrs.frozen
class Factor:
    """The plain fraction that a float constant stands for, and the constant's relative error."""

    fraction: Fraction
    error: Fraction


def is_followed(dtype: DType | None) -> bool:
    return dtype is not None and dtype.kind == "f" and dtype.itemsize in _PRECISION


def _factor(number: Number, invert: bool = False) -> Factor | None:
    if not isinstance(number, float) or not math.isfinite(number) or not 1 / _MAX_DENOMINATOR <= abs(number) <= 2**24:
        return None
    exact = 1 / Fraction(number) if invert else Fraction(number)
    if not (fraction := exact.limit_denominator(_MAX_DENOMINATOR)):
        return None
    return Factor(fraction, exact / fraction - 1)


def lift(element: Number) -> Real | None:
    """An element of a value as a `Real`; None for a float that is no short binary fraction."""
    if isinstance(element, Real | Dim | int):
        return element if isinstance(element, Real) else Real(element)
    if not isinstance(element, float) or not abs(element) <= 2**24:
        return None
    numerator, denominator = element.as_integer_ratio()
    return Real(numerator, denominator) if denominator <= _MAX_DENOMINATOR else None


def _is_power_of_two(number: DimLike) -> bool:
    return isinstance(number, int) and abs(number).bit_count() == 1


def _result(dtype: DType, numerator: DimLike, denominator: DimLike, extra: int, *sources: Real) -> Real | None:
    roundings = extra + sum(source.roundings for source in sources)
    if roundings > _MAX_ROUNDINGS or any(source.leans_high for source in sources):
        return None
    peaks = frozenset().union(*(source.peaks for source in sources))
    if dtype.itemsize == 4:  # No size is large enough to trouble a float64.
        peaks |= {numerator} if isinstance(denominator, int) else {numerator, denominator}
    return Real(numerator, denominator, roundings, peaks)


def convert(element: Number, dtype: DType) -> Real | None:
    """What a Cast to a float type gives."""
    x = lift(element)
    return x and _result(dtype, x.numerator, x.denominator, bool(x.roundings), x)


def add(dtype: DType, a: Number, b: Number, sign: int = 1) -> Real | None:
    x, y = lift(a), lift(b)
    if x is None or y is None or (x.roundings and y.roundings):
        return None
    scales = (1, 1) if is_same(x.denominator, y.denominator) else (y.denominator, x.denominator)
    left, right = x.numerator * scales[0], sign * y.numerator * scales[1]
    if x.roundings or y.roundings:  # The error of a term counts even where the sum cancels.
        y = attrs.evolve(y, peaks=y.peaks | {left if x.roundings else right})
    return _result(dtype, left + right, x.denominator * scales[0], bool(x.roundings or y.roundings), x, y)


def _scaled(dtype: DType, x: Real, factor: Factor | None) -> Real | None:
    """`x` times a constant, such as 0.7, that a float only comes near."""
    half_ulp = Fraction(1, 2 << _PRECISION[dtype.itemsize])
    if factor is None or x.roundings or not -half_ulp <= factor.error <= 2 * half_ulp:
        return None
    fraction = factor.fraction
    result = _result(dtype, x.numerator * fraction.numerator, x.denominator * fraction.denominator, 2, x)
    return result and attrs.evolve(result, leans_high=factor.error > half_ulp)


def multiply(dtype: DType, a: Number, b: Number) -> Real | None:
    x, y = lift(a), lift(b)
    if x is None or y is None:
        other = x or y
        return other and _scaled(dtype, other, _factor(a if x is None else b))
    if any(p.roundings and (q.roundings or not _is_power_of_two(q.numerator)) for p, q in ((x, y), (y, x))):
        return None  # (n/7)*7 need not be n.
    return _result(dtype, x.numerator * y.numerator, x.denominator * y.denominator, 0, x, y)


def divide(c: InferenceContext, dtype: DType, a: Number, b: Number) -> Real | None:
    x, y = lift(a), lift(b)
    if x is None or y is None:
        return x and _scaled(dtype, x, _factor(b, invert=True))
    sign = -1 if c.prove(y.numerator < 0) else 1
    if y.roundings or not c.prove(sign * y.numerator >= 0) or is_same(y.numerator, 0):
        return None
    extra = not _is_power_of_two(y.numerator)
    return _result(dtype, sign * x.numerator * y.denominator, sign * x.denominator * y.numerator, extra, x, y)


def assume_exact(c: InferenceContext, peaks: frozenset[DimLike], roundings: int = 0) -> bool:
    """Whether these numbers may be taken as small enough for a float32."""
    limit = 2**24 >> roundings
    return c.assume(all_of(*(all_of(peak <= limit, peak >= -limit) for peak in sorted(peaks, key=str))), _EXACT)


def whole(c: InferenceContext, x: Real, how: Rounding) -> DimLike | None:
    """The "floor", "ceil" or "trunc" of `x`, for sizes that a float32 holds well enough, which is assumed."""
    numerator, denominator = x.numerator, x.denominator
    if x.leans_high and (how == "ceil" or not c.prove(numerator >= 0)):
        return None
    if not (c.presume(denominator > 0, "a divisor is not 0") and assume_exact(c, x.peaks, x.roundings)):
        return None
    if how == "floor" or (how == "trunc" and c.prove(numerator >= 0)):
        return numerator // denominator
    if how == "ceil":
        return (numerator + denominator - 1) // denominator
    return dim_max(numerator, 0) // denominator - dim_max(-numerator, 0) // denominator
