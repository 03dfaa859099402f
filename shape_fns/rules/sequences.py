"""What is known of a sequence of tensors, which is a `variant` scalar."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import attrs

from opreg.schema.dtypes import VARIANT, DType
from opreg.shapes import DimLike, Shape, TensorSpec, is_provably_equal
from opreg.shapes.atoms import Symbol
from opreg.shapes.dim import symbols_of, wildcard
from opreg.shapes.shape import is_wildcard

_MAX_LISTED = 1024


@attrs.frozen(eq=False)
class Items:
    """The tensors in a sequence: what `each` has, None for no tensor at all, and their `shapes` if these are few.

    `cut` is the axis, size and chunk size of the tensor that the sequence was split from.
    """

    dtype: DType | None
    length: DimLike
    each: Shape | None
    shapes: tuple[Shape, ...] | None = None
    cut: tuple[int, DimLike, DimLike] | None = None

    @classmethod
    def of(cls, dtype: DType | None, shapes: Sequence[Shape]) -> Items:
        each = None
        for shape in shapes:
            each = common_shape(each, shape)
        return cls(dtype, len(shapes), each, tuple(shapes) if len(shapes) <= _MAX_LISTED else None)

    @property
    def symbols(self) -> frozenset[Symbol]:
        shapes = [self.each or Shape(None), *(self.shapes or ()), Shape.of(self.cut and self.cut[1:])]
        return symbols_of(self.length).union(*(shape.symbols for shape in shapes))

    def map(self, function: Callable[[DimLike], DimLike]) -> Items:
        cut = self.cut and (self.cut[0], function(self.cut[1]), function(self.cut[2]))
        return Items(
            self.dtype,
            function(self.length),
            None if self.each is None else self.each.map(function),
            self.shapes and tuple(shape.map(function) for shape in self.shapes),
            None if cut is None or any(map(is_wildcard, cut)) else cut,
        )


def common_shape(a: Shape | None, b: Shape | None) -> Shape | None:
    """What tensors of either shape have, with a `?` where they may differ."""
    if a is None or b is None:
        return b if a is None else a
    if a.dims is None or a.rank != b.rank:
        return Shape(None)
    return Shape.of(tuple(x if is_provably_equal(x, y) else wildcard() for x, y in zip(a, b, strict=True)))


def sequence(items: Items | None) -> TensorSpec:
    return TensorSpec.of(Shape.of(()), VARIANT, None, items)
