"""What `opreg.shape` gives for a ragged tensor, and the functions that take it."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Sequence
from typing import NoReturn, Self

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, ShapeError
from opreg.graph import Dense, DTypeLike, TensorLike
from opreg.ops.array import shaping
from opreg.ops.array_tools import as_dtype_of, sizes_of
from opreg.ops.dispatch import Ragged
from opreg.ops.ragged.assembly import align, nest
from opreg.ops.ragged.broadcasting import broadcast
from opreg.ops.ragged.levels import AnyTensor, Levels, as_tensor, count, flat_of, partitions_of, rank
from opreg.ops.ragged.naming import ragged_form
from opreg.ops.ragged.partitions import Uniform
from opreg.ops.ragged.sizes import SizeLike, index_dtype, scalar, size_of, static_axis, vector
from opreg.ops.ragged.tensor import RaggedTensor
from opreg.ops.types import Operand
from opreg.schema import DType


class RaggedShape(Ragged):
    """Indexing gives the sizes of axes that are not ragged. `reshape` and `broadcast_to` take it whole."""

    def __init__(self, like: Levels, dtype: DType) -> None:
        self.like, self.dtype = like, dtype

    def __len__(self) -> int:
        return rank(self.like)

    def _size(self, axis: int) -> SizeLike:
        nested = partitions_of(self.like)
        if not 0 < axis <= len(nested):
            return size_of(flat_of(self.like), axis - len(nested)) if axis else count(self.like)
        partition = nested[axis - 1]
        if not isinstance(partition, Uniform):
            raise ShapeError(f"axis {axis} of {self.like.shape} has no one size; use row_lengths or bounding_shape")
        return partition.width

    def __getitem__(self, key: int | slice) -> Dense:
        if isinstance(key, slice):
            return as_dtype_of(vector([self._size(axis) for axis in range(len(self))[key]]), self.dtype)
        return as_dtype_of(scalar(self._size(static_axis(key, len(self)))), self.dtype)

    def __iter__(self) -> Iterator[Dense]:
        return (self[axis] for axis in range(len(self)))

    def __repr__(self) -> str:
        return f"<RaggedShape {self.like.shape}>"

    def _flatten(self) -> tuple[Sequence[Dense], DType]:
        return self.like._flatten()[0], self.dtype

    @classmethod
    def _rebuild(cls, static: DType, components: Sequence[Dense]) -> Self:
        return cls(RaggedTensor._rebuild(None, components), static)

    def _to_tensor(self) -> NoReturn:
        raise DTypeError(f"no vector holds the shape {self.like.shape}; index it, or use bounding_shape or zeros_like")


@ragged_form(shaping.shape)
def shape(input: Levels, out_type: DTypeLike = None, name: str | None = None) -> RaggedShape:
    return RaggedShape(input, index_dtype("int32" if out_type is None else out_type, "out_type"))


@ragged_form(shaping.reshape)
def reshape(tensor: AnyTensor, shape: TensorLike | RaggedShape, name: str | None = None) -> AnyTensor:
    if not isinstance(shape, RaggedShape):
        return as_tensor(inspect.unwrap(shaping.reshape)(flat_of(tensor), shape))
    return nest(partitions_of(shape.like), raw.Reshape(flat_of(tensor), sizes_of(flat_of(shape.like))))


@ragged_form(shaping.broadcast_to)
def broadcast_to(input: Operand, shape: TensorLike | RaggedShape, name: str | None = None) -> AnyTensor:
    is_dense = not isinstance(shape, RaggedShape)
    like = shape.like if isinstance(shape, RaggedShape) else inspect.unwrap(shaping.broadcast_to)(False, shape)
    if rank(input := as_tensor(input)) > rank(like):
        raise ShapeError(f"a tensor of rank {rank(input)} does not broadcast to a shape of rank {rank(like)}")
    nested, (flat, target) = broadcast([input, like])
    result = nest(nested, raw.BroadcastTo(flat, raw.BroadcastArgs(sizes_of(flat), sizes_of(target))))
    # Broadcasting goes both ways, but only the input may stretch.
    nested, (flat, target) = align([result, like], len(nested))
    flat = raw.CheckShape(flat, sizes_of(target))
    return raw.Reshape(flat, sizes_of(flat_of(like))) if is_dense else nest(nested, flat)
