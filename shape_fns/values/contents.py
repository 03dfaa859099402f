"""What is followed of tensors too large for values: the span of indices, and which masks are the same."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import attrs

from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType
from opreg.shape_fns.values.tensors import holds_sizes, moved, sizes_of
from opreg.shapes import DimLike, InferenceContext, Shape, TensorSpec
from opreg.shapes.atoms import Symbol
from opreg.shapes.dim import is_same, symbols_of
from opreg.shapes.overflow import SMALL_SIZE, may_overflow
from opreg.shapes.shape import is_wildcard
from opreg.shapes.spec import Content


@attrs.frozen(eq=False)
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


@attrs.frozen(eq=False)
class Mask:
    """A bool tensor with the elements of `origin` in any order, and so with as many that are true."""

    origin: TensorSpec
    symbols: frozenset[Symbol] = frozenset()

    def map(self, function: Callable[[DimLike], DimLike]) -> None:
        return None  # Each run of a body makes another.


def content_of(spec: TensorSpec) -> Content | None:
    """What carries over to a copy."""
    return spec.content or (Mask(spec) if spec.dtype == bool else None)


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


def span_in(c: InferenceContext, span: Span, dtype: DType | None) -> Span | None:
    """The span, if this type holds it."""
    if dtype is None or not holds_sizes(dtype):
        return None
    return None if any(may_overflow(c.symbols, end, dtype, SMALL_SIZE) for end in (span.least, span.most)) else span


def elementwise_span(c: InferenceContext, rule: str, specs: Sequence[TensorSpec]) -> Span | None:
    """The span of a sum, difference or product with a single known number, or of a negation."""
    if rule == "negative":
        return _mapped_span(c, specs[0], -1, 0)
    if rule not in ("add", "subtract", "multiply"):
        return None
    for spanned, other in ((0, 1), (1, 0)):
        if isinstance(specs[spanned].content, Span) and (value := specs[other].value) is not None and value.size == 1:
            number = value.item()
            if rule == "multiply":
                return _mapped_span(c, specs[spanned], number, 0)
            signs = 1, (-1 if rule == "subtract" else 1)
            return _mapped_span(c, specs[spanned], signs[spanned], signs[other] * number)
    return None


def _mapped_span(c: InferenceContext, spec: TensorSpec, scale: DimLike, offset: DimLike) -> Span | None:
    """The span of `scale*x + offset`."""
    if not isinstance(spec.content, Span) or (rises := c.prove(scale >= 0)) is None:
        return None
    least, most = (scale * end + offset for end in (spec.content.least, spec.content.most))
    return span_in(c, Span(least, most) if rises else Span(most, least), spec.dtype)
