"""Which sizes were baked into a model, and at which sizes it works."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from opreg.graph.copying import reinfer
from opreg.graph.graph import Graph
from opreg.graph.weights import is_initializer, stored_form
from opreg.shapes import Condition, Shape, TensorSpec, equal, evaluate
from opreg.shapes.atoms import Symbol
from opreg.shapes.symbols import SymbolTable

Sizes: TypeAlias = Mapping[Symbol, int]
Shapes: TypeAlias = Mapping[str, Shape]

_ODD_SIZES = (3, 5, 7, 11, 13, 17, 19, 23)  # Small, and unlike a model's own numbers.
_MOST_STEPS = 100
# Sizes that strides divide come first, since models are exported at those.
_ROUNDEST_FIRST = sorted(range(2, 4097), key=lambda size: (-min(size & -size, 32), size))


def inferred_with(graph: Graph, shapes: Shapes, sets_flags: bool = False) -> Graph:
    """A copy with these shapes for its inputs, in which initializers hold their stored values."""
    specs = {tensor: stored_form(tensor).spec for tensor in graph.inputs if is_initializer(tensor)}
    for name, shape in shapes.items():
        tensor = graph.tensor(name)
        is_set = sets_flags and tensor.dtype == np.bool_ and shape.as_list() in ([], [1])
        specs[tensor] = TensorSpec.of(shape, tensor.dtype, np.ones((1,) * len(shape), bool) if is_set else None)
    return reinfer(graph, specs, SymbolTable())


def at_sizes(shapes: Shapes, sizes: Sizes) -> dict[str, Shape]:
    return {name: shape.map(lambda dim: evaluate(dim, sizes)) for name, shape in shapes.items()}


def input_symbols(shapes: Shapes) -> list[Symbol]:
    """In the order of the axes."""
    dims = [dim for shape in shapes.values() for dim in shape.dims or () if not isinstance(dim, int)]
    return list(dict.fromkeys(symbol for dim in dims for symbol in sorted(dim.symbols, key=lambda s: s.key)))


def input_conditions(graph: Graph, shapes: Shapes) -> list[Condition]:
    """What the sizes must meet in a run on made-up inputs, whose flags are all true."""
    symbols, requirements = set(input_symbols(shapes)), inferred_with(graph, shapes, sets_flags=True).requirements
    needed = [r.condition for r in requirements if not r.is_assumption and r.condition.symbols <= symbols]
    return list(dict.fromkeys(needed))


def is_pinned(symbol: Symbol, conditions: Sequence[Condition], sizes: Sizes) -> bool:
    """Whether the conditions fail once this one size is clearly larger or smaller. 1 is no test: it broadcasts."""
    size = sizes[symbol]
    others = {3 * size, 5 * size, size // 2, 3 * size // 4} - {0, 1, size}
    return not any(all(c.holds({**sizes, symbol: other}) for c in conditions) for other in others)


def is_within_one_input(symbols: frozenset[Symbol], shapes: Shapes) -> bool:
    """A condition that spans inputs, such as `total == past + seq`, relates them and pins nothing."""
    return any(symbols <= shape.symbols for shape in shapes.values())


def likely_sizes(position: int, is_batch: bool) -> list[int]:
    """What to try for a dim that the file leaves open. A length of 1 would pass by broadcasting, so it comes last."""
    odd = _ODD_SIZES[position % len(_ODD_SIZES)]
    return [odd, 2, 4, 8, 1, *_ROUNDEST_FIRST] if is_batch else [odd, *_ROUNDEST_FIRST, 1]


def find_sizes(
    shapes: Shapes, candidates: Mapping[Symbol, Sequence[int]], conditions: Sequence[Condition]
) -> dict[Symbol, int] | None:
    """The first choice from `candidates` that meets all conditions, if a short search finds one."""
    usual = list(_decoder_conventions(shapes))
    return (usual and _search(candidates, [*conditions, *usual])) or _search(candidates, conditions)


def _decoder_conventions(shapes: Shapes) -> Iterator[Condition]:
    """A decoder's mask covers the cache and the new tokens. Often only its indices need that, and no shape does."""
    masks = [shape for name, shape in shapes.items() if "mask" in name and len(shape) == 2]
    caches = [shape for name, shape in shapes.items() if "past" in name and len(shape) == 4]
    tokens = next(iter(shapes.values()), Shape([]))
    if masks and caches and len(tokens) > 1:
        truth = equal(masks[0][1], caches[0][2] + tokens[1])
        if isinstance(truth, Condition):
            yield truth


def _search(candidates: Mapping[Symbol, Sequence[int]], conditions: Iterable[Condition]) -> dict[Symbol, int] | None:
    symbols, steps = list(candidates), 0
    due: dict[Symbol, list[Condition]] = {symbol: [] for symbol in symbols}
    for condition in conditions:
        due[max(condition.symbols, key=symbols.index)].append(condition)

    def extend(sizes: dict[Symbol, int]) -> Iterator[dict[Symbol, int]]:
        nonlocal steps
        if len(sizes) == len(symbols):
            yield sizes
            return
        steps += 1
        symbol = symbols[len(sizes)]
        for size in candidates[symbol]:
            trial = {**sizes, symbol: size}
            if steps <= _MOST_STEPS + len(symbols) and all(condition.holds(trial) for condition in due[symbol]):
                yield from extend(trial)

    return next(extend({}), None)
