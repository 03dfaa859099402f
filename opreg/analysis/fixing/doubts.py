"""What shapes cannot settle: guesses, and numbers that stay although they may have been a length."""

from __future__ import annotations

from collections.abc import Sequence

from opreg.analysis.fixing.holes import Holes
from opreg.graph.node import Node
from opreg.shapes import Dim, TensorSpec

_LEAST_TELLING = 3  # Smaller numbers are in every model.
# Ops whose small operands are numbers in a formula, or counts.
_FORMULAS = "Add Sub Mul Div Mod Pow Sqrt Log Min Max Clip Equal Less LessOrEqual Greater GreaterOrEqual Where"
_READERS = [f"onnx::{op}" for op in (*_FORMULAS.split(), "Range", "TopK", "Trilu", "OneHot", "Pad")]


class Doubts:
    def __init__(self, holes: Holes) -> None:
        self.messages: dict[str, None] = {}
        self._holes = holes
        self._lengths: dict[int, Dim] = {}  # Those seen so far, by their sizes in the original.
        for shape in holes.goal.shapes.values():
            self._note(TensorSpec.of(shape, None))

    def add(self, node: Node, message: str) -> None:
        self.messages[f"{node.type} {node.name!r}: {message}"] = None

    def kept(self, node: Node, number: float) -> None:
        for size, length in self._lengths.items():
            if number == size or abs(number * size - 1) < 1e-6:
                what = length if number == size else f"1/({length})"
                self.add(node, f"the number {number:g} stays, though it equals {what} in the original")

    def look_at(self, node: Node, operands: Sequence[TensorSpec | None]) -> None:
        """`operands` are as they will be written."""
        for spec in filter(None, operands):
            self._note(spec)
            is_number = spec.value is not None and spec.value.size == 1 and spec.value.dtype.kind in "iuf"
            if is_number and spec.value is not None and node.type in _READERS:
                self.kept(node, spec.value.item())

    def _note(self, spec: TensorSpec) -> None:
        lengths = self._holes.goal.baked - {self._holes.goal.batch}
        for dim in spec.shape.dims or ():
            if (
                isinstance(dim, Dim)
                and dim.symbols <= lengths
                and (size := self._holes.size_of(dim) or 0) >= _LEAST_TELLING
            ):
                self._lengths.setdefault(size, dim)
