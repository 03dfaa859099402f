"""Sums and maxima over a whole model. A dim's own operators turn vague past a size that these may well exceed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from opreg.shapes import Dim, DimLike, dim_max, substitute
from opreg.shapes.algebra import as_call
from opreg.shapes.atoms import INF, make_call
from opreg.shapes.dim import as_dim, of_atom
from opreg.shapes.forms import Monomial, from_terms, term_order, terms_of


def _of_terms(terms: Mapping[Monomial, int]) -> DimLike:
    kept = sorted((term for term in terms.items() if term[1]), key=term_order)
    if not kept or not kept[0][0]:
        return kept[0][1] if kept else 0
    return Dim(tuple(kept), sum(sum(atom.size for atom in monomial) or 1 for monomial, _ in kept))


def total(added: Iterable[DimLike], minus: Iterable[DimLike] = ()) -> DimLike:
    terms: defaultdict[Monomial, int] = defaultdict(int)
    for sign, dims in ((1, added), (-1, minus)):
        for dim in dims:
            for monomial, coefficient in terms_of(dim):
                terms[monomial] += sign * coefficient
    return _of_terms(terms)


def split_terms(dim: DimLike) -> list[DimLike]:
    return [as_dim(from_terms([term])) for term in terms_of(dim)]


def covers(a: DimLike, b: DimLike) -> bool:
    """Whether `a >= b` term by term, which is quick to tell."""
    excess = dict(terms_of(a))
    for monomial, coefficient in terms_of(b):
        excess[monomial] = excess.get(monomial, 0) - coefficient
    return all(k == 0 or (k > 0 and all(atom.low >= 0 for atom in monomial)) for monomial, k in excess.items())


def ceiling(dims: Sequence[DimLike]) -> DimLike:
    """A sum that covers each of these."""
    tables = [dict(terms_of(dim)) for dim in dims]
    monomials = {monomial for table in tables for monomial in table}
    return _of_terms({monomial: max(table.get(monomial, 0) for table in tables) for monomial in monomials})


def largest(dims: Iterable[DimLike]) -> DimLike:
    kept: list[DimLike] = []
    for dim in dims:
        if not any(covers(other, dim) for other in kept):
            kept = [other for other in kept if not covers(dim, other)] + [dim]
    if len(kept) < 2:
        return kept[0] if kept else 0
    shortest = dim_max(*kept)
    return (
        shortest if isinstance(shortest, int) or shortest.is_named else of_atom(make_call("max", tuple(kept), 0, INF))
    )


def at_sizes(dim: DimLike, sizes: Mapping[Any, DimLike]) -> DimLike:
    if isinstance(dim, int):
        return dim
    if all(isinstance(sizes.get(symbol.name), int) for symbol in dim.symbols):
        return dim.evaluate({name: size for name, size in sizes.items() if isinstance(size, int)})
    if (call := as_call(dim, "max")) is not None:
        return largest(at_sizes(as_dim(arg), sizes) for arg in call.args)
    return total(substitute(term, sizes) for term in split_terms(dim))
