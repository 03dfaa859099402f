"""Opens the min and max calls in a dim that known facts decide, or whose cases all come to the same."""

from __future__ import annotations

from collections.abc import Iterator

from opreg.shapes.algebra import replace_atoms
from opreg.shapes.atoms import Atom, Call
from opreg.shapes.conditions import all_of, equal
from opreg.shapes.dim import Dim, DimLike
from opreg.shapes.facts import Facts
from opreg.shapes.periodic import merge_halves

_MAX_CALLS = 4  # The cases multiply with each.
_MAX_SIZE = 200


def _extrema(dim: DimLike) -> list[Call]:
    atoms = (atom for monomial, _ in dim.terms for atom in monomial) if isinstance(dim, Dim) else ()
    return list(dict.fromkeys(a for a in atoms if isinstance(a, Call) and a.function in ("min", "max")))


def _cases(dim: DimLike, depth: int) -> Iterator[DimLike]:
    """`dim` with each call replaced by one of its arguments."""
    if not (calls := _extrema(dim)):
        yield dim
    elif depth:
        for arg in calls[0].args:
            yield from _cases(replace_atoms(dim, lambda atom, arg=arg: arg if atom is calls[0] else None), depth - 1)  # type: ignore[misc]


def simplify_dim(dim: DimLike, facts: Facts) -> DimLike:
    """A dim that equals `dim` wherever `facts` hold."""
    if not isinstance(dim, Dim) or dim.size > _MAX_SIZE:
        return dim
    if "~m" not in dim.key:  # No min and no max.
        return merge_halves(dim)

    def decided(atom: Atom) -> DimLike | None:
        if isinstance(atom, Call) and atom.function in ("min", "max"):
            sign = 1 if atom.function == "max" else -1
            for arg in atom.args:
                if facts.reduce(all_of(*(sign * (arg - other) >= 0 for other in atom.args))) is True:
                    return replace_atoms(arg, decided)
        return None

    try:
        dim = replace_atoms(dim, decided)
        if 1 < len(_extrema(dim)) <= _MAX_CALLS:
            for case in dict.fromkeys(_cases(dim, _MAX_CALLS)):
                if facts.reduce(equal(dim, case)) is True:
                    return case
    except ZeroDivisionError:
        pass
    return merge_halves(dim)
