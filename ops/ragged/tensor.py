"""`RaggedTensor`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NoReturn, Self

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError
from opreg.graph import Tensor, convert_to_tensor
from opreg.graph.node import TensorComparison
from opreg.graph.scopes import eagerly
from opreg.ops.array_tools import as_dtype_of, sizes_of
from opreg.ops.math import elementwise, linalg
from opreg.ops.ragged import indexing, inputs, partitions
from opreg.ops.ragged.factories import as_values
from opreg.ops.ragged.interop import Interop
from opreg.ops.ragged.levels import Levels, assemble, count, counts, nest, peel, rank, with_count
from opreg.ops.ragged.shaping import merge_dims
from opreg.ops.ragged.sizes import all_sizes, as_size, index_dtype, scalar, size_of, static_axis, vector
from opreg.schema import DType
from opreg.schema.dtypes import dtype_name
from opreg.shapes import Dim, Shape
from opreg.shapes.shape import is_wildcard

_COMPARABLE = (Levels, Tensor, TensorComparison, Dim, np.ndarray, np.generic, int, float, complex, str, bytes, list)
_SHOWN = 200  # The most rows and values that `repr` lists.


def _operators(function: Callable[..., Any]) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    return lambda self, other: function(self, other), lambda self, other: function(other, self)


class RaggedTensor(Interop):
    """A tensor whose rows may differ in length: flat values, and a row partition for each ragged dim.

    Its parts are NumPy arrays, or tensors of a graph. Make one with `opreg.ragged.constant` or a `from_*` method.
    """

    __slots__ = ()

    def __init__(self, *_: Any, **__: Any) -> None:
        raise DTypeError("make a RaggedTensor with opreg.ragged.constant, or a method such as from_row_splits")

    # What it is.

    @property
    def dtype(self) -> DType | None:
        return self._flat.dtype  # type: ignore[no-any-return]

    @property
    def shape(self) -> Shape:
        """The static shape, such as `[batch,(words),64]`. `as_list()` has None for a ragged dim."""
        first = self._partitions[0]
        nrows = first.shape[0] if partitions.is_uniform(first) else first.shape[0] - 1
        return Shape.of((nrows, *map(partitions.static_dim, self._partitions))) + Shape(self._flat.shape)[1:]

    def get_shape(self) -> Shape:
        return self.shape

    @property
    def ndim(self) -> int | None:
        return None if self._flat.ndim is None else len(self._partitions) + self._flat.ndim

    @property
    def ragged_rank(self) -> int:
        """The number of partitions, uniform ones included."""
        return len(self._partitions)

    # Its parts.

    @property
    def flat_values(self) -> Any:
        """The values under all the partitions."""
        return self._flat

    @property
    def values(self) -> Any:
        """The rows, concatenated: a ragged tensor with one partition fewer, or a dense one."""
        return peel(self, 1, self._partitions[0].dtype)[1]

    @property
    def row_splits(self) -> Any:
        """Row `i` is `values[row_splits[i]:row_splits[i + 1]]`."""
        return partitions.splits(self._partitions[0])

    @property
    def nested_row_splits(self) -> tuple[Any, ...]:
        return tuple(map(partitions.splits, self._partitions))

    @property
    def uniform_row_length(self) -> Any:
        """The length of every row if the outer partition is uniform, and otherwise None."""
        first = self._partitions[0]
        return self._index(scalar(partitions.width(first))) if partitions.is_uniform(first) else None

    def _index(self, x: Any, dtype: Any = None) -> Any:
        return as_dtype_of(x, self._partitions[0].dtype if dtype is None else index_dtype(dtype, "out_type"))

    def nrows(self, out_type: Any = None, name: str | None = None) -> Any:
        return self._index(scalar(count(self)), out_type)

    def row_starts(self, name: str | None = None) -> Any:
        return self.row_splits[:-1]

    def row_limits(self, name: str | None = None) -> Any:
        return self.row_splits[1:]

    def row_lengths(self, axis: int = 1, name: str | None = None) -> Any:
        """The length of each row along `axis`, in a tensor of rank `axis`."""
        axis = 1 if axis == 1 else static_axis(axis, rank(self))
        if axis == 0:
            return self.nrows()
        if axis <= self.ragged_rank:
            return nest(self._partitions[: axis - 1], self._index(partitions.lengths(self._partitions[axis - 1])))
        *outer, length = all_sizes(self._flat)[: axis - self.ragged_rank + 1]
        return nest(self._partitions, raw.Fill(vector(outer), self._index(scalar(length))))

    def nested_row_lengths(self, name: str | None = None) -> tuple[Any, ...]:
        return tuple(self._index(partitions.lengths(partition)) for partition in self._partitions)

    def value_rowids(self, name: str | None = None) -> Any:
        """For each of `values`, its row."""
        return self._index(partitions.row_ids(self._partitions[0], count(self.values)))

    def nested_value_rowids(self, name: str | None = None) -> tuple[Any, ...]:
        return tuple(map(self._index, map(partitions.row_ids, self._partitions, counts(self)[1:])))

    def bounding_shape(self, axis: Any = None, name: str | None = None, out_type: Any = None) -> Any:
        """The smallest dense shape that holds every row, or its entries at `axis`."""
        outer = vector([count(self), *map(partitions.longest, self._partitions)])
        sizes = self._index(raw.ConcatV2([outer, sizes_of(self._flat)[1:]], 0), out_type)
        if axis is None:
            return sizes
        return raw.GatherV2(sizes, static_axis(axis, rank(self)) if isinstance(axis, int) else axis, 0)

    # The same rows, with something changed.

    def with_values(self, new_values: Any) -> Any:
        """This tensor's outer partition over other values."""
        return nest(self._partitions[:1], with_count(as_values(new_values), count(self.values), "values"))

    def with_flat_values(self, new_values: Any) -> Any:
        """All this tensor's partitions over other values."""
        return nest(self._partitions, with_count(as_values(new_values), size_of(self._flat), "flat values"))

    def with_row_splits_dtype(self, dtype: Any) -> Any:
        dtype = index_dtype(dtype)
        return nest([partitions.cast(partition, dtype) for partition in self._partitions], self._flat)

    def merge_dims(self, outer_axis: int, inner_axis: int) -> Any:
        """The axes from `outer_axis` to `inner_axis`, both included, flattened into one."""
        first, last = (static_axis(axis, rank(self)) for axis in (outer_axis, inner_axis))
        if first > last:
            raise InvalidArgumentError(f"outer_axis {outer_axis} comes after inner_axis {inner_axis}")
        return merge_dims(self, first, last)

    # Conversions.

    def to_tensor(self, default_value: Any = None, name: str | None = None, shape: Any = None) -> Any:
        """A dense tensor, padded with `default_value` (zero by default) or cut to `shape`, where None fits the data."""
        if default_value is None:
            default_value = np.array(b"", object) if self.dtype == object else np.zeros((), self.dtype)
        nested = list(self.nested_row_splits)
        kinds = ["ROW_SPLITS"] * len(nested)
        return raw.RaggedTensorToTensor(
            self._padded_sizes(shape), self._flat, default_value, nested, row_partition_types=kinds, name=name
        )

    def _padded_sizes(self, shape: Any) -> Any:
        shape = Shape(shape).dims if isinstance(shape, str | Shape) else shape
        if shape is None and self.ndim is None:
            return scalar(-1)
        if shape is not None and not isinstance(shape, list | tuple):
            shape = convert_to_tensor(shape)
            if shape.ndim != 1 or not any(map(partitions.is_uniform, self._partitions)):
                return shape
            shape = [shape[axis] for axis in range(len(shape))]
        sizes = [
            -1
            if size is None or (isinstance(size, Dim) and (size.is_ragged or is_wildcard(size)))
            else as_size(size, "a size")
            for size in ([None] * rank(self) if shape is None else shape)
        ]
        # With no rows, splits would not tell the width.
        for axis, partition in enumerate(self._partitions[: max(len(sizes) - 1, 0)], 1):
            if partitions.is_uniform(partition):
                size, width = sizes[axis], partitions.width(partition)
                if type(size) is not int:
                    sizes[axis] = raw.SelectV2(raw.Equal(scalar(size), -1), scalar(width), scalar(size))
                elif size == -1:
                    sizes[axis] = width
        return vector(sizes)

    def _rows(self, rows: Any) -> Any:
        if isinstance(self._flat, Tensor):
            raise DTypeError(f"{self!r} has no value until its graph runs")
        for row_splits in reversed(eagerly(lambda: self.nested_row_splits)()):
            eagerly(raw.CheckRowSplits)(row_splits, scalar(len(rows)))
            rows = [rows[start:limit] for start, limit in pairwise(row_splits.tolist())]
        return rows

    def to_list(self) -> list[Any]:
        """Nested Python lists."""
        return self._rows(self._flat if isinstance(self._flat, Tensor) else self._flat.tolist())  # type: ignore[no-any-return]

    def numpy(self) -> Any:
        """An array of rows: dense if they have one shape, and otherwise an object array."""
        values = self.values.numpy() if self.ragged_rank > 1 else self._flat
        rows = assemble(values, self._partitions[:1])._rows(values)
        if not rows or len(set(map(len, rows))) == 1:
            width = len(rows[0]) if rows else self.shape.as_list()[1] or 0
            return values.reshape(len(rows), width, *values.shape[1:])
        return np.fromiter(rows, object, len(rows))

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        self._to_tensor()

    def __repr__(self) -> str:
        described = f"{dtype_name(self.dtype)}{self.shape}"
        if isinstance(self._flat, Tensor):
            return f"<RaggedTensor {described}>"
        if max(self._flat.size, *counts(self)) > _SHOWN:
            return f"<RaggedTensor {described} of {len(self._flat)} values>"
        try:
            return f"<RaggedTensor {self.to_list()}>"
        except InvalidArgumentError as error:
            return f"<RaggedTensor {described}, malformed: {error.message}>"

    # Python's protocols.

    def __len__(self) -> int:
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return indexing.index(self, key)

    def __bool__(self) -> NoReturn:
        raise DTypeError("a RaggedTensor is neither true nor false; use opreg.reduce_all or opreg.reduce_any")

    __add__, __radd__ = _operators(elementwise.add)
    __sub__, __rsub__ = _operators(elementwise.subtract)
    __mul__, __rmul__ = _operators(elementwise.multiply)
    __truediv__, __rtruediv__ = _operators(elementwise.divide)
    __floordiv__, __rfloordiv__ = _operators(elementwise.floordiv)
    __mod__, __rmod__ = _operators(elementwise.floormod)
    __pow__, __rpow__ = _operators(elementwise.pow)
    __and__, __rand__ = _operators(elementwise.logical_and)
    __or__, __ror__ = _operators(elementwise.logical_or)
    __xor__, __rxor__ = _operators(elementwise.logical_xor)
    __matmul__, __rmatmul__ = _operators(linalg.matmul)
    __lt__, __gt__ = _operators(elementwise.less)
    __le__, __ge__ = _operators(elementwise.less_equal)

    def __eq__(self, other: object) -> Any:
        return elementwise.equal(self, other) if isinstance(other, _COMPARABLE) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return elementwise.not_equal(self, other) if isinstance(other, _COMPARABLE) else NotImplemented

    __hash__ = object.__hash__

    def __neg__(self) -> Any:
        return elementwise.negative(self)

    def __abs__(self) -> Any:
        return elementwise.abs(self)

    def __invert__(self) -> Any:
        return elementwise.logical_not(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return RaggedTensor._rebuild, (None, self._flatten()[0])

    # As a composite.

    def _flatten(self) -> tuple[Sequence[Any], None]:
        return (self._flat, *self._partitions), None

    @classmethod
    def _rebuild(cls, static: None, components: Sequence[Any]) -> Self:
        return assemble(components[0], tuple(components[1:]))  # type: ignore[no-any-return]

    def _trace_shapes(self, name: str) -> Sequence[Shape]:
        return inputs.trace_shapes(self, name)

    def _feed(self, value: Any) -> Sequence[Any]:
        return inputs.feed(self, value)

    def _to_tensor(self) -> NoReturn:
        raise DTypeError(
            f"expected a dense tensor, got a RaggedTensor of shape {self.shape}; pad it with .to_tensor(), "
            "or work on its values with opreg.ragged.map_flat_values"
        )


Levels._public = RaggedTensor
RaggedTensor.__module__ = "opreg"
