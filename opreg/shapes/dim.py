"""`Dim`: an integer polynomial over atoms, in one canonical form. A constant is always a plain `int`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from opreg.errors import ShapeError
from opreg.limits import MAX_DIM_SIZE, MAX_INT_BITS
from opreg.shapes.atoms import DATA, INF, INPUT, RAGGED, WILDCARD, Atom, Symbol, make_symbol

Monomial: TypeAlias = tuple[Atom, ...]
Terms: TypeAlias = tuple[tuple[Monomial, int], ...]

_atom_key = operator.attrgetter("key")
_HUGE = 1 << MAX_INT_BITS


def _binary(function: Callable[[Any, Any], Any], on_floats: Callable[[Any, Any], Any] | None, swap: bool) -> Any:
    def method(self: Dim, other: Any) -> Any:
        if isinstance(other, Dim | int | np.integer):
            pair = (self, other if isinstance(other, Dim) else int(other))
            return function(*(pair[::-1] if swap else pair))
        if on_floats and isinstance(other, float | np.floating):
            return on_floats(other, int(self)) if swap else on_floats(int(self), other)
        return NotImplemented

    return method


def _operator_pair(
    function: Callable[[Any, Any], Any], on_floats: Callable[[Any, Any], Any]
) -> tuple[Callable[[Dim, Any], Any], Callable[[Dim, Any], Any]]:
    return _binary(function, on_floats, False), _binary(function, on_floats, True)


class Dim:
    """A size that is known only as an expression over symbols, with `+ - * // % min max`.

    `a <= b` and `a == b` give a bool or a `Condition` to hand to `require` or `prove`. Tested for truth, `==`
    compares the two forms, and an undecided `<=` is an error; in a traced function both specialise the trace.
    """

    __slots__ = ("_hash", "_key", "_symbols", "size", "terms")

    def __init__(self, terms: Terms, size: int) -> None:
        self.terms, self.size = terms, size
        self._hash = hash(terms)
        self._key: str | None = None
        self._symbols: frozenset[Symbol] | None = None

    @staticmethod
    def symbol(name: str, *, min: int = 0, max: int | None = None) -> Dim:
        """A named size in `[min, max]`."""
        if not name.isidentifier() or (max is not None and max < min):
            raise ShapeError(f"a symbol needs a Python name and min <= max, got {name!r} in [{min}, {max}]")
        return of_atom(make_symbol(name, INPUT, min, INF if max is None else max))

    @staticmethod
    def ragged(partition: str | None = None) -> Dim:
        """The row lengths of a ragged tensor, which print as `(partition)`."""
        return of_atom(make_symbol(partition, RAGGED))

    @property
    def symbols(self) -> frozenset[Symbol]:
        if self._symbols is None:
            self._symbols = frozenset(s for monomial, _ in self.terms for atom in monomial for s in atom.symbols)
        return self._symbols

    @property
    def key(self) -> str:
        if self._key is None:
            self._key = "+".join("*".join([*map(_atom_key, monomial), str(k)]) for monomial, k in self.terms)
        return self._key

    @property
    def atom(self) -> Atom | None:
        """The atom, if the dim is nothing more."""
        monomial, coefficient = self.terms[0]
        return monomial[0] if len(self.terms) == len(monomial) == coefficient == 1 else None

    @property
    def as_symbol(self) -> Symbol | None:
        atom = self.atom if self.size == 1 else None
        return atom if isinstance(atom, Symbol) else None

    @property
    def is_named(self) -> bool:
        """False for a dim that prints as `?`."""
        return all(symbol.name for symbol in self.symbols)

    @property
    def is_ragged(self) -> bool:
        return (symbol := self.as_symbol) is not None and symbol.role == RAGGED

    def evaluate(self, sizes: Mapping[str, int]) -> int:
        """The value, given each symbol's by name."""
        return algebra.evaluate(self, sizes)

    __add__, __radd__ = _operator_pair(lambda a, b: add(a, b), operator.add)
    __sub__, __rsub__ = _operator_pair(lambda a, b: add(a, b, -1), operator.sub)
    __mul__, __rmul__ = _operator_pair(lambda a, b: multiply(a, b), operator.mul)
    __floordiv__, __rfloordiv__ = _operator_pair(lambda a, b: algebra.floordiv(a, b), operator.floordiv)
    __mod__, __rmod__ = _operator_pair(lambda a, b: algebra.mod(a, b), operator.mod)
    __truediv__, __rtruediv__ = _operator_pair(lambda a, b: int(a) / int(b), operator.truediv)
    __pow__, __rpow__ = _operator_pair(lambda a, b: _power(a, b), operator.pow)
    __le__ = _operator_pair(lambda a, b: conditions.in_range(add(a, b, -1), -INF, 0), operator.le)[0]
    __lt__ = _operator_pair(lambda a, b: conditions.in_range(add(a, b, -1), -INF, -1), operator.lt)[0]
    __ge__ = _operator_pair(lambda a, b: conditions.in_range(add(a, b, -1), 0, INF), operator.ge)[0]
    __gt__ = _operator_pair(lambda a, b: conditions.in_range(add(a, b, -1), 1, INF), operator.gt)[0]

    def __neg__(self) -> DimLike:
        return multiply(self, -1)

    def __pos__(self) -> Dim:
        return self

    def __abs__(self) -> DimLike:
        return algebra.dim_max(self, -self)

    def __eq__(self, other: object) -> Any:
        if isinstance(other, Dim):
            return self.terms == other.terms or conditions.Comparison(self, other, True)
        return conditions.Comparison(self, int(other), True) if isinstance(other, int | np.integer) else NotImplemented

    def __ne__(self, other: object) -> Any:
        if isinstance(other, Dim):
            return self.terms != other.terms and conditions.Comparison(self, other, False)
        return conditions.Comparison(self, int(other), False) if isinstance(other, int | np.integer) else NotImplemented

    def __hash__(self) -> int:
        return self._hash

    def __bool__(self) -> bool:
        return bool(conditions.negate(conditions.equal(self, 0)))

    def __index__(self) -> int:
        return forcing.force_value(self)

    def __str__(self) -> str:
        return printing.format_dim(self) if self.is_named or self.is_ragged else "?"

    __repr__ = __str__

    def __reduce__(self) -> tuple[Any, ...]:
        # Unnamed symbols get new keys when loaded, which may change the canonical order.
        return _unpickle, (self.terms,)


DimLike: TypeAlias = int | Dim


def of_atom(atom: Atom) -> Dim:
    return Dim((((atom,), 1),), atom.size)


def unknown(low: float = 0, high: float = INF) -> Dim:
    """A number that nobody named, equal only to itself."""
    return of_atom(make_symbol(None, DATA, low, high))


def wildcard() -> Dim:
    return of_atom(make_symbol(None, WILDCARD))


def symbols_of(dim: DimLike) -> frozenset[Symbol]:
    return dim.symbols if isinstance(dim, Dim) else frozenset()


def terms_of(dim: DimLike) -> Terms:
    return dim.terms if isinstance(dim, Dim) else (((), dim),) if dim else ()


def is_same(a: DimLike, b: DimLike) -> bool:
    """Whether the two have one form."""
    if isinstance(a, Dim):
        return isinstance(b, Dim) and a.terms == b.terms
    return not isinstance(b, Dim) and a == b


def split_constant(dim: DimLike) -> tuple[DimLike, int]:
    """`(rest, constant)`, whose sum is `dim`."""
    if isinstance(dim, int):
        return 0, dim
    monomial, constant = dim.terms[-1]
    return (dim, 0) if monomial else (Dim(dim.terms[:-1], dim.size - 1), constant)


def _term_order(term: tuple[Monomial, int]) -> tuple[int, list[str]]:
    return -len(term[0]), [atom.key for atom in term[0]]


def from_terms(terms: Iterable[tuple[Monomial, int]]) -> DimLike:
    """The canonical sum of terms with distinct, sorted monomials."""
    kept = [term for term in terms if term[1]]
    if len(kept) > 1:
        kept.sort(key=_term_order)
    elif not kept or not kept[0][0]:
        return kept[0][1] if kept else 0
    size = sum(sum(atom.size for atom in monomial) or 1 for monomial, _ in kept)
    dim = Dim(tuple(kept), size)
    if size > MAX_DIM_SIZE or any(abs(coefficient) > _HUGE for _, coefficient in kept):
        return unknown(*ranges.interval(dim))
    return dim


def add(a: DimLike, b: DimLike, scale: int = 1) -> DimLike:
    """`a + scale*b`."""
    total = dict(terms_of(a))
    for monomial, coefficient in terms_of(b):
        total[monomial] = total.get(monomial, 0) + scale * coefficient
    return from_terms(total.items())


def multiply(a: DimLike, b: DimLike) -> DimLike:
    if isinstance(a, int) and (isinstance(b, int) or a == 1):
        return b if a == 1 else a * b
    total: dict[Monomial, int] = {}
    for left, j in terms_of(a):
        for right, k in terms_of(b):
            monomial = tuple(sorted(left + right, key=_atom_key)) if left and right else left or right
            total[monomial] = total.get(monomial, 0) + j * k
    return from_terms(total.items())


def _power(base: DimLike, exponent: DimLike) -> Any:
    if isinstance(exponent, Dim) or not 0 <= exponent <= MAX_DIM_SIZE:
        return int(base) ** int(exponent)
    result: DimLike = 1
    for _ in range(exponent):
        result = multiply(result, base)
    return result


def _unpickle(terms: Terms) -> DimLike:
    return from_terms((tuple(sorted(monomial, key=_atom_key)), k) for monomial, k in terms)


# These build on Dim, and its operators on them.
import opreg.shapes.algebra as algebra  # noqa: E402, I001
import opreg.shapes.ranges as ranges  # noqa: E402
import opreg.shapes.conditions as conditions  # noqa: E402
import opreg.shapes.forcing as forcing  # noqa: E402
import opreg.shapes.printing as printing  # noqa: E402
