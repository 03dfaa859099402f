"""Dims and conditions as Python expressions."""

from __future__ import annotations

from opreg.shapes import calls, integer_sets, ranges
from opreg.shapes.atoms import RAGGED, Atom, Call, Symbol
from opreg.shapes.forms import (
    Form,
    FormLike,
    form_of_atom,
    from_terms,
    terms_of,
)


def format_dim(dim: FormLike) -> str:
    dim, products = _take_remainders(dim)
    products += [(k, [_format_atom(atom) for atom in monomial]) for monomial, k in terms_of(dim)]
    text = ""
    for coefficient, factors in sorted(products, key=lambda product: (product[0] < 0, not product[1])):
        leads_with_minus = coefficient < 0 and not text
        if abs(coefficient) != 1 or not factors:
            factors = [(str(abs(coefficient)), False), *factors]
        must_wrap = len(factors) > 1 or leads_with_minus
        product = "*".join(f"({factor})" if is_loose and must_wrap else factor for factor, is_loose in factors)
        if text:
            text += " - " if coefficient < 0 else " + "
        text += f"-{product}" if leads_with_minus else product
    return text or "0"


def _take_remainders(dim: FormLike) -> tuple[FormLike, list[tuple[int, list[tuple[str, bool]]]]]:
    """Finds `k*(p - c*(p//c))` among the terms, to print it as `k*(p%c)`."""
    found = []
    for monomial, coefficient in terms_of(dim):
        divisor = calls.constant_divisor(monomial[0]) if len(monomial) == 1 else None
        if divisor and coefficient % divisor == 0:
            assert isinstance(monomial[0], Call)
            numerator, scale = monomial[0].args[0], -coefficient // divisor
            present = dict(terms_of(dim))
            if all(present.get(m) == scale * k for m, k in terms_of(numerator) if m) and monomial in present:
                dim = dim - scale * numerator - coefficient * form_of_atom(monomial[0])
                found.append((scale, [(f"{_operand(numerator)} % {divisor}", True)]))
    return dim, found


def _operand(dim: FormLike) -> str:
    is_plain = dim >= 0 if isinstance(dim, int) else dim.atom is not None and not _format_atom(dim.atom)[1]
    return format_dim(dim) if is_plain else f"({format_dim(dim)})"


def _format_atom(atom: Atom) -> tuple[str, bool]:
    """The text, and whether it needs brackets inside a product."""
    if isinstance(atom, Symbol):
        name = atom.name or atom.label or "?"
        return (f"({name})" if atom.role == RAGGED else name), False
    assert isinstance(atom, Call)
    if atom.function in ("//", "%"):
        return ("//" if atom.function == "//" else " % ").join(map(_operand, atom.args)), True
    args = ", ".join(map(format_dim, atom.args))
    return (
        (f"max({args})*min({args}, 1)", True) if atom.function == "broadcast" else (f"{atom.function}({args})", False)
    )


def format_membership(dim: Form, runs: integer_sets.Runs) -> str:
    least, most = ranges.bounds(dim)
    left: FormLike = dim
    right: FormLike = 0
    if not _take_remainders(dim)[1] and not _take_remainders(-dim)[1]:
        left = from_terms(term for term in dim.terms if term[1] > 0)
        right = left - dim
    elif dim.terms[0][1] > 0 and all(k < 0 for k, _ in _take_remainders(dim)[1]):
        left, runs, least, most = -dim, integer_sets.preimage(runs, -1, 0), -most, -least
    rest, remainders = _take_remainders(left)
    if remainders and isinstance(rest, int):
        left, right = left - rest, -rest

    def compare(symbol: str, number: float) -> str:
        return f"{format_dim(left)} {symbol} {format_dim(right + int(number))}"

    missing = integer_sets.intersection(integer_sets.complement(runs), ((least, most),))
    if len(runs) > 1 and all(low == high for low, high in missing):
        return " and ".join(compare("!=", low) for low, _ in missing)
    texts = []
    for low, high in runs:
        ends = [compare(">=", low)] if low > least else []
        ends += [compare("<=", high)] if high < most else []
        texts.append(compare("==", low) if low == high else " and ".join(ends))
    return " or ".join(texts)
