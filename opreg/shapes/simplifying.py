"""Opens the min and max calls in a dim that known facts decide, or whose cases all come to the same."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice

from opreg.shapes.atoms import INF, Atom, Call
from opreg.shapes.calls import replace_atoms
from opreg.shapes.conditions import Junction, Truth, all_of, equal, in_range
from opreg.shapes.dim import Dim, DimLike, as_dim
from opreg.shapes.facts import Facts
from opreg.shapes.forms import FormLike, terms_of
from opreg.shapes.periodic import merge_halves

_MAX_CASES = 12
_MAX_SIZE = 200


def _is_extremum(atom: Atom) -> bool:
    return isinstance(atom, Call) and atom.function in ("min", "max")


def _extrema(dim: FormLike) -> Iterator[Call]:
    """The calls, inner ones first."""
    for monomial, _ in terms_of(dim):
        for atom in monomial:
            if isinstance(atom, Call):
                yield from (inner for arg in atom.args for inner in _extrema(arg))
                if _is_extremum(atom):
                    yield atom


def _wins(call: Call, arg: FormLike) -> Truth:
    sign = 1 if call.function == "max" else -1
    return all_of(*(in_range(sign * (arg - other), 0, INF) for other in call.args))


def _cases(dim: FormLike, facts: Facts) -> Iterator[tuple[FormLike, Facts]]:
    """`dim` with each call replaced by one of its arguments, and what is known where that is the one chosen."""
    if (call := next(_extrema(dim), None)) is None:
        yield dim, facts
        return
    for arg in call.args:
        if (chosen := facts.reduce(_wins(call, arg))) is not False:
            parts = (
                () if chosen is True else chosen.parts if isinstance(chosen, Junction) and chosen.is_all else [chosen]
            )
            yield from _cases(replace_atoms(dim, {call: arg}.get), facts.given(parts))  # type: ignore[arg-type]


def decide_extrema(dim: DimLike, holds: Callable[[Truth], bool | None]) -> DimLike:
    """`dim` with each call replaced by the first argument of which it `holds` that it is the result."""

    def decided(atom: Atom) -> FormLike | None:
        if isinstance(atom, Call) and _is_extremum(atom):
            for arg in atom.args:
                if holds(_wins(atom, arg)):
                    return replace_atoms(arg, decided)
        return None

    return as_dim(replace_atoms(dim, decided)) if any(_extrema(dim)) else dim


def simplify_dim(dim: DimLike, facts: Facts) -> DimLike:
    """A dim that equals `dim` wherever `facts` hold."""
    if not isinstance(dim, Dim) or dim.size > _MAX_SIZE:
        return dim

    if any(_extrema(dim)):
        try:
            dim = decide_extrema(dim, lambda truth: facts.reduce(truth) is True)
            cases = list(islice(_cases(dim, facts), _MAX_CASES + 1))
        except ZeroDivisionError:
            return dim
        for candidate, _ in cases if len(cases) <= _MAX_CASES else ():
            if all(known.reduce(equal(case, candidate)) is True for case, known in cases):
                return as_dim(merge_halves(candidate))
    return as_dim(merge_halves(dim))
