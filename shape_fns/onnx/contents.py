"""What is followed of tensors too large for values: the span of indices, and which masks are the same."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from opreg.schema.arrays import Array
from opreg.shape_fns.onnx.common import BOOL
from opreg.shape_fns.values.tensors import moved, sizes_of
from opreg.shapes import DimLike, InferenceContext, Shape, TensorSpec
from opreg.shapes.atoms import Symbol
from opreg.shapes.dim import is_same, symbols_of
from opreg.shapes.shape import is_wildcard
from opreg.shapes.spec import Content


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


@dataclass(frozen=True, eq=False)
class Mask:
    """A bool tensor with the elements of `origin` in any order, and so with as many that are true."""

    origin: TensorSpec
    symbols: frozenset[Symbol] = frozenset()

    def map(self, function: Callable[[DimLike], DimLike]) -> None:
        return None  # Each run of a body makes another.


def content_of(spec: TensorSpec) -> Content | None:
    """What carries over to a copy."""
    return spec.content or (Mask(spec) if spec.dtype == BOOL else None)


def rearranged(c: InferenceContext, shape: Shape, move: Callable[[Array], Array] | None = None) -> TensorSpec:
    """An output that holds each element of the first input once: in the same order, unless `move` gives another."""
    value = moved(c, shape, move or (lambda x: x.reshape(sizes_of(shape))), c.specs[0])
    return TensorSpec.of(shape, None, value, content_of(c.specs[0]))


def repeated(c: InferenceContext, shape: Shape, move: Callable[[Array], Array]) -> TensorSpec:
    """An output that holds each element of the first input equally often."""
    content = content_of(c.specs[0])
    if isinstance(content, Mask) and not is_same(shape.num_elements(), c.input(0).num_elements()):
        content = None
    return TensorSpec.of(shape, None, moved(c, shape, move, c.specs[0]), content)


def shifted(a: TensorSpec, b: TensorSpec, sign: int) -> Span | None:
    """The span of `a + sign*b`, where one of them is a single known number."""
    if sign > 0 and isinstance(b.content, Span) and a.value is not None and a.value.size == 1:
        a, b = b, a
    if not isinstance(a.content, Span) or b.value is None or b.value.size != 1:
        return None
    offset = sign * b.value.item()
    return Span(a.content.least + offset, a.content.most + offset)
