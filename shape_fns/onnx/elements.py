"""One element of the result of an ONNX op, from symbolic elements of its operands; None where that is not known.

An element is a number, a `Dim`, a `Real` or, in a bool tensor, a `Condition`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from opreg.schema.dtypes import DType
from opreg.shape_fns.onnx import reals
from opreg.shape_fns.onnx.reals import Real
from opreg.shape_fns.values.tensors import holds_sizes, is_data
from opreg.shapes import Dim, DimLike, InferenceContext, Truth, all_of, any_of, dim_max, dim_min, equal, negate
from opreg.shapes.atoms import INF
from opreg.shapes.conditions import Condition, Junction, Member
from opreg.shapes.dim import is_same, unknown

ElementRule = Callable[..., Any]  # Takes the context, the operands' dtype, and an element of each operand.
_MAX_EXPONENT = 8
_ANY_SIZE = unknown()
_NOT_NEGATIVE = "a size computed from it is not negative"


def _may_have_wrapped(*elements: Any) -> bool:
    """Sums and products of data may overflow, as hashes do, after which their order and remainders are unknown."""
    return any(isinstance(x, Dim) and x.as_symbol is None and is_data(x) for x in elements)


def _ordered(function: ElementRule) -> ElementRule:
    return lambda c, dtype, *elements: None if _may_have_wrapped(*elements) else function(c, dtype, *elements)


def _truncated_quotient(c: InferenceContext, _: DType, x: DimLike, y: DimLike) -> DimLike | None:
    if is_data(y) or is_same(y, 0):
        return None
    c.require(negate(equal(y, 0)), "integer division by zero")
    if c.prove(y < 0):
        x, y = -x, -y
    elif not c.presume(y >= 0, _NOT_NEGATIVE):
        return None
    if c.presume(x >= 0, _NOT_NEGATIVE):
        return x // y
    return dim_max(x, 0) // y - dim_max(-x, 0) // y


def _remainder(c: InferenceContext, dtype: DType, x: DimLike, y: DimLike) -> DimLike | None:
    if c.attr("fmod") or is_data(y) or is_same(y, 0):
        quotient = _truncated_quotient(c, dtype, x, y)
        return None if quotient is None else x - y * quotient
    c.require(negate(equal(y, 0)), "integer division by zero")
    return x % y


def extremum(c: InferenceContext, sign: int, x: DimLike, y: DimLike) -> DimLike:
    """`max` for a positive sign and `min` otherwise, decided where earlier nodes allow."""
    result = dim_max(x, y) if sign > 0 else dim_min(x, y)
    if not (is_same(result, x) or is_same(result, y)):
        for winner, loser in ((x, y), (y, x)):
            if c.prove(sign * (winner - loser) >= 0):
                return winner
    return result


def _comparison(compare: Callable[[DimLike, DimLike], Truth]) -> ElementRule:
    def decide(c: InferenceContext, _: DType, x: DimLike, y: DimLike) -> Truth:
        truth = c.facts.reduce(compare(x, y))
        if isinstance(truth, bool) or (isinstance(x, Dim) and isinstance(y, Dim)):
            return truth
        # Exporters test sizes for -1 and for their sign.
        size, for_any_size = (x, compare(_ANY_SIZE, y)) if isinstance(x, Dim) else (y, compare(x, _ANY_SIZE))
        return for_any_size if isinstance(for_any_size, bool) and c.presume(size >= 0, _NOT_NEGATIVE) else truth

    return _ordered(decide)


def indicator(truth: Truth) -> DimLike:
    """1 where `truth` holds, and 0 elsewhere."""
    if isinstance(truth, Junction):
        return (dim_min if truth.is_all else dim_max)(*map(indicator, truth.parts))
    if not isinstance(truth, Member):
        return int(bool(truth))
    total: DimLike = 0
    for low, high in truth.runs:
        margins = [sign * (truth.dim - int(end)) + 1 for sign, end in ((1, low), (-1, high)) if abs(end) != INF]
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


def where(c: InferenceContext, dtype: DType, truth: Truth, x: Any, y: Any) -> Any:
    if isinstance(truth, bool):
        return x if truth else y
    return select(truth, x, y) if dtype.kind == "i" else None


def _differ(a: Truth, b: Truth) -> Truth:
    return any_of(all_of(a, negate(b)), all_of(negate(a), b))


_COMPARISONS = {
    "Equal": _comparison(equal),
    "Less": _comparison(operator.lt),
    "LessOrEqual": _comparison(operator.le),
    "Greater": _comparison(operator.gt),
    "GreaterOrEqual": _comparison(operator.ge),
}
_INTEGER_RULES: dict[str, ElementRule] = {
    **_COMPARISONS,
    "Add": lambda c, _, x, y: x + y,
    "Sub": lambda c, _, x, y: x - y,
    "Mul": lambda c, _, x, y: x * y,
    "Neg": lambda c, _, x: -x,
    "Div": _ordered(_truncated_quotient),
    "Mod": _ordered(_remainder),
    "Pow": lambda c, _, x, y: x ** int(y) if isinstance(y, int | float) and y in range(_MAX_EXPONENT) else None,
    "Abs": _ordered(lambda c, _, x: extremum(c, 1, x, -x)),
    "Max": _ordered(lambda c, _, x, y: extremum(c, 1, x, y)),
    "Min": _ordered(lambda c, _, x, y: extremum(c, -1, x, y)),
    "Relu": _ordered(lambda c, _, x: extremum(c, 1, x, 0)),
    "Sign": _ordered(lambda c, _, x: extremum(c, 1, extremum(c, -1, x, 1), -1)),
}
_BOOL_RULES: dict[str, ElementRule] = {
    "And": lambda c, _, x, y: all_of(x, y),
    "Or": lambda c, _, x, y: any_of(x, y),
    "Xor": lambda c, _, x, y: _differ(x, y),
    "Equal": lambda c, _, x, y: negate(_differ(x, y)),
    "Not": lambda c, _, x: negate(x),
}


def _rounding(how: str) -> ElementRule:
    def round_(c: InferenceContext, dtype: DType, x: Any) -> Real | None:
        real = reals.lift(x)
        number = real and reals.whole(c, real, how)
        return None if number is None else reals.convert(number, dtype)

    return round_


def _round_half_to_even(c: InferenceContext, dtype: DType, x: Any) -> Real | None:
    real = reals.add(dtype, x, 0.5)
    if real is None or (up := reals.whole(c, real, "floor")) is None:
        return None
    return reals.convert(up - up % 2 * indicator(equal(real.numerator, up * real.denominator)), dtype)


def _on_numerators(op: str) -> ElementRule:
    """An op that depends on the order of exact floats, by way of the integers over their common denominator."""

    def apply(c: InferenceContext, dtype: DType, *elements: Any) -> Any:
        lifted: list[Any] = list(map(reals.lift, elements))
        if any(x is None or x.roundings or not isinstance(x.denominator, int) for x in lifted):
            return None
        scale = max(x.denominator for x in lifted)  # Each is a power of two.
        numerators = [Real(x.numerator * (scale // x.denominator), peaks=x.peaks) for x in lifted]
        if op in _COMPARISONS or op == "Mod":
            wholes = [reals.whole(c, x, "floor") for x in numerators]
            result = None if any(x is None for x in wholes) else _INTEGER_RULES[op](c, dtype, *wholes)
            return result if result is None or op != "Mod" else Real(result, scale)
        result = _INTEGER_RULES[op](c, dtype, *(x.numerator for x in numerators))
        return None if result is None else Real(result, scale, peaks=frozenset().union(*(x.peaks for x in lifted)))

    return apply


_FLOAT_RULES: dict[str, ElementRule] = {
    **{op: _on_numerators(op) for op in (*_COMPARISONS, "Abs", "Max", "Min", "Mod", "Relu")},
    "Add": lambda c, dtype, x, y: reals.add(dtype, x, y),
    "Sub": lambda c, dtype, x, y: reals.add(dtype, x, y, -1),
    "Mul": lambda c, dtype, x, y: reals.multiply(dtype, x, y),
    "Neg": lambda c, dtype, x: reals.multiply(dtype, x, -1),
    "Div": reals.divide,
    "Reciprocal": lambda c, dtype, x: reals.divide(c, dtype, 1, x),
    "Floor": _rounding("floor"),
    "Ceil": _rounding("ceil"),
    "Round": _round_half_to_even,
}


def find_rule(op: str, dtype: DType | None) -> ElementRule | None:
    if holds_sizes(dtype):
        return _INTEGER_RULES.get(op)
    if reals.is_followed(dtype):
        return _FLOAT_RULES.get(op)
    return _BOOL_RULES.get(op) if dtype is not None and dtype.kind == "b" else None


def cast(c: InferenceContext, source: DType, target: DType, x: Any) -> Any:
    if source.kind == "b":
        x = indicator(x)
    if isinstance(x, float):  # A constant beside symbolic elements.
        converted = target.type(x) if abs(x) < 2**31 else None
        return None if converted is None else converted.item()
    if isinstance(x, Real) and not reals.is_followed(target):
        x = reals.whole(c, x, "trunc") if target.kind != "b" else None
    if x is None or (isinstance(x, Dim) and is_data(x) and (target.kind == "f" or target.itemsize < source.itemsize)):
        return None  # Data, unlike a size, may well not fit.
    if target.kind == "b":
        return negate(equal(x, 0))
    if reals.is_followed(target):
        return target.type(x).item() if isinstance(x, int) else reals.convert(x, target)
    return x if holds_sizes(target) and not isinstance(x, Condition) else None
