"""`Builder`: a random graph under construction, with what each of its tensors holds for one set of feeds."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from opreg.graph import Graph, Node, Tensor, placeholder
from opreg.graph.composite import Composite, leaves_of, map_leaves
from opreg.graph.copying import ancestors
from opreg.schema.arrays import Array
from opreg.shapes.algebra import evaluate
from opreg.shapes.dim import Dim, DimLike
from opreg.shapes.shape import Shape
from opreg.testing.comparing import is_identical
from opreg.testing.fuzzing.interpreter import Interpreter, is_tame, read_only
from opreg.testing.variants import cast, resize_axis

SIZES = (0, 1, 1, 2, 2, 3, 3, 4, 5)


class Value(NamedTuple):
    """A tensor or a ragged tensor of the graph, with its counterpart on arrays."""

    symbolic: Any
    real: Any


class Builder:
    def __init__(self, seed: int) -> None:
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.graph, self.interpreter = Graph(), Interpreter({})
        self.feeds: dict[Tensor, Array] = {}
        self.pool: list[Value] = []  # What later nodes may read.
        self.results: list[Node] = []
        self.sizes: dict[Dim, int] = {}  # Of the dims seen so far.
        self._symbols: dict[Dim, int] = {}  # Those that feeds decide.
        self._partitions: list[tuple[Tensor, Dim]] = []  # Row splits, with the size that they end in.

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, is_wanted: Callable[[Any], bool]) -> Value | None:
        """Most often the newest, so that chains form."""
        found = [value for value in self.pool if is_wanted(value.real)]
        return None if not found else found[-1] if self.chance(0.65) else self.random.choice(found)

    def array(self, shape: tuple[int, ...], dtype: Any) -> Array:
        dtype, numbers = np.dtype(dtype), self.numbers.standard_normal(shape)
        return np.asarray(numbers > 0) if dtype.kind == "b" else cast(np.asarray((2 * numbers).round(3)), dtype)

    # Inputs.

    def _dim(self, size: int) -> DimLike | None:
        known = [dim for dim, value in self._symbols.items() if value == size]
        roll = self.random.random()
        if roll < 0.3:
            return size if roll < 0.22 else None
        return self.random.choice(known) if known and roll < 0.88 else Dim.symbol(f"n{len(self._symbols)}")

    def _feed(self, tensor: Tensor, array: Array) -> None:
        self.feeds[tensor] = self.interpreter.values[tensor] = read_only(array)
        self.interpreter.done.add(tensor.op)

    def fed(self, array: Array) -> Tensor:
        """A new input that holds `array`, with dims that are fixed, named or unknown."""
        dims = []
        for size in array.shape:
            dims.append(dim := self._dim(size))
            if isinstance(dim, Dim):
                self._symbols[dim] = size
        tensor = self.graph.declare_input(Shape(None if self.chance(0.04) else dims), array.dtype, "x")
        self._feed(tensor, array)
        self.offer(tensor)
        return tensor

    def operand(self, array: Array, constant_chance: float = 0.3) -> Tensor:
        return self.graph.add_constant(read_only(array)) if self.chance(constant_chance) else self.fed(array)

    def _splits(self, rows: int) -> Array:
        return np.cumsum([0, *self.random.choices((0, 0, 1, 1, 2, 3, 4), k=rows)])

    def ragged(self, dtype: Any, inner: tuple[int, ...], depth: int) -> Value:
        """A new ragged input. It may share its partitions with an earlier one."""
        stem = self.random.choice("ab")
        levels = [f"({stem}{level})" for level in range(depth)]
        with self.graph:
            tensor = placeholder(dtype, [f"{stem}_rows", *levels, *inner], self.graph.unique_name("r"))
        values, *partitions = leaves_of(tensor)
        rows = self.random.choice(SIZES)
        for splits, below in zip(partitions, [*partitions[1:], values], strict=True):
            if splits not in self.feeds:
                self._feed(splits, self._splits(rows))
                self._symbols[splits.shape[0] - 1] = rows
                self._partitions.append((splits, below.shape[0] - (below is not values)))
            rows = int(self.feeds[splits][-1])
        self._symbols[values.shape[0]] = rows
        self._feed(values, self.array((rows, *inner), dtype))
        self.offer(tensor)
        return Value(tensor, map_leaves(self.feeds.__getitem__, tensor))

    # Results.

    def offer(self, symbolic: Any) -> None:
        """Lets later nodes read a tensor or a ragged tensor, which has been computed."""
        values = self.interpreter.values
        tensors = [leaf for leaf in leaves_of(symbolic) if isinstance(leaf, Tensor)]
        if tensors and all(is_tame(values[tensor]) and not tensor.op.op_def.stateful for tensor in tensors):
            real = map_leaves(lambda x: values[x] if isinstance(x, Tensor) else x, symbolic)
            self.pool.append(Value(symbolic, real))
            for tensor in tensors:
                pairs = zip(tensor.shape.dims or (), values[tensor].shape, strict=False)
                self.sizes.update((dim, size) for dim, size in pairs if isinstance(dim, Dim))

    def add_result(self, result: Any) -> None:
        """Computes the nodes behind a node, a tensor, a ragged tensor or a list of tensors."""
        leaves = [result] if isinstance(result, Node) else leaves_of(result)
        nodes = list(dict.fromkeys(x if isinstance(x, Node) else x.op for x in leaves if isinstance(x, Node | Tensor)))
        self.results += nodes
        self.interpreter.run(ancestors(nodes, self.interpreter.done))
        items = result.flat_outputs if isinstance(result, Node) else result
        for item in items if isinstance(items, list | tuple) else [items]:
            if isinstance(item, Tensor | Composite):
                self.offer(item)

    def other_feeds(self) -> dict[Tensor, Array]:
        """The feeds with other sizes for some symbols, 0 and 1 among them. The graph may well refuse them."""
        sizes, feeds = dict(self._symbols), dict(self.feeds)
        for tensor, array in feeds.items():
            pairs = zip(tensor.shape.dims or (), array.shape, strict=False)
            sizes.update((dim, size) for dim, size in pairs if isinstance(dim, Dim) and dim.as_symbol)
        totals = [total for _, total in self._partitions]
        if not (free := [dim for dim in sizes if dim not in totals]):
            return feeds
        chosen = self.random.choice(free)
        old, new = sizes[chosen], self.random.choice([size for size in (0, *SIZES) if size != sizes[chosen]])
        sizes |= dict.fromkeys([dim for dim in free if sizes[dim] == old] if self.chance(0.6) else [chosen], new)
        for splits, total in self._partitions:
            if len(feeds[splits]) != (rows := sizes[splits.shape[0] - 1]) + 1:  # type: ignore[index]
                feeds[splits] = self._splits(rows)
            sizes[total] = int(feeds[splits][-1])
        by_symbol, limit = {dim.as_symbol: size for dim, size in sizes.items()}, max(new - self.chance(0.7), 0)
        for tensor, array in list(feeds.items()):
            for axis, dim in enumerate(tensor.shape.dims or ()):
                if (size := evaluate(dim, by_symbol)) != array.shape[axis]:
                    array = resize_axis(array, axis, size)
            if array.dtype.kind in "iu" and new < old and all(tensor is not splits for splits, _ in self._partitions):
                array = np.asarray(np.where(array <= old, np.minimum(array, limit), array))
            feeds[tensor] = self.feeds[tensor] if is_identical(array, self.feeds[tensor]) else read_only(array)
        return feeds
