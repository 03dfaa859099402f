"""The least and greatest element of an index tensor that came from Range, which is how position limits are found."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from opreg.shapes import DimLike, InferenceContext, Shape, TensorSpec
from opreg.shapes.atoms import Symbol
from opreg.shapes.dim import symbols_of
from opreg.shapes.shape import is_wildcard


@dataclass(frozen=True, eq=False)
class Span:
    """Unless the tensor is empty, it holds both `least` and `most`, and nothing outside them."""

    least: DimLike
    most: DimLike

    @property
    def symbols(self) -> frozenset[Symbol]:
        return symbols_of(self.least) | symbols_of(self.most)

    def map(self, function: Callable[[DimLike], DimLike]) -> Span | None:
        ends = function(self.least), function(self.most)
        return None if any(map(is_wildcard, ends)) else Span(*ends)


def rearranged(c: InferenceContext, shape: Shape) -> TensorSpec:
    """An output that holds every element of the first input, and no others."""
    return TensorSpec.of(shape, None, None, c.specs[0].content)


def shifted(a: TensorSpec, b: TensorSpec, sign: int) -> Span | None:
    """The span of `a + sign*b`, where one of them is a single known number."""
    if sign > 0 and isinstance(b.content, Span) and a.value is not None and a.value.size == 1:
        a, b = b, a
    if not isinstance(a.content, Span) or b.value is None or b.value.size != 1:
        return None
    offset = sign * b.value.item()
    return Span(a.content.least + offset, a.content.most + offset)
