"""Requirements, and a solver that takes them together. It may miss a contradiction, but never invents one."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from opreg.errors import OpError, ShapeError
from opreg.shapes import integer_sets, periodic
from opreg.shapes.atoms import INF, Atom, Call, Symbol, make_symbol
from opreg.shapes.calls import FUNCTIONS, substitute
from opreg.shapes.conditions import Condition, Junction, Member, Truth, has_residue, in_range, member
from opreg.shapes.dim import DimLike, as_dim
from opreg.shapes.forms import (
    Form,
    FormLike,
    Monomial,
    cofactor,
    form_of_atom,
    from_terms,
    is_same,
    split_constant,
    symbols_of,
    terms_of,
    without,
)

_MAX_STEPS = 200  # Consequences followed per requirement; bounds could chase each other for ever.
_MANY_SOURCES = 4
_MAX_VALUES = 130  # Of a symbol that is tried value by value.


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
        self._solved: dict[Symbol, tuple[FormLike, Sources]] = {}
        self._facts: dict[Condition, Sources] = {}
        self._by_symbol: defaultdict[Symbol, list[Condition]] = defaultdict(list)
        self._allowed: dict[Form, Member] = {}
        self._multiples: set[Symbol] = set()  # Solved as `m*k + r`, for a `k` that means nothing to a reader.
        self._products: dict[Monomial, tuple[int, Sources]] = {}
        self._originals: dict[Symbol, Symbol] = {}  # For each symbol that is another with narrower bounds.

    def copy(self) -> Solver:
        twin = Solver()
        twin._solved, twin._facts, twin._allowed = dict(self._solved), dict(self._facts), dict(self._allowed)
        twin._multiples, twin._products = set(self._multiples), dict(self._products)
        twin._originals = dict(self._originals)
        twin._by_symbol.update((symbol, list(facts)) for symbol, facts in self._by_symbol.items())
        return twin

    def cases(self) -> tuple[Sequence[Truth], Sources]:
        """A short list of conditions of which one must hold, and why; an empty one if nothing is left to split."""
        splits: list[tuple[Sequence[Truth], Sources]] = []
        for fact, sources in self._facts.items():
            if isinstance(fact, Junction) and not fact.is_all:
                splits.append((fact.parts, sources))
        tangled = {
            s for fact in self._facts if not (isinstance(fact, Member) and fact.dim.as_symbol) for s in fact.symbols
        }
        tangled.update(symbol for product in self._products for atom in product for symbol in atom.symbols)
        for symbol in sorted(tangled, key=lambda symbol: symbol.key):
            dim = form_of_atom(symbol)
            known = self._allowed.get(dim)
            runs = ((symbol.low, symbol.high),) if known is None else known.runs
            if sum(high - low + 1 for low, high in runs) <= _MAX_VALUES:
                values = [value for low, high in runs for value in range(int(low), int(high) + 1)]
                sources = frozenset() if known is None else self._facts[known]
                splits.append(([in_range(dim, value, value) for value in values], sources))
        return min(splits, key=lambda split: len(split[0]), default=((), frozenset()))

    def _resolve(self, dim: FormLike, kept: Container[Symbol]) -> FormLike:
        while found := {s: self._solved[s][0] for s in symbols_of(dim) if s in self._solved and s not in kept}:
            dim = substitute(dim, found)
        return dim

    def resolve(self, dim: DimLike) -> DimLike:
        """`dim`, given all that was added."""
        full = self._resolve(dim, ())
        return as_dim(full if isinstance(full, int) or not self._multiples else self._resolve(dim, self._multiples))

    def strengthen(self, condition: Condition) -> Condition:
        """A condition on a remainder, joined with those added before it: even, with an even half, is `n % 4 == 0`."""
        if isinstance(condition, Member) and len(condition.symbols) == 1 and len(condition.dim.terms) > 1:
            (symbol,) = condition.symbols
            value = self._resolve(form_of_atom(symbol), ())
            rest, remainder = split_constant(value)
            modulus = math.gcd(*(k for _, k in terms_of(rest)))
            if modulus > 1 and isinstance(joined := has_residue(symbol, modulus, remainder % modulus), Condition):
                alone = Solver()
                alone.add(joined)
                return joined if alone.reduce(condition)[0] is True else condition
        return condition

    def reduce(self, truth: Truth) -> tuple[Truth, Sources]:
        """`truth` given all that was added, and the requirements that went into the answer."""
        used: set[Requirement] = set()
        while not isinstance(truth, bool) and (found := [s for s in truth.symbols if s in self._solved]):
            used.update(*(self._solved[symbol][1] for symbol in found))
            truth = truth.substitute({symbol: self._solved[symbol][0] for symbol in found})

        for product, (value, sources) in self._products.items():
            if not isinstance(truth, bool) and all(atom.symbols <= truth.symbols for atom in product):
                before, truth = truth, truth.rebuild(partial(_given_product, product, value))
                used.update(() if truth == before else sources)

        def against_known(dim: Form, runs: integer_sets.Runs) -> Truth:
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
                self.add(in_range(form_of_atom(symbol), 1, INF))

    def add(self, truth: Truth, source: Requirement | None = None) -> Sources | None:
        """Adds a condition. If it contradicts the others, returns the requirements that it clashes with."""
        pending: list[tuple[Truth, Sources]] = [(truth, frozenset([source] if source else []))]
        for _ in range(_MAX_STEPS):
            if not pending:
                break
            truth, sources = pending.pop()
            truth, used = self.reduce(truth)
            sources = _strongest(sources | used)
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
                sources = _strongest(sources | self._facts.pop(known))
                fact = Member(fact.dim, integer_sets.intersection(fact.runs, known.runs))
                del self._allowed[fact.dim]
            if solution := _solve(fact):
                symbol, value, remainder = solution
                if fact.dim.as_symbol and isinstance(value, Form) and value.as_symbol:
                    self._narrow(symbol, value.as_symbol, sources)
                else:
                    self._solved[symbol] = value, sources
                if len(fact.dim.symbols) == 1 and len(fact.dim.terms) > 1:
                    self._multiples.add(symbol)
                return [*self._retract(symbol), (remainder, sources), *self._release_products(symbol)]
            (product, _), (low, high) = fact.dim.terms[0], (fact.runs[0][0], fact.runs[-1][1])
            if len(fact.dim.terms) == 1 and low == high and product not in self._products:
                self._products[product] = int(low), sources
                return self._retract(min(fact.symbols, key=lambda symbol: symbol.key))
        again: list[tuple[Truth, Sources]] = []
        if isinstance(fact, Member):
            # The fact may settle one side of an `or`.
            again = self._retract(next(iter(fact.symbols)), only=Junction)
            self._allowed[fact.dim] = fact
        self._facts[fact] = sources
        for symbol in fact.symbols:
            self._by_symbol[symbol].append(fact)
        return again

    def _narrow(self, symbol: Symbol, narrowed: Symbol, sources: Sources) -> None:
        """Every earlier stage leads straight back to the original, so that a long chain of bounds is never walked."""
        original = self._originals[narrowed] = self._originals.pop(symbol, symbol)
        if original is not symbol:
            self._solved[symbol] = form_of_atom(original), frozenset()
            sources = _strongest(sources | self._solved[original][1])
        self._solved[original] = form_of_atom(narrowed), sources

    def _release_products(self, symbol: Symbol) -> list[tuple[Truth, Sources]]:
        stale = [product for product in self._products if any(symbol in atom.symbols for atom in product)]
        known = [(from_terms([(product, 1)]), *self._products.pop(product)) for product in stale]
        return [(in_range(dim, value, value), sources) for dim, value, sources in known]

    def _retract(self, symbol: Symbol, only: type[Condition] = Condition) -> list[tuple[Truth, Sources]]:
        facts = dict.fromkeys(f for f in self._by_symbol[symbol] if isinstance(f, only) and f in self._facts)
        self._by_symbol[symbol] = [f for f in self._by_symbol[symbol] if not isinstance(f, only) and f in self._facts]
        for fact in facts:
            if isinstance(fact, Member):
                del self._allowed[fact.dim]
        return [(fact, self._facts.pop(fact)) for fact in facts]


def _strongest(sources: Sources) -> Sources:
    """Without the bounds that another of them makes redundant, as `n >= 5` does `n >= 3`."""
    if len(sources) < _MANY_SOURCES:
        return sources
    bounds: defaultdict[Form, dict[integer_sets.Runs, Requirement]] = defaultdict(dict)
    for source in sources:
        if isinstance(source.condition, Member):
            bounds[source.condition.dim][source.condition.runs] = source
    return sources.difference(
        source
        for group in bounds.values()
        for runs, source in group.items()
        if any(other != runs and integer_sets.intersection(other, runs) == other for other in group)
    )


def describe_clash(requirement: Requirement, others: Sources) -> str:
    """Names both sides of a contradiction that `Solver.add` found."""
    needs = f"needs {requirement}" + (f" ({requirement.reason})" if requirement.reason else "")
    sides = sorted(
        f"{f'node {other.node!r} needs' if other.node else 'it is assumed that'} {other}" for other in others
    )
    return f"{needs}, but {' and '.join(sides)}" if sides else f"{needs}, which cannot hold"


def _given_product(product: Monomial, value: int, dim: Form, runs: integer_sets.Runs) -> Truth:
    def replaced(dim: FormLike) -> FormLike:
        total: FormLike = 0
        for monomial, coefficient in terms_of(dim):
            rest = without(monomial, product)
            factors = map(inside, monomial if rest is None else rest)
            total += math.prod(factors, start=coefficient * (1 if rest is None else value))
        return total

    def inside(atom: Atom) -> FormLike:
        return FUNCTIONS[atom.function](*map(replaced, atom.args)) if isinstance(atom, Call) else form_of_atom(atom)

    try:
        new = replaced(dim)
    except ZeroDivisionError:
        return False
    return Member(dim, runs) if is_same(new, dim) else member(new, runs)


def _solve(fact: Member) -> tuple[Symbol, FormLike, Truth] | None:
    """A symbol that `fact` pins down or narrows, its replacement, and what is left to say."""
    low, high = fact.runs[0][0], fact.runs[-1][1]
    if isinstance(residue := periodic.solve(fact.dim, fact.runs), periodic.Residue):
        symbol, modulus, remainder = residue.symbol, residue.modulus, residue.remainder
        most = INF if symbol.high == INF else (symbol.high - remainder) // modulus
        least = -((remainder - int(symbol.low)) // modulus)
        multiple = form_of_atom(make_symbol(None, symbol.role, least, most)) if least < most else least
        return symbol, modulus * multiple + remainder, least <= most
    if low == high:
        candidates = [a for m, _ in fact.dim.terms for a in m if isinstance(a, Symbol)]
        # Unnamed symbols are solved for first, so that names survive.
        for symbol in sorted(candidates, key=lambda symbol: symbol.name is None)[::-1]:
            sign, rest = cofactor(fact.dim, symbol) or (0, 0)
            if isinstance(sign, int) and abs(sign) == 1 and symbol not in symbols_of(rest):
                value = sign * (int(low) - rest)
                return symbol, value, in_range(value, symbol.low, symbol.high)
    elif (bare := fact.dim.as_symbol) and (low, high) != (bare.low, bare.high):
        narrowed = form_of_atom(make_symbol(bare.name, bare.role, low, high, bare.limit, bare.label))
        return bare, narrowed, member(narrowed, fact.runs)
    return None
