"""Ragged inputs of graphs, and their specs in signatures."""

from __future__ import annotations

from typing import cast

import numpy as np

from opreg.errors import InvalidArgumentError, ShapeError
from opreg.graph import DTypeLike, Tensor
from opreg.graph import placeholder as dense_placeholder
from opreg.graph.composite import CompositeSpec
from opreg.limits import MAX_RANK
from opreg.ops.ragged.feeding import declare_input, is_ragged_dim
from opreg.ops.ragged.sizes import INT64, index_dtype
from opreg.ops.ragged.tensor import RaggedTensor
from opreg.schema import as_dtype
from opreg.shapes import Dim, Shape, ShapeLike
from opreg.shapes.shape import is_wildcard


def placeholder(
    dtype: DTypeLike,
    ragged_rank: int | ShapeLike = None,
    value_shape: ShapeLike = None,
    name: str | None = None,
    *,
    shape: ShapeLike = None,
    row_splits_dtype: DTypeLike = INT64,
) -> RaggedTensor:
    """A ragged input of the current graph, given a shape such as `"[batch,(words),64]"`.

    As in TensorFlow, it may be given a `ragged_rank` instead, and the shape of one value if that is not a scalar.
    """
    if isinstance(ragged_rank, int | np.integer):
        if ragged_rank < 0 or shape is not None:
            raise InvalidArgumentError("a ragged placeholder takes a shape, or a ragged_rank that is at least 0")
        found = Shape([None, *(Dim.ragged() for _ in range(ragged_rank))]) + (value_shape or [])
    else:
        found = Shape(ragged_rank if shape is None else shape)
    if ragged_rank == 0:
        return cast(RaggedTensor, dense_placeholder(dtype, value_shape, name))
    if not any(map(is_ragged_dim, found.dims or ())):
        raise ShapeError(f"a ragged placeholder needs a ragged dim, as in '[batch,(words)]', got {found}")
    return declare_input(RaggedTensor, as_dtype(dtype), found, name, index_dtype(row_splits_dtype))


class RaggedTensorSpec(CompositeSpec):
    """The `TensorSpec` in which each None among the `ragged_rank` axes after the first, by default all, is ragged.

    Given only a `ragged_rank`, the flat values may have any rank.
    """

    __slots__ = ("ragged_rank", "row_splits_dtype")

    def __init__(
        self,
        shape: ShapeLike = None,
        dtype: DTypeLike = "float32",
        ragged_rank: int | None = None,
        row_splits_dtype: DTypeLike = INT64,
    ) -> None:
        shape = Shape(shape)
        if ragged_rank is None:
            if shape.rank is None:
                raise ShapeError("a RaggedTensorSpec needs a ragged_rank, or a shape of known rank")
            ragged_rank = shape.rank - 1
        limit = MAX_RANK if shape.rank is None else shape.rank
        if not 0 <= ragged_rank < limit:
            raise ShapeError(f"ragged_rank must be in [0, {limit}) for the shape {shape}, got {ragged_rank}")
        super().__init__(None if shape.rank is None else _with_ragged_dims(shape, ragged_rank), dtype)
        self.ragged_rank, self.row_splits_dtype = ragged_rank, index_dtype(row_splits_dtype)

    def _placeholder(self, name: str) -> Tensor | RaggedTensor:
        is_open = self.shape.rank is None
        shape = _with_ragged_dims(Shape.unknown(self.ragged_rank + 1), self.ragged_rank) if is_open else self.shape
        if not any(map(is_ragged_dim, shape)):
            return dense_placeholder(self.dtype, self.shape, name)
        return declare_input(RaggedTensor, as_dtype(self.dtype), shape, name, self.row_splits_dtype, is_open)


def _with_ragged_dims(shape: Shape, ragged_rank: int) -> Shape:
    return Shape(
        [Dim.ragged() if 0 < axis <= ragged_rank and is_wildcard(dim) else dim for axis, dim in enumerate(shape)]
    )
