"""Requirements, and a solver that takes them together. It may miss a contradiction, but never invents one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from opreg.errors import OpError, ShapeError
from opreg.shapes import integer_sets
from opreg.shapes.algebra import substitute
from opreg.shapes.atoms import INF, Symbol, make_symbol
from opreg.shapes.conditions import Condition, Junction, Member, Truth, in_range, member
from opreg.shapes.dim import Dim, DimLike, of_atom, symbols_of
from opreg.shapes.ranges import cofactor

_MAX_STEPS = 200  # Consequences followed per requirement; bounds could chase each other for ever.


class Requirement(NamedTuple):
    """What a shape function demanded and could not prove. An assumption is one that a run need not meet."""

    condition: Condition
    node: str | None = None
    reason: str = ""
    is_assumption: bool = False
    error: type[OpError] = ShapeError  # What a run that breaks it raises.

    def __str__(self) -> str:
        return str(self.condition)


Sources: TypeAlias = frozenset[Requirement]


class Solver:
    """Accumulates conditions. Bounds and equalities on a symbol are substituted into all the others."""

    def __init__(self) -> None:
        self._solved: dict[Symbol, tuple[DimLike, Sources]] = {}
        self._facts: dict[Condition, Sources] = {}
        self._by_symbol: defaultdict[Symbol, list[Condition]] = defaultdict(list)
        self._allowed: dict[Dim, Member] = {}

    def resolve(self, dim: DimLike) -> DimLike:
        """`dim`, given all that was added."""
        while found := {s: self._solved[s][0] for s in symbols_of(dim) if s in self._solved}:
            dim = substitute(dim, found)
        return dim

    def reduce(self, truth: Truth) -> tuple[Truth, Sources]:
        """`truth` given all that was added, and the requirements that went into the answer."""
        used: set[Requirement] = set()
        while not isinstance(truth, bool) and (found := [s for s in truth.symbols if s in self._solved]):
            used.update(*(self._solved[symbol][1] for symbol in found))
            truth = truth.substitute({symbol: self._solved[symbol][0] for symbol in found})

        def against_known(dim: Dim, runs: integer_sets.Runs) -> Truth:
            if (known := self._allowed.get(dim)) is not None:
                both = integer_sets.intersection(runs, known.runs)
                if not both or both == known.runs:
                    used.update(self._facts[known])
                    return bool(both)
            return Member(dim, runs)

        if not isinstance(truth, bool):
            truth = True if truth in self._facts else truth.rebuild(against_known)
        return truth, frozenset(used)

    def assume_nonzero(self, symbols: Iterable[Symbol]) -> None:
        for symbol in symbols:
            if symbol.low == 0:
                self.add(in_range(of_atom(symbol), 1, INF))

    def add(self, truth: Truth, source: Requirement | None = None) -> Sources | None:
        """Adds a condition. If it contradicts the others, returns the requirements that it clashes with."""
        pending: list[tuple[Truth, Sources]] = [(truth, frozenset([source] if source else []))]
        for _ in range(_MAX_STEPS):
            if not pending:
                break
            truth, sources = pending.pop()
            truth, used = self.reduce(truth)
            sources |= used
            if truth is False:
                return sources - {source}
            if isinstance(truth, Junction) and truth.is_all:
                pending += [(part, sources) for part in truth.parts]
            elif not isinstance(truth, bool):
                pending += self._learn(truth, sources)
        return None

    def _learn(self, fact: Condition, sources: Sources) -> list[tuple[Truth, Sources]]:
        """Stores a fact, and returns the conditions that must be looked at again."""
        if isinstance(fact, Member):
            if (known := self._allowed.get(fact.dim)) is not None:
                sources |= self._facts.pop(known)
                fact = Member(fact.dim, integer_sets.intersection(fact.runs, known.runs))
                del self._allowed[fact.dim]
            if solution := _solve(fact):
                symbol, value, remainder = solution
                self._solved[symbol] = value, sources
                return [*self._retract(symbol), (remainder, sources)]
        again: list[tuple[Truth, Sources]] = []
        if isinstance(fact, Member):
            # The fact may settle one side of an `or`.
            again = self._retract(next(iter(fact.symbols)), only=Junction)
            self._allowed[fact.dim] = fact
        self._facts[fact] = sources
        for symbol in fact.symbols:
            self._by_symbol[symbol].append(fact)
        return again

    def _retract(self, symbol: Symbol, only: type[Condition] = Condition) -> list[tuple[Truth, Sources]]:
        facts = dict.fromkeys(f for f in self._by_symbol[symbol] if isinstance(f, only) and f in self._facts)
        self._by_symbol[symbol] = [fact for fact in self._by_symbol[symbol] if not isinstance(fact, only)]
        for fact in facts:
            if isinstance(fact, Member):
                del self._allowed[fact.dim]
        return [(fact, self._facts.pop(fact)) for fact in facts]


def describe_clash(requirement: Requirement, others: Sources) -> str:
    """Names both sides of a contradiction that `Solver.add` found."""
    needs = f"needs {requirement}" + (f" ({requirement.reason})" if requirement.reason else "")
    sides = sorted(
        f"{f'node {other.node!r} needs' if other.node else 'it is assumed that'} {other}" for other in others
    )
    return f"{needs}, but {' and '.join(sides)}" if sides else f"{needs}, which cannot hold"


def _solve(fact: Member) -> tuple[Symbol, DimLike, Truth] | None:
    """A symbol that `fact` pins down or narrows, its replacement, and what is left to say."""
    low, high = fact.runs[0][0], fact.runs[-1][1]
    if low == high:
        candidates = [a for m, _ in fact.dim.terms for a in m if isinstance(a, Symbol)]
        # Unnamed symbols are solved for first, so that names survive.
        for symbol in sorted(candidates, key=lambda symbol: symbol.name is None)[::-1]:
            sign, rest = cofactor(fact.dim, symbol) or (0, 0)
            if isinstance(sign, int) and abs(sign) == 1 and symbol not in symbols_of(rest):
                value = sign * (int(low) - rest)
                return symbol, value, in_range(value, symbol.low, symbol.high)
    elif (bare := fact.dim.as_symbol) and (low, high) != (bare.low, bare.high):
        narrowed = of_atom(make_symbol(bare.name, bare.role, low, high, bare.limit, bare.label))
        return bare, narrowed, member(narrowed, fact.runs)
    return None
