"""Division, min, max and substitution on forms. Each result equals the integer operation wherever that is defined."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opreg.errors import ShapeError
from opreg.limits import MAX_DIM_SIZE
from opreg.shapes import ranges
from opreg.shapes.atoms import INF, Atom, Call, Symbol, key_of, make_call
from opreg.shapes.forms import (
    Form,
    FormLike,
    add,
    common_factor,
    divide_terms,
    exact_quotient,
    form_of_atom,
    from_terms,
    is_same,
    multiply,
    split_constant,
    terms_of,
    unknown_form,
)


def _call(function: str, args: Sequence[FormLike], low: float, high: float) -> FormLike:
    if low == high:
        return int(low)
    call = make_call(function, tuple(args), low, high)
    return form_of_atom(call) if call.size <= MAX_DIM_SIZE else unknown_form(low, high)


def as_call(dim: FormLike, function: str) -> Call | None:
    atom = dim.atom if isinstance(dim, Form) else None
    return atom if isinstance(atom, Call) and atom.function == function else None


def constant_divisor(atom: Atom) -> int | None:
    """`c`, if the atom is `p // c`."""
    if isinstance(atom, Call) and atom.function == "//" and isinstance(atom.args[1], int):
        return atom.args[1]
    return None


def floordiv(a: FormLike, b: FormLike) -> FormLike:
    if isinstance(b, Form):
        return _divide_by_dim(a, b)
    if isinstance(a, int) or b == 0:
        return (a if isinstance(a, int) else 1) // b
    if b < 0:
        return floordiv(-a, -b)
    variable, constant = split_constant(a)
    whole = add(from_terms((m, k // b) for m, k in terms_of(variable) if k % b == 0), constant // b)
    rest = [(m, k) for m, k in terms_of(variable) if k % b]
    if not rest:
        return whole
    common = math.gcd(b, *(k for _, k in rest))
    numerator = add(from_terms((m, k // common) for m, k in rest), constant % b // common)
    return add(whole, _divide_reduced(numerator, b // common))


def _divide_reduced(numerator: FormLike, divisor: int) -> FormLike:
    terms = terms_of(numerator)
    if terms[0][1] < 0:  # Floor of a negative is minus the ceiling.
        return -floordiv(divisor - 1 - numerator, divisor)
    for monomial, coefficient in terms:
        if len(monomial) == coefficient == 1 and (inner := constant_divisor(monomial[0])):
            # (p//c + q) // d is (p + c*q) // (c*d), so a chain of strides stays one division.
            assert isinstance(monomial[0], Call)
            others = numerator - form_of_atom(monomial[0])
            return floordiv(monomial[0].args[0] + inner * others, inner * divisor)
    low, high = (ranges.floor_bound(bound, divisor) for bound in ranges.bounds(numerator))
    return _call("//", (numerator, divisor), low, high)


def _divide_by_dim(a: FormLike, b: Form) -> FormLike:
    if (quotient := exact_quotient(a, b)) is not None:
        return quotient
    # A common factor cancels: were it zero, the division would be undefined.
    factors, number = common_factor(a, b), math.gcd(*(k for dim in (a, b) for _, k in terms_of(dim)))
    if factors or number > 1:
        return floordiv(divide_terms(a, factors, number), divide_terms(b, factors, number))
    primitive = divide_terms(b, (), content := math.gcd(*(k for _, k in b.terms)))
    if content > 1 and isinstance(primitive, Form) and (quotient := exact_quotient(a, primitive)) is not None:
        return floordiv(quotient, content)
    (a_low, a_high), b_low = ranges.bounds(a), ranges.lower_bound(b)
    if a_low < 0 or b_low < 0:
        return _call("//", (a, b), -INF, INF)
    if ranges.lower_bound(b - a) > 0:
        return 0
    return _call("//", (a, b), 0, ranges.floor_bound(a_high, max(int(b_low), 1)))


def mod(a: FormLike, b: FormLike) -> FormLike:
    """By a constant this is `a - b*(a // b)`, so that padding arithmetic cancels."""
    quotient = floordiv(a, b)
    if isinstance(b, int) or is_same(a, quotient * b) or isinstance(quotient, int):
        return a - b * quotient
    low, high = ranges.bounds(b)
    return _call("%", (a, b), min(0, low + 1), max(0, high - 1))


def _flatten(function: str, dims: Sequence[FormLike]) -> list[FormLike]:
    flat: list[FormLike] = []
    for dim in dims:
        if not isinstance(dim, Form):
            flat.append(int(dim))
            continue
        # `min(min(a, b) - 1, c)` is `min(a - 1, b - 1, c)`, so a chain of clamps stays one call.
        rest, constant = (dim, 0) if function == "broadcast" else split_constant(dim)
        call = as_call(rest, function)
        flat += [arg + constant for arg in call.args] if call else [dim]
    return [dim for _, dim in sorted({key_of(dim): dim for dim in flat}.items())]


def _extremum(function: str, sign: int, dims: Sequence[FormLike]) -> FormLike:
    pick: Callable[..., Any] = min if sign < 0 else max
    if not any(isinstance(dim, Form) for dim in dims):
        return int(pick(dims))
    if len(dims) == 1:
        return dims[0]
    kept: list[FormLike] = []
    for dim in _flatten(function, dims):
        if not any(ranges.lower_bound(sign * (other - dim)) >= 0 for other in kept):
            kept = [other for other in kept if ranges.lower_bound(sign * (dim - other)) < 0] + [dim]
    if len(kept) == 1:
        return kept[0]
    lows, highs = zip(*map(ranges.bounds, kept), strict=True)
    return _call(function, kept, pick(lows), pick(highs))


def minimum(*dims: FormLike) -> FormLike:
    return _extremum("min", -1, dims)


def maximum(*dims: FormLike) -> FormLike:
    return _extremum("max", 1, dims)


def broadcast(*dims: FormLike) -> FormLike:
    """What sizes that do broadcast give: 0 if any is 0, and otherwise the largest."""
    kept = [dim for dim in _flatten("broadcast", dims) if not is_same(dim, 1)]
    if len(kept) < 2 or any(is_same(dim, 0) for dim in kept):
        return 1 if not kept else kept[0] if len(kept) == 1 else 0
    lows, highs = zip(*map(ranges.bounds, kept), strict=True)
    is_largest = min(lows) >= 1 or not any(isinstance(dim, Form) for dim in kept)
    return maximum(*kept) if is_largest else _call("broadcast", kept, 0, max(highs))


FUNCTIONS: dict[str, Callable[..., FormLike]] = {
    "//": floordiv,
    "%": mod,
    "min": minimum,
    "max": maximum,
    "broadcast": broadcast,
}


def replace_atoms(dim: FormLike, lookup: Callable[[Atom], FormLike | None]) -> FormLike:
    """Rebuilds `dim` with what `lookup` gives for each atom; None keeps the atom and looks inside it."""
    if not isinstance(dim, Form):
        return dim
    total: FormLike = 0
    for monomial, coefficient in dim.terms:
        product: FormLike = coefficient
        for atom in monomial:
            value = lookup(atom)
            if value is None and isinstance(atom, Call):
                args = [replace_atoms(arg, lookup) for arg in atom.args]
                value = None if all(map(is_same, args, atom.args)) else FUNCTIONS[atom.function](*args)
            product = multiply(product, form_of_atom(atom) if value is None else value)
        total = add(total, product)
    return total


def substitute(dim: FormLike, values: Mapping[Any, FormLike]) -> FormLike:
    if not isinstance(dim, Form) or not any(s in values or s.name in values for s in dim.symbols):
        return dim
    return replace_atoms(dim, lambda a: values.get(a, values.get(a.name)) if isinstance(a, Symbol) else None)


def evaluate(dim: FormLike, values: Mapping[Any, int]) -> int:
    """The value, given each symbol's by name or by the symbol itself."""
    if not isinstance(dim, Form):
        return dim
    total = 0
    for monomial, product in dim.terms:
        for atom in monomial:
            if isinstance(atom, Call):
                value: Any = FUNCTIONS[atom.function](*[evaluate(arg, values) for arg in atom.args])
            else:
                assert isinstance(atom, Symbol)
                if (value := values.get(atom)) is None and (value := values.get(atom.name)) is None:
                    raise ShapeError(f"no size was given for {atom.name or '?'}")
            product *= value
        total += product
    return total
