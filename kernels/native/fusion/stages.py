"""`Stage`: one pass over a grid of rows, and the values that it holds in registers."""

from __future__ import annotations

from typing import TypeAlias

import attrs
import numpy as np

from opreg.graph import Node
from opreg.kernels.native.fusion.views import Access, Axes, Buffer, is_one
from opreg.shapes import DimLike

Operand: TypeAlias = "Value | float"


@attrs.frozen
class Product:
    """A matrix product for each of a batch. See `Product` in csrc/tape/tape.h."""

    left: Access | None  # None: the stage before keeps it.
    rows: DimLike
    left_batch: Axes
    depth: Axes
    right: Access
    right_batch: Axes
    format: str = "strided"
    extra: Buffer | None = None
    block: int = 1

    @property
    def is_batched(self) -> bool:
        return not all(is_one(dim) for dim, _ in self.left_batch)


@attrs.frozen
class Lookup:
    """Whose indices an op reads, for the message if one is bad."""

    node: Node
    name: str
    dims: tuple[DimLike, ...]


@attrs.define(eq=False)
class Value:
    """An op of a stage's program, with the opcodes of csrc/tape/tape.h. Every value is a float32; a bool is 0 or 1."""

    stage: Stage
    code: str
    args: tuple[Value, ...] = ()
    is_per_row: bool = False
    accesses: tuple[Access, ...] = ()
    number: DimLike = 0
    lookup: Lookup | None = None
    stores: list[Access] = attrs.Factory(list)

    def __call__(self, code: str, *others: Operand) -> Value:
        """The op `code` of this value and `others`."""
        args = (self, *[other if isinstance(other, Value) else self.constant(other) for other in others])
        return self.stage.add(code, args, self.is_per_row)

    def constant(self, number: float) -> Value:
        bits = int(np.float32(number).view(np.uint32))
        return self.stage.add("constant", (), self.is_per_row, number=bits)

    def __add__(self, other: Operand) -> Value:
        return self("add", other)

    def __sub__(self, other: Operand) -> Value:
        return self("sub", other)

    def __mul__(self, other: Operand) -> Value:
        return self("mul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self("div", other)

    def __rsub__(self, other: float) -> Value:
        return self.constant(other) - self

    def __rtruediv__(self, other: float) -> Value:
        return self.constant(other) / self

    def __neg__(self) -> Value:
        return self("neg")

    def __lt__(self, other: Operand) -> Value:
        return self("less", other)

    def __gt__(self, other: Operand) -> Value:
        return (other if isinstance(other, Value) else self.constant(other)) < self

    def fold(self, code: str) -> Value:
        """`row_sum` or `row_max`."""
        self.stage.folds_rows = True
        return self.stage.add(code, (self,), is_per_row=True)

    def spread(self) -> Value:
        return self.stage.add("spread", (self,))


@attrs.define(eq=False)
class Stage:
    """It is open, and may still run at any later time, until it is given a `position`."""

    rows: DimLike
    width: DimLike
    product: Product | None = None
    values: list[Value] = attrs.Factory(list)
    nodes: list[Node] = attrs.Factory(list)  # Those whose work it does.
    reads: dict[Buffer, None] = attrs.Factory(dict)
    group: DimLike | None = None  # The rows that each of its column sums adds up.
    has_sums: bool = False
    has_scatter: bool = False
    folds_rows: bool = False
    prelude: Stage | None = None  # A stage that runs just before it, and has the same position.
    follower: Stage | None = None  # The stage whose prelude it is.
    position: int | None = None

    def add(
        self,
        code: str,
        args: tuple[Value, ...] = (),
        is_per_row: bool = False,
        accesses: tuple[Access, ...] = (),
        number: DimLike = 0,
        lookup: Lookup | None = None,
    ) -> Value:
        self.values.append(Value(self, code, args, is_per_row, accesses, number, lookup))
        return self.values[-1]

    @property
    def leader(self) -> Stage:
        """The stage whose position is this one's."""
        return self.follower or self

    @property
    def is_open(self) -> bool:
        return self.leader.position is None

    @property
    def is_chained(self) -> bool:
        """Whether one product feeds the next, tile by tile."""
        last = self.leader.product
        return last is not None and last.left is None

    def absorb(self, other: Stage) -> None:
        for value in other.values:
            value.stage = self
        self.values += other.values
        self.nodes += other.nodes
        self.reads |= other.reads
        self.folds_rows |= other.folds_rows
