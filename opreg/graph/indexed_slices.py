"""`IndexedSlices`: a gradient that is zero outside a few rows."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from opreg.errors import DTypeError, InvalidArgumentError, OutOfRangeError, ShapeError
from opreg.graph import core_ops
from opreg.graph.composite import Composite
from opreg.graph.conversion import as_dense, convert_to_tensor
from opreg.graph.node import Tensor
from opreg.graph.operators import Operators
from opreg.graph.scopes import eagerly
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType, dtype_name
from opreg.shapes.shape import Shape

if TYPE_CHECKING:
    from opreg.graph.types import Dense, DTypeLike, TensorLike


class IndexedSlices(Operators, Composite):
    """Stands for zeros of `dense_shape` with `values[i]` added to row `indices[i]`. Ops take it as that tensor."""

    __slots__ = ("dense_shape", "indices", "values")

    def __init__(self, values: TensorLike, indices: TensorLike, dense_shape: TensorLike) -> None:
        self.values = convert_to_tensor(values)
        self.indices = convert_to_tensor(indices, dtype_hint=np.int64)
        self.dense_shape = convert_to_tensor(dense_shape, dtype_hint=np.int64)
        if self.dense_shape.dtype == np.int32:
            self.dense_shape = core_ops.call(core_ops.CAST, self.dense_shape, DstT="int64")
        rows = Shape(self.values.shape)[:1]
        if self.indices.ndim not in (1, None) or not rows.is_compatible_with(self.indices.shape):
            shapes = f"{Shape(self.indices.shape)} and {Shape(self.values.shape)}"
            raise ShapeError(f"indices must be a vector with one entry per row of values, got {shapes}")

    @property
    def dtype(self) -> DType:
        """That of the values."""
        return self.values.dtype

    @property
    def shape(self) -> Shape:
        """The dense shape, as far as it is known."""
        sizes = self.dense_shape.spec.value if isinstance(self.dense_shape, Tensor) else self.dense_shape
        return [None] + Shape(self.values.shape)[1:] if sizes is None else Shape(sizes.tolist())

    def add_to(self, array: Array, scale: float = 1) -> Array:
        """`array += scale * self`, in place. It touches only the rows in `indices`, and repeats add up."""
        if isinstance(self.values, Tensor) or not isinstance(array, np.ndarray):
            raise DTypeError("add_to works on arrays; run the graph first")
        if not array.flags.writeable:
            raise InvalidArgumentError("add_to needs a writable array")
        if Shape(array.shape) != self.shape or array.shape[1:] != self.values.shape[1:]:
            raise ShapeError(f"the array has shape {Shape(array.shape)}, but the slices stand for {self.shape}")
        if not np.can_cast(np.result_type(self.values, scale), array.dtype, "same_kind"):
            raise DTypeError(f"cannot add {scale} times {dtype_name(self.dtype)} to {dtype_name(array.dtype)}")
        rows, positions = np.unique(self.indices, return_inverse=True)
        for bad in np.flatnonzero((self.indices < 0) | (self.indices >= len(array)))[:1]:
            raise OutOfRangeError(f"indices[{bad}] = {self.indices[bad]} is not in [0, {len(array)})")
        array[rows] += scale * eagerly(core_ops.call)(core_ops.SEGMENT_SUM, self.values, positions, len(rows))
        return array

    def _flatten(self) -> tuple[Sequence[Dense], Hashable]:
        return (self.values, self.indices, self.dense_shape), None

    @classmethod
    def _rebuild(cls, static: Hashable, components: Sequence[Dense]) -> Self:
        slices = object.__new__(cls)
        slices.values, slices.indices, slices.dense_shape = components
        return slices

    def _to_tensor(self) -> Dense:
        return as_dense(core_ops.call(core_ops.SCATTER_ROWS, self.dense_shape, self.indices, 0, self.values))

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> Array:
        return np.asarray(self._to_tensor(), dtype)

    def __repr__(self) -> str:
        return f"IndexedSlices(values={self.values!r}, indices={self.indices!r}, dense_shape={self.shape})"
