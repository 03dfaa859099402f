"""Finds small, ordinary sizes that meet conditions. What it finds is certain, but it can miss sizes that exist."""

from __future__ import annotations

import bisect
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain, islice, takewhile
from typing import TypeAlias

from opreg.graph.graph import Graph
from opreg.graph.interface import named_inputs
from opreg.graph.node import Tensor
from opreg.shapes.algebra import evaluate
from opreg.shapes.atoms import INF, INPUT, Symbol
from opreg.shapes.conditions import Condition, Junction, Member, Truth, all_of, simplify
from opreg.shapes.dim import of_atom
from opreg.shapes.requirements import Solver

Sizes: TypeAlias = dict[Symbol, int]

_ORDINARY = (2, 3, 5, 7, 4, 6, 9, 11)  # Unequal sizes above 1, since those hide no fault.
_WIDTHS = (4, 12, 64)  # Values tried per symbol, in one pass after another.
_MOST_SCANNED = 2048  # Consecutive values, per range that a symbol may lie in.
_LARGEST = 2**40
# The work of one search, in evaluations of a condition. Simplifying one costs many times as much.
_BUDGET, _BUDGET_OF_WISH, _COST_OF_SIMPLIFYING = 60_000, 10_000, 20


def find_sizes(
    conditions: Iterable[Truth],
    symbols: Iterable[Symbol] = (),
    *,
    preferred: Iterable[Truth] = (),
    may_be_empty: Collection[Symbol] = (),
) -> Sizes | None:
    """A size for each of `symbols` and of those in the conditions, such that all hold; None if none are found.

    They meet as many of the `preferred` conditions as they can, earlier ones first. To break a condition, give its
    `negate`. Only the symbols in `may_be_empty` can be 0.
    """
    truths, wishes = list(map(simplify, conditions)), [c for c in map(simplify, preferred) if isinstance(c, Condition)]
    if any(truth is False for truth in truths):
        return None
    kept = list(dict.fromkeys(part for truth in truths for part in conjuncts(truth)))
    search = _Search(may_be_empty)
    if (sizes := search.solve(kept, _BUDGET)) is None:
        return None
    sizes = search.filled(sizes, [*symbols, *sorted(symbols_in(wishes), key=_key)])
    bound = symbols_in(kept)
    for wish in wishes:
        better: Sizes | None = {} if wish.holds(sizes) else None
        # Changing only the sizes that nothing else speaks of is far quicker than starting again.
        if better is None and (rest := wish.substitute({s: sizes[s] for s in wish.symbols & bound})) is not False:
            better = search.solve(conjuncts(rest), _BUDGET_OF_WISH)
        if better is None:
            better = search.solve(linked_to(wish.symbols, [*kept, wish]), _BUDGET_OF_WISH)
        if better is not None:
            kept.append(wish)
            bound |= wish.symbols
            sizes |= better
    return sizes


def input_symbols(graph: Graph) -> list[Symbol]:
    """The sizes that a caller chooses, in the order of the inputs and their axes."""
    dims = [dim for tensor in graph.inputs for dim in tensor.shape.dims or () if not isinstance(dim, int)]
    return list(dict.fromkeys(s for dim in dims for s in sorted(dim.symbols, key=_key) if s.role == INPUT))


def input_shapes(graph: Graph, sizes: Mapping[Symbol, int]) -> dict[str, list[int]]:
    """The shape of each dense input that these sizes determine."""
    return {
        name: [evaluate(dim, sizes) for dim in value.shape]
        for name, value in named_inputs(graph).items()
        if isinstance(value, Tensor) and value.ndim is not None and value.shape.symbols <= sizes.keys()
    }


def symbols_in(truths: Iterable[Truth]) -> set[Symbol]:
    return {symbol for truth in truths if isinstance(truth, Condition) for symbol in truth.symbols}


def conjuncts(truth: Truth) -> Sequence[Condition]:
    if isinstance(truth, bool):
        return ()
    return truth.parts if isinstance(truth, Junction) and truth.is_all else (truth,)


def comparisons(truth: Truth) -> Iterator[Member]:
    """The simple statements that a condition is made of."""
    if isinstance(truth, Junction):
        for part in truth.parts:
            yield from comparisons(part)
    elif isinstance(truth, Member):
        yield truth


def linked_to(symbols: Iterable[Symbol], conditions: Sequence[Condition]) -> list[Condition]:
    """The conditions that bear on these symbols, if only through others."""
    wanted = set(symbols)
    return [c for group in _groups(conditions) if not wanted.isdisjoint(symbols_in(group)) for c in group]


def _groups(conditions: Sequence[Condition]) -> list[list[Condition]]:
    """Those that share no symbol can be solved apart."""
    by_symbol: defaultdict[Symbol, list[int]] = defaultdict(list)
    for position, condition in enumerate(conditions):
        for symbol in condition.symbols:
            by_symbol[symbol].append(position)
    groups, seen = [], set()
    for first in range(len(conditions)):
        pending, group = [first], []
        while pending:
            if (position := pending.pop()) not in seen:
                seen.add(position)
                group.append(position)
                pending += [other for symbol in conditions[position].symbols for other in by_symbol.pop(symbol, ())]
        if group:
            groups.append([conditions[position] for position in sorted(group)])
    return groups


def _key(symbol: Symbol) -> str:
    return symbol.key


class _Search:
    """Gives one symbol after another a value, and simplifies the conditions with it."""

    def __init__(self, may_be_empty: Collection[Symbol]) -> None:
        self._may_be_empty = may_be_empty
        self._budget = 0

    def _least(self, symbol: Symbol) -> int:
        return int(max(symbol.low, 0 if symbol in self._may_be_empty or symbol.high < 1 else 1))

    def filled(self, sizes: Sizes, symbols: Iterable[Symbol]) -> Sizes:
        sizes = dict(sizes)
        for symbol in symbols:
            if symbol not in sizes:
                ordinary = next((value for value in _ORDINARY if value not in sizes.values()), _ORDINARY[0])
                sizes[symbol] = int(min(max(ordinary, symbol.low), symbol.high))
        return sizes

    def solve(self, conditions: Sequence[Condition], budget: int) -> Sizes | None:
        sizes: Sizes = {}
        for group in _groups(conditions):
            self._budget = budget + 4 * _COST_OF_SIMPLIFYING * len(group)
            for width in _WIDTHS:
                if (found := self._assign(group, sizes, width)) is not None:
                    break
                if width == _WIDTHS[0] and self._is_refuted(group):
                    return None
            if found is None:
                return None
            sizes = found
        return self.filled(sizes, sorted(symbols_in(conditions), key=_key))

    def _is_refuted(self, conditions: Sequence[Condition]) -> bool:
        solver = Solver()
        least = [of_atom(symbol) >= self._least(symbol) for symbol in sorted(symbols_in(conditions), key=_key)]
        return any(solver.add(truth) is not None for truth in (*least, *conditions))

    def _assign(self, conditions: Sequence[Condition], sizes: Sizes, width: int) -> Sizes | None:
        """For conditions that are all linked."""
        symbol = _most_constrained(conditions)
        own = all_of(*(condition for condition in conditions if condition.symbols == {symbol}))
        shared = [condition for condition in conditions if len(condition.symbols) > 1 and symbol in condition.symbols]
        others = [condition for condition in conditions if symbol not in condition.symbols]
        for value in islice(self._values(symbol, own, shared, sizes), width):
            self._budget -= _COST_OF_SIMPLIFYING * len(shared)
            rest = [condition.substitute({symbol: value}) for condition in shared]
            found = None if any(truth is False for truth in rest) else sizes | {symbol: value}
            for group in _groups([*(part for truth in rest for part in conjuncts(truth)), *others]):
                found = None if found is None else self._assign(group, found, width)
            if found is not None:
                return found
        return None

    def _values(self, symbol: Symbol, own: Truth, shared: Sequence[Condition], sizes: Sizes) -> Iterator[int]:
        """Those that meet the symbol's `own` conditions, the most promising first."""
        if own is False:
            return
        least, parts, seen = self._least(symbol), conjuncts(own), set()

        def fitting(values: Iterable[int]) -> Iterator[int]:
            for value in takewhile(lambda _: self._budget > 0, values):
                if value not in seen and least <= value <= symbol.high:
                    seen.add(value)
                    self._budget -= 1
                    if all(part.holds({symbol: value}) for part in parts):
                        yield value

        runs = next((p.runs for p in parts if isinstance(p, Member) and p.dim.as_symbol), ((least, symbol.high),))
        scans = (range(int(max(low, least)), int(min(high + 1, max(low, least) + _MOST_SCANNED))) for low, high in runs)
        unused = [value for value in _ORDINARY if value not in sizes.values()]
        rising = fitting(chain(unused[:3], *scans))
        yield from islice(rising, 2)
        yield from fitting([1, 0])
        self._budget -= _COST_OF_SIMPLIFYING * (len(parts) + len(shared))
        yield from fitting(sorted({value for c in (*parts, *shared) for value in _landmarks(symbol, c)}))
        yield from rising


def _most_constrained(conditions: Sequence[Condition]) -> Symbol:
    uses = Counter(symbol for condition in conditions for symbol in condition.symbols)
    room: dict[Symbol, float] = {}
    for condition in conditions:
        if isinstance(condition, Member) and (symbol := condition.dim.as_symbol):
            room[symbol] = min(room.get(symbol, INF), sum(high - low + 1 for low, high in condition.runs))
    return min(uses, key=lambda symbol: (room.get(symbol, INF), -uses[symbol], symbol.key))


@lru_cache(4096)
def _landmarks(symbol: Symbol, condition: Condition) -> list[int]:
    return list(_turning_points(symbol, condition))


def _turning_points(symbol: Symbol, condition: Condition) -> Iterator[int]:
    """Where a statement about `symbol` may turn true or false, with the other sizes equal to it or 1."""
    for statement in comparisons(condition):
        if symbol not in statement.symbols:
            continue
        yield from (abs(factor) * times for _, factor in statement.dim.terms for times in (1, 2, 3, 4))
        ends = {end + step for run in statement.runs for end, step in zip(run, (0, 1), strict=True) if abs(end) < INF}
        for moving in dict.fromkeys([statement.symbols, frozenset([symbol])]):
            for end in ends:
                turn = bisect.bisect_left(range(_LARGEST), end, key=partial(_along, statement, moving))
                yield from (turn - 1, turn, turn + 1) if turn < _LARGEST else ()


def _along(statement: Member, moving: frozenset[Symbol], value: int) -> int:
    try:
        return evaluate(statement.dim, {symbol: value if symbol in moving else 1 for symbol in statement.symbols})
    except ZeroDivisionError:
        return 0
