"""One element of a result, from symbolic elements of the operands; None where that is not known.

A symbolic integer equals the one in a run unless it has wrapped around. Sums and products are right even then, modulo
the size of the type, so only the operations that look at a number's order must ask `is_exact`.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import TypeAlias

import attrs

from opreg.schema.dtypes import DType
from opreg.shape_fns.values import reals
from opreg.shape_fns.values.choices import extremum, indicator, select
from opreg.shape_fns.values.reals import Real
from opreg.shape_fns.values.tensors import holds_sizes, is_data
from opreg.shapes import Condition, Dim, DimLike, InferenceContext, Truth, all_of, any_of, dim_max, equal, negate
from opreg.shapes.atoms import INPUT
from opreg.shapes.dim import unknown
from opreg.shapes.overflow import NO_OVERFLOW, ORDINARY_SIZE, SMALL_SIZE, fits, may_overflow

Element: TypeAlias = DimLike | float | Real | Truth
Rule: TypeAlias = Callable[..., Element | None]  # Takes an `Arithmetic`, and an element of each operand.

_MAX_EXPONENT = 8
_ANY_SIZE = unknown()
_LARGEST_COUNT = 2**31 - 1


@attrs.frozen
class Arithmetic:
    """Operations on the elements of one node's operands, which have this `dtype`."""

    c: InferenceContext
    dtype: DType
    assumes: bool

    def operation(self, name: str) -> Callable[..., Element | None] | None:
        if holds_sizes(self.dtype):
            rule = _INTEGER_RULES.get(name)
            return rule and functools.partial(self._on_integers, rule, name not in _RING_RULES)
        rules = _FLOAT_RULES if reals.is_followed(self.dtype) else _BOOL_RULES if self.dtype.kind == "b" else {}
        return functools.partial(rules[name], self) if name in rules else None

    def _on_integers(self, rule: Rule, needs_order: bool, *elements: DimLike) -> Element | None:
        if needs_order and not all(map(self.is_exact, elements)):
            return None
        result = rule(self, *elements)
        return self._unless_hash(result, self.dtype) if isinstance(result, int | Dim) else result

    def _unless_hash(self, x: DimLike, dtype: DType) -> DimLike | None:
        """Drops what wraps around so early that no assumption could save it, or none that a user could state."""
        size = SMALL_SIZE if _is_from_inputs(x) else ORDINARY_SIZE
        return None if may_overflow(self.c.symbols, x, dtype, size) else x

    @property
    def may_assume(self) -> bool:
        return self.assumes or self.c.is_plan

    def is_exact(self, x: DimLike) -> bool:
        """Whether `x` has not wrapped around."""
        if not isinstance(x, Dim) or x.as_symbol is not None:
            return True
        if is_data(x):
            return False
        # A plan checks what follows from its feeds at all sizes, but cannot check a count that comes from data.
        size = ORDINARY_SIZE if self.c.is_check or _is_from_inputs(x) else _LARGEST_COUNT
        if not may_overflow(self.c.symbols, x, self.dtype, size):
            return True
        return self.may_assume and self.c.assume(fits(x, self.dtype), NO_OVERFLOW)

    def is_not_negative(self, x: DimLike) -> bool:
        if self.may_assume:
            return self.c.presume(x >= 0, "a size computed from it is not negative")
        return bool(self.c.prove(x >= 0))

    def where(self, truth: Truth, x: Element, y: Element) -> Element | None:
        if isinstance(truth, bool):
            return x if truth else y
        if holds_sizes(self.dtype) and isinstance(x, int | Dim) and isinstance(y, int | Dim):
            return select(truth, x, y) if self.is_exact(x) and self.is_exact(y) else None
        return None

    def cast(self, target: DType, x: Element) -> Element | None:
        if isinstance(x, bool | Condition):
            return self._cast_integer(target, indicator(x))
        if isinstance(x, float):  # A constant beside symbolic elements.
            return target.type(x).item() if abs(x) < 2**31 else None
        if isinstance(x, Real):
            if reals.is_followed(target):
                return reals.convert(x, target)
            number = None if target.kind == "b" else reals.whole(self.c, x, "trunc")
            return None if number is None else self._cast_integer(target, number)
        is_narrowed = holds_sizes(target) and target.itemsize < self.dtype.itemsize
        if is_data(x) and (is_narrowed or target.kind == "f"):
            return None  # Data, unlike a size, may well not fit.
        return self._cast_integer(target, x) if is_narrowed or self.is_exact(x) else None

    def _cast_integer(self, target: DType, x: DimLike) -> Element | None:
        if target.kind == "b":
            return negate(equal(x, 0))
        if holds_sizes(target):
            return self._unless_hash(x, target)
        if not reals.is_followed(target):
            return None
        if isinstance(x, int):
            return float(target.type(x))
        return reals.convert(x, target) if self.may_assume else None


def _is_from_inputs(x: DimLike) -> bool:
    return not isinstance(x, Dim) or all(symbol.role == INPUT for symbol in x.symbols)


def _can_divide(a: Arithmetic, y: DimLike) -> bool:
    if not is_data(y):
        a.c.require(negate(equal(y, 0)), "integer division by zero")
    return not is_data(y)


def _truncated_quotient(a: Arithmetic, x: DimLike, y: DimLike) -> DimLike | None:
    if not _can_divide(a, y):
        return None
    if a.c.prove(y <= 0):
        x, y = -x, -y
    elif not a.is_not_negative(y):
        return None
    return x // y if a.is_not_negative(x) else dim_max(x, 0) // y - dim_max(-x, 0) // y


def _truncated_remainder(a: Arithmetic, x: DimLike, y: DimLike) -> DimLike | None:
    quotient = _truncated_quotient(a, x, y)
    return None if quotient is None else x - y * quotient


def _power(_: Arithmetic, x: DimLike, y: Element) -> DimLike | None:
    return x ** int(y) if isinstance(y, int | float) and y in range(_MAX_EXPONENT) else None


def _comparison(compare: Callable[[DimLike, DimLike], Truth]) -> Rule:
    def decide(a: Arithmetic, x: DimLike, y: DimLike) -> Truth:
        truth = a.c.facts.reduce(compare(x, y))
        if isinstance(truth, bool) or (isinstance(x, Dim) and isinstance(y, Dim)):
            return truth
        # Exporters test sizes for -1 and for their sign.
        size, for_any_size = (x, compare(_ANY_SIZE, y)) if isinstance(x, Dim) else (y, compare(x, _ANY_SIZE))
        return for_any_size if isinstance(for_any_size, bool) and a.is_not_negative(size) else truth

    return decide


_COMPARISONS = {
    "equal": _comparison(equal),
    "not_equal": _comparison(lambda x, y: negate(equal(x, y))),
    "less": _comparison(operator.lt),
    "less_equal": _comparison(operator.le),
    "greater": _comparison(operator.gt),
    "greater_equal": _comparison(operator.ge),
}
_RING_RULES: dict[str, Rule] = {
    "add": lambda _, x, y: x + y,
    "subtract": lambda _, x, y: x - y,
    "multiply": lambda _, x, y: x * y,
    "negative": lambda _, x: -x,
    "square": lambda _, x: x * x,
    "power": _power,
}
_INTEGER_RULES: dict[str, Rule] = {
    **_RING_RULES,
    **_COMPARISONS,
    "divide": _truncated_quotient,
    "truncate_divide": _truncated_quotient,
    "truncate_mod": _truncated_remainder,
    "floor_divide": lambda a, x, y: x // y if _can_divide(a, y) else None,
    "floor_mod": lambda a, x, y: x % y if _can_divide(a, y) else None,
    "abs": lambda a, x: extremum(a.c, 1, x, -x),
    "maximum": lambda a, x, y: extremum(a.c, 1, x, y),
    "minimum": lambda a, x, y: extremum(a.c, -1, x, y),
    "relu": lambda a, x: extremum(a.c, 1, x, 0),
    "sign": lambda a, x: extremum(a.c, 1, extremum(a.c, -1, x, 1), -1),
}


def _differ(x: Truth, y: Truth) -> Truth:
    return any_of(all_of(x, negate(y)), all_of(negate(x), y))


_BOOL_RULES: dict[str, Rule] = {
    "logical_and": lambda _, x, y: all_of(x, y),
    "logical_or": lambda _, x, y: any_of(x, y),
    "logical_not": lambda _, x: negate(x),
    "not_equal": lambda _, x, y: _differ(x, y),
    "equal": lambda _, x, y: negate(_differ(x, y)),
}


def _rounding(how: reals.Rounding) -> Rule:
    def round_(a: Arithmetic, x: reals.Number) -> Real | None:
        real = reals.lift(x)
        number = real and reals.whole(a.c, real, how)
        return None if number is None else reals.convert(number, a.dtype)

    return round_


def _round_half_to_even(a: Arithmetic, x: reals.Number) -> Real | None:
    real = reals.add(a.dtype, x, 0.5)
    if real is None or (up := reals.whole(a.c, real, "floor")) is None:
        return None
    return reals.convert(up - up % 2 * indicator(equal(real.numerator, up * real.denominator)), a.dtype)


def _on_numerators(name: str) -> Rule:
    """An operation that depends on the order of exact floats, by way of the integers over their common denominator."""
    rule = _INTEGER_RULES[name]

    def apply(a: Arithmetic, *elements: reals.Number) -> Element | None:
        exact = [x for x in map(reals.lift, elements) if x is not None and not x.roundings]
        denominators = [x.denominator for x in exact if isinstance(x.denominator, int)]
        if len(denominators) < len(elements):
            return None
        scale = max(denominators)  # Each is a power of two.
        numerators = [x.numerator * (scale // x.denominator) for x in exact]
        peaks = frozenset().union(*(x.peaks for x in exact))
        # A float division by zero is no error.
        if name == "truncate_mod" and a.c.prove(equal(numerators[1], 0)) is not False:
            return None
        if name in (*_COMPARISONS, "truncate_mod") and not reals.assume_exact(a.c, peaks):
            return None
        result = rule(a, *numerators)
        return (
            Real(result, scale, peaks=peaks) if name not in _COMPARISONS and isinstance(result, int | Dim) else result
        )

    return apply


_FLOAT_RULES: dict[str, Rule] = {
    **{name: _on_numerators(name) for name in (*_COMPARISONS, "abs", "maximum", "minimum", "truncate_mod", "relu")},
    "add": lambda a, x, y: reals.add(a.dtype, x, y),
    "subtract": lambda a, x, y: reals.add(a.dtype, x, y, -1),
    "multiply": lambda a, x, y: reals.multiply(a.dtype, x, y),
    "negative": lambda a, x: reals.multiply(a.dtype, x, -1),
    "divide": lambda a, x, y: reals.divide(a.c, a.dtype, x, y),
    "real_divide": lambda a, x, y: reals.divide(a.c, a.dtype, x, y),
    "reciprocal": lambda a, x: reals.divide(a.c, a.dtype, 1, x),
    "floor": _rounding("floor"),
    "ceil": _rounding("ceil"),
    "round": _round_half_to_even,
}
