"""The sizes that formulas are written in: those that a user can name, and the conditions on them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import attrs

from opreg.analysis.costs.formulas import split_terms, total
from opreg.graph import Graph
from opreg.shapes import Condition, Dim, DimLike, Requirement, Truth, equal, prove, substitute
from opreg.shapes.atoms import Symbol
from opreg.shapes.dim import as_dim, of_atom, symbols_of
from opreg.shapes.requirements import Solver

_NO_REAL_BOUND = 2**31 - 1  # Exporters give a loop that has no limit the largest integer.


@attrs.frozen
class Formula:
    value: DimLike
    is_exact: bool = True  # Otherwise it is an upper bound.


class Vocabulary:
    """`names` has the inputs' sizes, and those that data decides once a formula needs them, each with its meaning."""

    def __init__(self, graph: Graph, assumed: Sequence[Truth]) -> None:
        self.names: dict[str, str] = {}
        self._symbols: dict[str, Dim] = {}
        self._renamed: dict[Symbol, DimLike] = {}
        self._taken = set(graph.symbols.named)
        self._computed = {symbol for dim in graph.symbols.named.values() for symbol in symbols_of(dim)}
        self._formulas: dict[DimLike, Formula | None] = {}
        for tensor in graph.inputs:
            for axis, dim in enumerate(tensor.shape.dims or ()):
                for symbol in sorted(symbols_of(dim), key=lambda symbol: symbol.key):
                    self._name_input(symbol, tensor.name, axis)
        stated = [Requirement(truth, reason="it is assumed") for truth in assumed if isinstance(truth, Condition)]
        stated += [requirement for requirement in graph.requirements if not requirement.is_assumption]
        self.requirements: list[Requirement] = []
        self._solver = Solver()
        for condition, requirement in {r.condition: r for r in reversed(stated)}.items():
            named = condition.substitute(self._renamed)
            if isinstance(named, Condition) and all(symbol.name in self.names for symbol in named.symbols):
                self.requirements.insert(0, requirement._replace(condition=named))
        for requirement in self.requirements:
            self._solver.add(requirement.condition)

    def _name_input(self, symbol: Symbol, owner: str, axis: int) -> None:
        if symbol.name:
            self._symbols[symbol.name] = of_atom(symbol)
            self.names.setdefault(symbol.name, "")
        elif symbol not in self._renamed:
            stem = re.sub(r"\W+|^(?=\d)", "_", owner, flags=re.ASCII)
            self._renamed[symbol] = self.invent(f"{stem}_dim{axis}", f"axis {axis} of {owner!r}")

    def invent(self, stem: str, meaning: str) -> Dim:
        name, count = stem, 1
        while name in self._taken:
            count += 1
            name = f"{stem}_{count}"
        self._taken.add(name)
        self._symbols[name], self.names[name] = Dim.symbol(name), meaning
        return self._symbols[name]

    def formula(self, dim: DimLike) -> Formula | None:
        """`dim` in these names, with its bound for each size that data decides. None if that cannot be."""
        if isinstance(dim, int):
            return Formula(dim)
        if dim not in self._formulas:
            self._formulas[dim] = self._find_formula(dim)
        return self._formulas[dim]

    def _find_formula(self, dim: DimLike) -> Formula | None:
        is_exact = True
        while foreign := [s for s in symbols_of(dim) if s not in self._renamed and s.name not in self.names]:
            symbol = max(foreign, key=lambda symbol: symbol.key)
            if (raised := _at_its_bound(dim, symbol)) is not None:
                dim, is_exact = raised, False
            elif symbol.name and symbol in self._computed:
                self._symbols[symbol.name], self.names[symbol.name] = of_atom(symbol), "a size that data decides"
            else:
                return None
        return Formula(total(map(self._simplified, split_terms(substitute(dim, self._renamed)))), is_exact)

    def _simplified(self, term: DimLike) -> DimLike:
        """In the light of the requirements, such as `min(seq, 512)` where that is the most, but in no other names."""
        solved = self._solver.resolve(term)
        is_plainer = {s.name for s in symbols_of(solved)} <= {s.name for s in symbols_of(term)}
        return substitute(solved, self._symbols) if is_plainer else term


def _at_its_bound(dim: DimLike, symbol: Symbol) -> DimLike | None:
    if symbol.limit is None and symbol.high >= _NO_REAL_BOUND:
        return None
    raised = substitute(dim, {symbol: int(symbol.high) if symbol.limit is None else as_dim(symbol.limit)})
    return raised if prove(raised >= dim) or _only_grows(dim, symbol) else None


def _only_grows(dim: DimLike, symbol: Symbol) -> bool:
    """Whether the symbol is just a factor of terms that are never negative."""
    terms = [term for term in getattr(dim, "terms", ()) if any(symbol in atom.symbols for atom in term[0])]
    return all(k > 0 and all(a.low >= 0 and (a is symbol or symbol not in a.symbols) for a in m) for m, k in terms)


@attrs.frozen
class Consequences:
    """`sizes` has the given sizes and those that follow from them. `broken` is a requirement that they do not meet."""

    sizes: dict[str, int]
    broken: Requirement | None
    solver: Solver


def consequences(requirements: Sequence[Requirement], given: Mapping[str, int]) -> Consequences:
    solver, broken = Solver(), None
    symbols = {str(s.name): of_atom(s) for requirement in requirements for s in requirement.condition.symbols}
    for name in symbols.keys() & given.keys():
        solver.add(equal(symbols[name], given[name]))
    for requirement in requirements:
        trial = solver.copy()
        if trial.add(requirement.condition) is None:
            solver = trial
        elif broken is None:
            broken = requirement
    resolved = {name: solver.resolve(symbol) for name, symbol in sorted(symbols.items())}
    deduced = {name: size for name, size in resolved.items() if isinstance(size, int) and name not in given}
    return Consequences({**given, **deduced}, broken, solver)
