"""`Witness`: the values that one real run gives to symbols, against which every inferred fact is held."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from opreg.schema.arrays import Array
from opreg.shapes.algebra import cofactor, evaluate, substitute
from opreg.shapes.atoms import Symbol
from opreg.shapes.conditions import Condition, equal
from opreg.shapes.dim import Dim, DimLike, as_dim, of_atom, symbols_of
from opreg.shapes.requirements import Requirement
from opreg.shapes.spec import TensorSpec
from opreg.testing.comparing import difference, element


class Contradiction(Exception):
    """Inference claimed something that the run shows to be false."""


class Witness:
    """A symbol gets its value where it first stands for a real number, and must keep it everywhere else."""

    def __init__(self) -> None:
        self.sizes: dict[Symbol, int] = {}
        self._pending: list[tuple[str, DimLike, int]] = []

    def see(self, name: str, spec: TensorSpec, array: Array, operands: Sequence[Array] = ()) -> None:
        dims = spec.shape.dims
        if (spec.dtype is not None and spec.dtype != array.dtype) or (dims is not None and len(dims) != array.ndim):
            raise Contradiction(f"{name} is inferred as {spec}, but is {TensorSpec(array.shape, array.dtype)}")
        for axis, dim in enumerate(dims or ()):
            self._see_number(f"{name}.shape[{axis}]", dim, array.shape[axis])
        if spec.value is not None and spec.is_constant:
            if problem := difference(name, array, spec.value, operands):
                raise Contradiction(f"{problem} as inferred")
        elif spec.value is not None:
            self._see_elements(name, spec.value, array)
        if spec.invented is not None:
            self._see_elements(name, spec.invented, array)

    def _see_elements(self, name: str, value: Array, array: Array) -> None:
        if value.shape != array.shape:
            raise Contradiction(f"{name} has the shape {array.shape}, but its inferred value has {value.shape}")
        for position, (item, real) in enumerate(zip(value.flat, array.flat, strict=True)):
            where = element(name, array.shape, position)
            if isinstance(item, Condition) and self.decide(item) not in (None, real):
                raise Contradiction(f"{where} is inferred as {item}, but is {real}{self.given(item.symbols)}")
            if isinstance(item, int | Dim) and array.dtype.kind in "biuf" and np.isfinite(real):
                self._see_number(where, item, int(real))

    def _see_number(self, where: str, dim: DimLike, real: int) -> None:
        missing = [symbol for symbol in symbols_of(dim) if symbol not in self.sizes]
        if len(missing) == 1 and isinstance(dim, Dim):
            factor, rest = cofactor(dim, missing[0]) or (0, 0)
            if missing[0] not in symbols_of(factor) | symbols_of(rest) and (step := self._value(factor)):
                self.sizes[missing.pop()] = (real - (self._value(rest) or 0)) // step
        if missing:
            self._pending.append((where, dim, real))
        elif (value := self._value(dim)) != real:
            inferred = f"{dim} = {value}" if isinstance(dim, Dim) else dim
            raise Contradiction(f"{where} is inferred as {inferred}, but is {real}{self.given(symbols_of(dim))}")

    def _value(self, dim: DimLike) -> int | None:
        try:
            return evaluate(dim, self.sizes)
        except ZeroDivisionError:
            return None

    def given(self, symbols: Iterable[Symbol]) -> str:
        facts = sorted(f"{s.name or s.label} = {self.sizes[s]}" for s in symbols if s in self.sizes and s.name)
        return f" (with {', '.join(facts)})" if facts else ""

    def decide(self, condition: Condition) -> bool | None:
        """None if the condition hangs on symbols that the run never showed."""
        try:
            if all(symbol in self.sizes for symbol in condition.symbols):
                return condition.holds(self.sizes)
            truth: Any = condition.substitute(self.sizes)
        except ZeroDivisionError:
            return False
        return truth if isinstance(truth, bool) else None

    def finish(self, requirements: Iterable[Requirement]) -> None:
        """Checks what had to wait for later symbols, the symbols' bounds, and the requirements."""
        pending, self._pending = self._pending, []
        for claim in pending:
            self._see_number(*claim)
        for where, dim, real in self._pending:
            try:
                is_possible = equal(substitute(dim, self.sizes), real) is not False
            except ZeroDivisionError:
                is_possible = False
            if not is_possible:
                raise Contradiction(f"{where} is inferred as {dim}, but is {real}{self.given(symbols_of(dim))}")
        for symbol, size in self.sizes.items():
            limit = None if symbol.limit is None else as_dim(symbol.limit)
            known = self._value(limit) if limit is not None and symbols_of(limit) <= self.sizes.keys() else None
            if not symbol.low <= size <= (symbol.high if known is None else min(known, symbol.high)):
                most = symbol.high if known is None else f"{limit} = {known}"
                raise Contradiction(f"{of_atom(symbol)} is inferred to lie in [{symbol.low}, {most}], but is {size}")
        for requirement in requirements:
            if not requirement.is_assumption and self.decide(requirement.condition) is False:
                facts = self.given(requirement.condition.symbols)
                raise Contradiction(f"{requirement} is required, but the run succeeds without it{facts}")
