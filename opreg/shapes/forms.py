"""`Form`: an integer polynomial over atoms, in one canonical form. A constant is always a plain `int`.

Forms are what proofs work on: their `==` and `hash` always compare the way they are written. `Dim`, which programs see,
adds the operators that need those proofs.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import TypeAlias

from opreg.limits import MAX_DIM_SIZE, MAX_INT_BITS
from opreg.shapes.atoms import DATA, INF, Atom, Symbol, make_symbol

Monomial: TypeAlias = tuple[Atom, ...]
Terms: TypeAlias = tuple[tuple[Monomial, int], ...]

_atom_key = operator.attrgetter("key")
_HUGE = 1 << MAX_INT_BITS
_HUGE_BOUND = 1 << (2 * MAX_INT_BITS)


class Form:
    """`size` counts the symbols and operators."""

    __slots__ = ("_key", "_symbols", "size", "terms")

    def __init__(self, terms: Terms, size: int) -> None:
        self.terms, self.size = terms, size
        self._key: str | None = None
        self._symbols: frozenset[Symbol] | None = None

    @property
    def symbols(self) -> frozenset[Symbol]:
        if self._symbols is None:
            self._symbols = frozenset([s for monomial, _ in self.terms for atom in monomial for s in atom.symbols])
        return self._symbols

    @property
    def key(self) -> str:
        if self._key is None:
            self._key = "+".join("*".join([*map(_atom_key, monomial), str(k)]) for monomial, k in self.terms)
        return self._key

    @property
    def atom(self) -> Atom | None:
        """The atom, if the form is nothing more."""
        monomial, coefficient = self.terms[0]
        return monomial[0] if len(self.terms) == len(monomial) == coefficient == 1 else None

    @property
    def as_symbol(self) -> Symbol | None:
        atom = self.atom if self.size == 1 else None
        return atom if isinstance(atom, Symbol) else None

    def __add__(self, other: FormLike) -> FormLike:
        return add(self, other)

    def __sub__(self, other: FormLike) -> FormLike:
        return add(self, other, -1)

    def __rsub__(self, other: FormLike) -> FormLike:
        return add(other, self, -1)

    def __mul__(self, other: FormLike) -> FormLike:
        return multiply(self, other)

    def __neg__(self) -> FormLike:
        return multiply(self, -1)

    __radd__, __rmul__ = __add__, __mul__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Form) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(self.terms)

    def __reduce__(self) -> tuple[object, ...]:
        return restore, (self.terms,)


FormLike: TypeAlias = int | Form


def plain(form: Form) -> Form:
    """A key for `form`, which may be a `Dim`, whose `hash` would specialise a trace."""
    return form if type(form) is Form else Form(form.terms, form.size)


def form_of_atom(atom: Atom) -> Form:
    return Form((((atom,), 1),), atom.size)


def unknown_form(low: float, high: float) -> Form:
    return form_of_atom(make_symbol(None, DATA, low, high))


def symbols_of(form: FormLike) -> frozenset[Symbol]:
    return form.symbols if isinstance(form, Form) else frozenset()


def terms_of(form: FormLike) -> Terms:
    return form.terms if isinstance(form, Form) else (((), form),) if form else ()


def is_same(a: FormLike, b: FormLike) -> bool:
    """Whether the two have one form."""
    if isinstance(a, Form):
        return isinstance(b, Form) and a.terms == b.terms
    return not isinstance(b, Form) and a == b


def split_constant(form: FormLike) -> tuple[FormLike, int]:
    """`(rest, constant)`, whose sum is `form`."""
    if isinstance(form, int):
        return 0, form
    monomial, constant = form.terms[-1]
    return (form, 0) if monomial else (Form(form.terms[:-1], form.size - 1), constant)


def term_order(term: tuple[Monomial, int]) -> tuple[int, list[str]]:
    return -len(term[0]), [*map(_atom_key, term[0])]


def from_terms(terms: Iterable[tuple[Monomial, int]]) -> FormLike:
    """The canonical sum of terms with distinct, sorted monomials."""
    kept = [term for term in terms if term[1]]
    if len(kept) > 1:
        kept.sort(key=term_order)
    return _from_sorted(kept)


def _from_sorted(terms: list[tuple[Monomial, int]]) -> FormLike:
    if not terms or not terms[0][0]:
        return terms[0][1] if terms else 0
    size, is_huge = 0 if terms[-1][0] else 1, False
    for monomial, coefficient in terms:
        is_huge |= not -_HUGE <= coefficient <= _HUGE
        for atom in monomial:
            size += atom.size
    form = Form(tuple(terms), size)
    return unknown_form(*interval(form)) if is_huge or size > MAX_DIM_SIZE else form


def restore(terms: Terms) -> FormLike:
    """Unnamed symbols get new keys when they are unpickled, which may change the canonical order."""
    return from_terms((tuple(sorted(monomial, key=_atom_key)), k) for monomial, k in terms)


def add(a: FormLike, b: FormLike, scale: int = 1) -> FormLike:
    """`a + scale*b`."""
    if not isinstance(b, Form):
        if not isinstance(a, Form):
            return a + scale * b
        terms = list(a.terms)
        constant = scale * int(b) + (0 if terms[-1][0] else terms.pop()[1])
        return _from_sorted([*terms, ((), constant)] if constant else terms)
    total = dict(terms_of(a if isinstance(a, Form) else int(a)))
    for monomial, coefficient in b.terms:
        total[monomial] = total.get(monomial, 0) + scale * coefficient
    return from_terms(total.items())


def multiply(a: FormLike, b: FormLike) -> FormLike:
    if isinstance(a, int):
        if isinstance(b, int):
            return a * b
        a, b = b, a
    if isinstance(b, int):
        return a if b == 1 else _from_sorted([(monomial, k * b) for monomial, k in a.terms]) if b else 0
    total: dict[Monomial, int] = {}
    for left, j in a.terms:
        for right, k in b.terms:
            monomial = tuple(sorted(left + right, key=_atom_key)) if left and right else left or right
            total[monomial] = total.get(monomial, 0) + j * k
    return from_terms(total.items())


def without(monomial: Monomial, factors: Monomial) -> Monomial | None:
    """`monomial / factors`, if that leaves no fraction."""
    rest = list(monomial)
    for atom in factors:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)


def common_factor(*forms: FormLike) -> Monomial:
    """The atoms that every term has."""
    monomials = [monomial for form in forms for monomial, _ in terms_of(form)]
    shared: Monomial = ()
    for atom in monomials[0] if monomials else ():
        if all(without(monomial, (*shared, atom)) is not None for monomial in monomials):
            shared += (atom,)
    return shared


def divide_terms(form: FormLike, factors: Monomial, number: int = 1) -> FormLike:
    """`form / (number*factors)`, for a divisor that every term has."""
    return from_terms((without(m, factors) or (), k // number) for m, k in terms_of(form))


def exact_quotient(a: FormLike, b: Form) -> FormLike | None:
    """The polynomial `q` with `a = q*b`, by long division."""
    (lead, lead_coefficient), quotient = b.terms[0], from_terms(())
    for _ in range(MAX_DIM_SIZE):
        if is_same(a, 0):
            return quotient
        monomial, coefficient = terms_of(a)[0]
        rest = without(monomial, lead)
        if rest is None or coefficient % lead_coefficient:
            break
        step = from_terms([(rest, coefficient // lead_coefficient)])
        quotient, a = add(quotient, step), add(a, multiply(step, b), -1)
    return None


def cofactor(form: Form, atom: Atom) -> tuple[FormLike, FormLike] | None:
    """`(k, rest)` with `form = k*atom + rest`, if no term has the atom twice."""
    if any(monomial.count(atom) > 1 for monomial, _ in form.terms):
        return None
    factor = from_terms((tuple(a for a in m if a is not atom), k) for m, k in form.terms if atom in m)
    return factor, from_terms(term for term in form.terms if atom not in term[0])


def interval_product(low: float, high: float, other_low: float, other_high: float) -> tuple[float, float]:
    corners = [a * b if a and b else 0 for a in (low, high) for b in (other_low, other_high)]
    low, high = min(corners), max(corners)
    # Keeps the ints small enough to meet an infinity without overflow.
    return (-INF if low < -_HUGE_BOUND else min(low, _HUGE_BOUND)), (
        INF if high > _HUGE_BOUND else max(high, -_HUGE_BOUND)
    )


def interval(form: FormLike) -> tuple[float, float]:
    """Bounds from each term alone."""
    total_low: float = 0
    total_high: float = 0
    for monomial, coefficient in terms_of(form):
        term: tuple[float, float] = (coefficient, coefficient)
        for atom in monomial:
            term = interval_product(*term, atom.low, atom.high)
        total_low, total_high = total_low + term[0], total_high + term[1]
    return total_low, total_high
