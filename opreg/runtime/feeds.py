"""Matches the shapes that are fed to the declared ones, which gives each symbol its value."""

from __future__ import annotations

from collections.abc import Sequence

from opreg.errors import ShapeError
from opreg.shapes.algebra import cofactor, evaluate
from opreg.shapes.atoms import Symbol, key_of
from opreg.shapes.dim import Dim, DimLike, symbols_of
from opreg.shapes.shape import Shape

Shapes = tuple[tuple[int, ...], ...]


class ShapeMatcher:
    """`solved` holds the symbols whose values the shapes give: all but those that appear only as in `a*b`."""

    def __init__(self, names: Sequence[str], shapes: Sequence[Shape]) -> None:
        self._names, self._shapes = names, shapes
        self.solved: dict[Symbol, int] = {}  # With the input that gives each.
        # (input, axis, dim, and the symbol that it gives with its coefficient and the rest)
        self._steps: list[tuple[int, int, DimLike, tuple[Symbol, int, DimLike] | None]] = []
        pending = [(i, axis, dim) for i, shape in enumerate(shapes) for axis, dim in enumerate(shape.dims or ())]
        pending.sort(key=lambda item: item[2].size if isinstance(item[2], Dim) else 0)
        while len(left := [item for item in pending if not self._schedule(*item)]) < len(pending):
            pending = left
        self._unsolved = pending

    def _schedule(self, position: int, axis: int, dim: DimLike) -> bool:
        missing = [symbol for symbol in symbols_of(dim) if symbol not in self.solved]
        solution = None
        if missing:
            assert isinstance(dim, Dim)
            factor, rest = cofactor(dim, missing[0]) or (0, 0)
            if len(missing) > 1 or not isinstance(factor, int) or not factor or missing[0] in symbols_of(rest):
                return False
            solution = missing[0], factor, rest
            self.solved[missing[0]] = position
        self._steps.append((position, axis, dim, solution))
        return True

    def match(self, shapes: Sequence[tuple[int, ...]]) -> dict[Symbol, int]:
        for position, (declared, shape) in enumerate(zip(self._shapes, shapes, strict=True)):
            if declared.dims is not None and len(declared.dims) != len(shape):
                raise self._mismatch(position, shapes)
        sizes: dict[Symbol, int] = {}
        for position, axis, dim, solution in self._steps:
            size = shapes[position][axis]
            if solution is not None:
                symbol, factor, rest = solution
                sizes[symbol], remainder = divmod(size - evaluate(rest, sizes), factor)
                if remainder or not symbol.low <= sizes[symbol] <= symbol.high:
                    raise self._mismatch(position, shapes, f": {dim} cannot be {size}")
            elif _value(dim, sizes) != size:
                facts = (
                    f"{s.name or s.label} = {sizes[s]} from {self._names[self.solved[s]]}" for s in symbols_of(dim)
                )
                raise self._mismatch(position, shapes, "".join(f", with {fact}" for fact in sorted(facts)))
        seen: dict[str, int] = {}
        for position, axis, dim in self._unsolved:
            if seen.setdefault(key_of(dim), shapes[position][axis]) != shapes[position][axis]:
                raise self._mismatch(position, shapes, f", with {dim} = {seen[key_of(dim)]} elsewhere")
        return sizes

    def _mismatch(self, position: int, shapes: Sequence[tuple[int, ...]], detail: str = "") -> ShapeError:
        name, declared = self._names[position], self._shapes[position]
        return ShapeError(f"{name!r} was fed the shape {Shape(shapes[position])}, but is declared {declared}{detail}")


def _value(dim: DimLike, sizes: dict[Symbol, int]) -> int | None:
    try:
        return evaluate(dim, sizes)
    except ZeroDivisionError:
        return None
