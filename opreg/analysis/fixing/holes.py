"""Numbers in a model that may stand for a size.

Each becomes a symbol, a hole, and shape inference carries it along. The first node that needs it equal to something
says what it stood for: a head count meets a number, and a length meets the input's length, even where both are 8.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from opreg.analysis.fixing.goal import Goal
from opreg.analysis.fixing.sizes import is_pinned, is_within_one_input
from opreg.graph.node import Node
from opreg.shapes import Condition, Dim, DimLike, TensorSpec, evaluate, substitute
from opreg.shapes.algebra import cofactor
from opreg.shapes.atoms import Symbol
from opreg.shapes.conditions import Junction, Member
from opreg.shapes.dim import as_dim, of_atom, symbols_of
from opreg.shapes.spec import settle_value


@attrs.frozen
class Hole:
    """`hints` are tried before the node's condition is solved, and `default` is taken if no node decides."""

    node: Node
    default: DimLike
    hints: tuple[DimLike, ...]


class Holes:
    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        self.batch: DimLike = 1 if goal.batch is None else of_atom(goal.batch)
        self.sizes = dict(goal.sizes)  # Of the inputs' symbols and of the holes, in the original.
        self.open: dict[Symbol, Hole] = {}
        self._filled: dict[Symbol, DimLike] = {}

    def new(
        self,
        node: Node,
        size: int,
        default: DimLike | None = None,
        hints: Sequence[DimLike] = (),
        most: int | None = None,
    ) -> Dim:
        dim = Dim.symbol(f"_hole{len(self.sizes)}", min=min(size, 2), max=most)
        for symbol in dim.symbols:
            self.sizes[symbol] = size
            self.open[symbol] = Hole(node, size if default is None else default, tuple(hints))
        return dim

    def size_of(self, dim: DimLike) -> int | None:
        """What `dim` is in the original, unless the data decides."""
        return evaluate(dim, self.sizes) if symbols_of(dim) <= self.sizes.keys() else None

    def is_baked(self, dim: DimLike) -> bool:
        """Whether the original may hold `dim` as a number."""
        return any(symbol in self.goal.baked or symbol in self.open for symbol in symbols_of(dim))

    def length_equal_to(self, size: float) -> Dim | None:
        """The baked size, other than the batch, that has this value. Small numbers are too common to tell."""
        found = [s for s in self.goal.baked if s is not self.goal.batch and self.sizes[s] == size > 2]
        return of_atom(found[0]) if len(found) == 1 else None

    def resolve(self, dim: DimLike) -> DimLike:
        while not self._filled.keys().isdisjoint(symbols_of(dim)):
            dim = substitute(dim, self._filled)
        return dim

    def resolve_spec(self, spec: TensorSpec) -> TensorSpec:
        symbols = spec.shape.symbols | spec.value_symbols | (spec.content.symbols if spec.content else frozenset())
        if self._filled.keys().isdisjoint(symbols):
            return spec
        value = spec.value
        if value is not None and not spec.is_constant:
            items = np.empty(value.size, object)
            items[:] = [self.resolve(item) if isinstance(item, Dim) else item for item in value.flat]
            value = settle_value(items.reshape(value.shape), spec.dtype)
        content = spec.content.map(self.resolve) if spec.content else None
        return TensorSpec.of(spec.shape.map(self.resolve), spec.dtype, value, content)

    def fill(self, symbol: Symbol, dim: DimLike) -> None:
        del self.open[symbol]
        self._filled[symbol] = dim

    def keep_numbers(self, dim: DimLike) -> None:
        for symbol in self.open.keys() & symbols_of(dim):
            self.fill(symbol, self.sizes[symbol])

    def fill_defaults(self) -> list[tuple[Node, int, DimLike]]:
        """Closes what no node decided. Gives the node, the number and the guess for each."""
        guesses = []
        for symbol, hole in list(self.open.items()):
            default = self.resolve(hole.default)
            self.fill(symbol, self.sizes[symbol] if symbol in symbols_of(default) else default)
            guesses.append((hole.node, self.sizes[symbol], self._filled[symbol]))
        return [(node, size, self.resolve(dim)) for node, size, dim in guesses]

    def is_binding(self, condition: Condition) -> bool:
        """Whether `condition` holds a hole or an input's size to one value."""
        symbols = condition.symbols
        if not symbols <= self.sizes.keys():
            return False
        if self.open.keys().isdisjoint(symbols) and not is_within_one_input(symbols, self.goal.shapes):
            return False
        return any(is_pinned(symbol, [condition], self.sizes) for symbol in symbols)

    def solve(self, condition: Condition) -> bool:
        """Fills one hole of a binding condition. False if it has none."""
        holes = [symbol for symbol in reversed(self.open) if symbol in condition.symbols]
        for symbol in holes:
            for answer in [*map(self.resolve, self.open[symbol].hints), *self._solutions(symbol, condition)]:
                if self._is_plausible(symbol, answer):
                    rest = condition.substitute({symbol: answer})
                    if rest is True or (isinstance(rest, Condition) and not self.is_binding(rest)):
                        self.fill(symbol, answer)
                        return True
        if holes:
            self.fill(holes[0], self.sizes[holes[0]])
        return bool(holes)

    def _solutions(self, symbol: Symbol, condition: Condition) -> Iterator[DimLike]:
        """For each part of the condition that is true of the original, the value that keeps it as it is there."""
        if isinstance(condition, Junction):
            for part in condition.parts:
                yield from self._solutions(symbol, part)
        elif isinstance(condition, Member) and condition.holds(self.sizes):
            dim = as_dim(condition.dim)
            if isinstance(dim, Dim) and (parts := cofactor(dim, symbol)) and self.size_of(parts[0]):
                factor, rest = parts
                difference = evaluate(dim, self.sizes) - rest
                yield difference // factor if evaluate(factor, self.sizes) > 0 else -difference // -factor

    def _is_plausible(self, symbol: Symbol, answer: DimLike) -> bool:
        """It must be right for the original, and not shrink as the inputs grow, as `11 - seq` would."""
        if symbol in symbols_of(answer) or self.size_of(answer) != self.sizes[symbol]:
            return False
        grown = self.sizes | {name: 4 * size for name, size in self.goal.sizes.items()}
        return evaluate(answer, grown) >= self.sizes[symbol]
