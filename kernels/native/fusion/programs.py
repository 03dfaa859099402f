"""Writes a stage as the integers that csrc/tape/reading.c reads: only the ops that count, with registers assigned."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterator
from typing import TypeAlias

from opreg.kernels.native import _native
from opreg.kernels.native.fusion.stages import Product, Stage, Value
from opreg.kernels.native.fusion.views import Access, Axes, Buffer
from opreg.schema.dtypes import dtype_name
from opreg.shapes import DimLike

Table: TypeAlias = list[DimLike]
SlotOf: TypeAlias = Callable[[Buffer], int]

OPCODES, TYPES, FORMATS = (
    {name: number for number, name in enumerate(names.split())}
    for names in (_native.OPCODES, _native.TYPES, _native.FORMATS)
)
_NONE = -1
_SWAPPED = {"add": "add", "mul": "mul", "sub": "rsub"}
_SINKS = ("column_sum", "total", "scatter", "keep")


class Program:
    """What is left of a stage once it is known which buffers are `needed`."""

    def __init__(self, stage: Stage, needed: Container[Buffer], is_followed: bool) -> None:
        self.stage = stage
        self.stores: dict[Value, list[Access]] = {}
        self._twins: dict[Value, Value] = {}
        self.ops: dict[Value, tuple[str, tuple[Value, ...]]] = {}  # Each value's opcode and arguments.
        self._by_key: dict[Hashable, Value] = {}
        for value in stage.values:
            stores = [access for access in value.stores if access.buffer in needed]
            if value.code == "keep":
                counts = is_followed
            else:
                counts = value.lookup is not None or (value.code in _SINKS and value.accesses[0].buffer in needed)
            if stores or counts:
                self.stores.setdefault(self._visit(value), []).extend(stores)
        self._join_pairs()

    def _join_pairs(self) -> None:
        """An op that is read once, and not stored, runs as part of its reader where the engine has a loop for both."""
        uses = Counter(arg for _, args in self.ops.values() for arg in args)
        for value, (code, args) in list(self.ops.items()):
            ways = [(code, args[0], args[-1])] if len(args) in (1, 2) else []
            ways += [(_SWAPPED[code], args[1], args[0])] if code in _SWAPPED else []
            for second, inner, other in ways:
                first, operands = self.ops[inner]
                if (pair := f"{first}_then_{second}") in OPCODES and uses[inner] == 1 and inner not in self.stores:
                    self.ops[value] = pair, (operands[0], operands[-1], operands[0] if other is inner else other)
                    del self.ops[inner]
                    break

    def _visit(self, value: Value) -> Value:
        """Adds the value after its arguments, unless an equal one is there."""
        if value not in self._twins:
            args = tuple(map(self._visit, value.args))
            accesses = tuple([(a.buffer, a.offset, a.step, a.rows) for a in value.accesses])
            key = value.code, args, value.is_per_row, value.number, accesses
            self._twins[value] = self._by_key.setdefault(key, value)
            if self._twins[value] is value:
                self.ops[value] = value.code, args
        return self._twins[value]

    def reads(self) -> Iterator[Buffer]:
        if (product := self.stage.product) is not None:
            yield from filter(None, [product.left and product.left.buffer, product.right.buffer, product.extra])
        for value in self.ops:
            yield from (access.buffer for access in value.accesses[value.code in _SINKS :])

    def writes(self) -> Iterator[Buffer]:
        yield from (access.buffer for stores in self.stores.values() for access in stores)
        yield from (value.accesses[0].buffer for value in self.ops if value.code in _SINKS and value.accesses)

    def table(self, slot_of: SlotOf) -> Table:
        stage, operands, ops = self.stage, list[Table](), list[Table]()

        def operand(access: Access) -> int:
            operands.append(_access(access, slot_of))
            return len(operands) - 1

        last_use = {arg: value for value, (_, args) in self.ops.items() for arg in args}
        registers: dict[Value, int] = {}
        free: list[int] = []
        count = 0
        for value, (code, args) in self.ops.items():
            fields = [*map(registers.__getitem__, args), *map(operand, value.accesses), _NONE, _NONE, _NONE][:3]
            stores, out = self.stores.get(value, []), _NONE
            if value.code not in _SINKS:
                while len(free) < max(len(stores[:2]), 1):
                    free.insert(0, count)
                    count += 1
                out = registers[value] = free.pop()
            flags: Table = [int(value.is_per_row), value.number]
            ops.append([OPCODES[code], out, *fields, operand(stores[0]) if stores else _NONE, *flags])
            ops += [[OPCODES["copy"], free[-1], out, _NONE, _NONE, operand(access), *flags] for access in stores[1:]]
            free += [registers[arg] for arg in dict.fromkeys(args) if last_use[arg] is value]
            if out != _NONE and value not in last_use:
                free.append(out)
        has_columns = any(value.code == "column_sum" for value in self.ops)
        group = stage.group if has_columns and stage.group is not None else 0
        head: Table = [stage.rows, stage.width, group]
        head += [0] if stage.product is None else [1, *_product(stage.product, slot_of)]
        return [*head, len(operands), len(ops), count, *(number for row in operands + ops for number in row)]


def _axes(axes: Axes) -> Table:
    return [len(axes), *(number for axis in axes for number in axis)]


def _access(access: Access, slot_of: SlotOf) -> Table:
    buffer = access.buffer
    return [
        slot_of(buffer),
        TYPES[dtype_name(access.dtype or buffer.dtype)],
        access.offset,
        access.step,
        *_axes(access.rows),
    ]


def _product(product: Product, slot_of: SlotOf) -> Table:
    left = [_NONE, 0, 0, 1, *_axes(((product.rows, 0),))] if product.left is None else _access(product.left, slot_of)
    right = [*_access(product.right, slot_of), *_axes(product.right_batch), FORMATS[product.format]]
    extra = _NONE if product.extra is None else slot_of(product.extra)
    return [*left, *_axes(product.left_batch), *_axes(product.depth), *right, extra, product.block]
