"""What `opreg.shape` gives for a ragged tensor, and the functions that take it."""

from __future__ import annotations

import inspect
from typing import Any, NoReturn

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, ShapeError
from opreg.ops.array import shaping
from opreg.ops.array_tools import as_dtype_of, sizes_of
from opreg.ops.dispatch import Ragged
from opreg.ops.ragged import partitions
from opreg.ops.ragged.broadcasting import broadcast
from opreg.ops.ragged.levels import align, as_tensor, assemble, count, flat_of, nest, partitions_of, rank
from opreg.ops.ragged.naming import ragged_form
from opreg.ops.ragged.sizes import index_dtype, scalar, size_of, static_axis, vector


class RaggedShape(Ragged):
    """Indexing gives the sizes of axes that are not ragged. `reshape` and `broadcast_to` take it whole."""

    def __init__(self, like: Any, dtype: Any) -> None:
        self.like, self.dtype = like, dtype

    def __len__(self) -> int:
        return rank(self.like)

    def _size(self, axis: int) -> Any:
        nested = partitions_of(self.like)
        if not 0 < axis <= len(nested):
            return size_of(flat_of(self.like), axis - len(nested)) if axis else count(self.like)
        if not partitions.is_uniform(nested[axis - 1]):
            raise ShapeError(f"axis {axis} of {self.like.shape} has no one size; use row_lengths or bounding_shape")
        return partitions.width(nested[axis - 1])

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return as_dtype_of(vector([self._size(axis) for axis in range(len(self))[key]]), self.dtype)
        return as_dtype_of(scalar(self._size(static_axis(key, len(self)))), self.dtype)

    def __iter__(self) -> Any:
        return (self[axis] for axis in range(len(self)))

    def __repr__(self) -> str:
        return f"<RaggedShape {self.like.shape}>"

    def _flatten(self) -> tuple[Any, Any]:
        return self.like._flatten()[0], self.dtype

    @classmethod
    def _rebuild(cls, static: Any, components: Any) -> Any:
        return cls(assemble(components[0], tuple(components[1:])), static)

    def _to_tensor(self) -> NoReturn:
        raise DTypeError(f"no vector holds the shape {self.like.shape}; index it, or use bounding_shape or zeros_like")


@ragged_form(shaping.shape)
def shape(input: Any, out_type: Any = None, name: str | None = None) -> Any:
    return RaggedShape(input, index_dtype("int32" if out_type is None else out_type, "out_type"))


@ragged_form(shaping.reshape)
def reshape(tensor: Any, shape: Any, name: str | None = None) -> Any:
    if not isinstance(shape, RaggedShape):
        return inspect.unwrap(shaping.reshape)(flat_of(tensor), shape)
    return nest(partitions_of(shape.like), raw.Reshape(flat_of(tensor), sizes_of(flat_of(shape.like))))


@ragged_form(shaping.broadcast_to)
def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Any:
    is_dense = not isinstance(shape, RaggedShape)
    like = inspect.unwrap(shaping.broadcast_to)(False, shape) if is_dense else shape.like
    if rank(input := as_tensor(input)) > rank(like):
        raise ShapeError(f"a tensor of rank {rank(input)} does not broadcast to a shape of rank {rank(like)}")
    nested, (flat, target) = broadcast([input, like])
    result = nest(nested, raw.BroadcastTo(flat, raw.BroadcastArgs(sizes_of(flat), sizes_of(target))))
    # Broadcasting goes both ways, but only the input may stretch.
    nested, (flat, target) = align([result, like], len(nested))
    flat = raw.CheckShape(flat, sizes_of(target))
    return raw.Reshape(flat, sizes_of(like)) if is_dense else nest(nested, flat)
