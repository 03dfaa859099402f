"""`RaggedTensor`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Protocol, Self, cast, overload

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError
from opreg.graph import Dense, DTypeLike, Tensor, TensorLike, TensorOrArray, convert_to_tensor
from opreg.graph.array_methods import REFLECTED
from opreg.graph.node import TensorComparison
from opreg.graph.operators import Key, operands
from opreg.graph.scopes import eagerly
from opreg.ops import dispatch
from opreg.ops.array import shaping
from opreg.ops.array.slicing import subscript
from opreg.ops.array_tools import as_dtype_of, sizes_of
from opreg.ops.dispatch import Ragged
from opreg.ops.math import elementwise, linalg
from opreg.ops.ragged.factories import as_values
from opreg.ops.ragged.feeding import declare_input, feed, trace_shapes
from opreg.ops.ragged.interop import Interop
from opreg.ops.ragged.levels import (
    AnyTensor,
    Levels,
    as_tensor,
    axis_of,
    count,
    counts,
    partitions_of,
    peel,
    splits_dtype,
    with_count,
)
from opreg.ops.ragged.partitions import Partition, Uniform, compose
from opreg.ops.ragged.sizes import (
    SizeLike,
    all_sizes,
    as_size,
    dim_of,
    index_dtype,
    product,
    regroup,
    scalar,
    size_of,
    vector,
)
from opreg.ops.types import Operand, R, RaggedOrDense
from opreg.schema import DType
from opreg.schema.arrays import Array
from opreg.schema.dtypes import dtype_name
from opreg.shapes import Dim, Shape
from opreg.shapes.shape import is_wildcard

_COMPARABLE = (Levels, Tensor, TensorComparison, Dim, np.ndarray, np.generic, int, float, complex, str, bytes, list)
_PaddedShape = TensorLike | Sequence[TensorLike | None] | None
_SHOWN = 200  # The most rows and values that `repr` lists.


class _Operator(Protocol):
    """To a type checker, the method of a binary operator."""

    def __get__(self, left: R, owner: type | None = None, /) -> Callable[[Operand], R]: ...


def _operators(function: Callable[[Any, Any], object]) -> tuple[_Operator, _Operator]:
    def apply(x: object, y: object) -> object:
        # As with dense tensors, a NumPy scalar counts as a Python number, and a mask beside numbers as 0 and 1.
        x, y = (value.item() if isinstance(value, np.number) else value for value in (x, y))
        return function(*operands(x, y, shaping.cast))

    methods = (lambda self, other: apply(self, other)), (lambda self, other: apply(other, self))
    return cast("tuple[_Operator, _Operator]", methods)


def _matrix_product(x: Any, y: Any) -> object:
    if getattr(y, "ndim", None) == 1:
        return shaping.squeeze(linalg.matmul(x, shaping.expand_dims(y, 1)), [-1])
    return linalg.matmul(x, y)


@dispatch.elementwise(1)
def _unary(x: TensorOrArray, ufunc: np.ufunc) -> object:
    return ufunc(x)


@dispatch.elementwise(2)
def _binary(x: TensorOrArray, y: TensorOrArray, ufunc: np.ufunc) -> object:
    return ufunc(x, y)


@eagerly
def _row_slices(partition: Partition, total: int) -> list[slice]:
    row_splits = raw.CheckRowSplits(partition.splits(), scalar(total))
    return [slice(start, limit) for start, limit in pairwise(row_splits.tolist())]


class RaggedTensor(Interop):
    """A tensor whose rows may differ in length: flat values, and a row partition for each ragged dim.

    Its parts are NumPy arrays, or tensors of a graph. Make one with `opreg.ragged.constant` or a `from_*` method.
    """

    __slots__ = ()

    def __init__(self, *_: object, **__: object) -> None:
        raise DTypeError("make a RaggedTensor with opreg.ragged.constant, or a method such as from_row_splits")

    def get_shape(self) -> Shape:
        return self.shape

    # Its parts.

    @property
    def _outer(self) -> Partition:
        return Partition.read(self._partition_tensors[0])

    @property
    def flat_values(self) -> Dense:
        """The values under all the partitions."""
        return self._flat

    @property
    def values(self) -> RaggedOrDense:
        """The rows, concatenated: a ragged tensor with one partition fewer, or a dense one."""
        inner = self._partition_tensors[1:]
        return cast("RaggedOrDense", self._of(self._flat, inner) if inner else self._flat)

    @property
    def row_splits(self) -> Dense:
        """Row `i` is `values[row_splits[i]:row_splits[i + 1]]`."""
        return self._outer.splits()

    @property
    def nested_row_splits(self) -> tuple[Dense, ...]:
        """The row splits of each partition, from the outermost."""
        return tuple([partition.splits() for partition in partitions_of(self)])

    @property
    def uniform_row_length(self) -> Dense | None:
        """The length of every row if the outer partition is uniform, and otherwise None."""
        outer = self._outer
        return self._index(scalar(outer.width)) if isinstance(outer, Uniform) else None

    def _index(self, x: Dense, dtype: DTypeLike = None) -> Dense:
        return as_dtype_of(x, self._partition_tensors[0].dtype if dtype is None else index_dtype(dtype, "out_type"))

    def _under(self, outer: Sequence[Partition], values: AnyTensor) -> RaggedOrDense:
        return as_tensor(self._nest(outer, values) if outer else values)

    def nrows(self, out_type: DTypeLike = None, name: str | None = None) -> Dense:
        """The number of rows."""
        return self._index(scalar(count(self)), out_type)

    def row_starts(self, name: str | None = None) -> Dense:
        """Where each row starts in `values`."""
        return self.row_splits[:-1]

    def row_limits(self, name: str | None = None) -> Dense:
        """Where each row ends in `values`."""
        return self.row_splits[1:]

    @overload
    def row_lengths(self, axis: Literal[0, 1] = 1, name: str | None = None) -> Dense: ...  # type: ignore[overload-overlap]
    @overload
    def row_lengths(self, axis: int, name: str | None = None) -> RaggedOrDense: ...
    def row_lengths(self, axis: int = 1, name: str | None = None) -> Dense:
        """The length of each row along `axis`, in a tensor of rank `axis`."""
        axis, nested = 1 if axis == 1 else axis_of(self, axis), partitions_of(self)
        if axis == 0:
            return self.nrows()
        if axis <= len(nested):
            return self._under(nested[: axis - 1], self._index(nested[axis - 1].lengths()))
        *outer, length = all_sizes(self._flat)[: axis - len(nested) + 1]
        return self._under(nested, raw.Fill(vector(outer), self._index(scalar(length))))

    def nested_row_lengths(self, name: str | None = None) -> tuple[Dense, ...]:
        """The row lengths of each partition, from the outermost."""
        return tuple(self._index(partition.lengths()) for partition in partitions_of(self))

    def value_rowids(self, name: str | None = None) -> Dense:
        """For each of `values`, its row."""
        return self._index(self._outer.row_ids(count(self.values)))

    def nested_value_rowids(self, name: str | None = None) -> tuple[Dense, ...]:
        """The value row ids of each partition, from the outermost."""
        levels = zip(partitions_of(self), counts(self)[1:], strict=True)
        return tuple(self._index(partition.row_ids(total)) for partition, total in levels)

    def bounding_shape(
        self, axis: TensorLike | None = None, name: str | None = None, out_type: DTypeLike = None
    ) -> Dense:
        """The smallest dense shape that holds every row, or its entries at `axis`."""
        outer = vector([count(self), *(partition.longest() for partition in partitions_of(self))])
        sizes = self._index(raw.ConcatV2([outer, sizes_of(self._flat)[1:]], 0), out_type)
        if axis is None:
            return sizes
        return raw.GatherV2(sizes, axis_of(self, axis) if isinstance(axis, int) else axis, 0)

    # The same rows, with something changed.

    def with_values(self, new_values: Operand) -> Self:
        """This tensor's outer partition over other values."""
        return self._nest([self._outer], with_count(as_values(new_values), count(self.values), "values"))

    def with_flat_values(self, new_values: Operand) -> Self:
        """All this tensor's partitions over other values."""
        return self._nest(partitions_of(self), with_count(as_values(new_values), size_of(self._flat), "flat values"))

    def with_row_splits_dtype(self, dtype: DTypeLike) -> Self:
        """The same rows, with int32 or int64 splits."""
        dtype = index_dtype(dtype)
        return self._nest([partition.astype(dtype) for partition in partitions_of(self)], self._flat)

    def merge_dims(self, outer_axis: int, inner_axis: int) -> RaggedOrDense:
        """The axes from `outer_axis` to `inner_axis`, both included, flattened into one."""
        first, last = axis_of(self, outer_axis), axis_of(self, inner_axis)
        if first > last:
            raise InvalidArgumentError(f"outer_axis {outer_axis} comes after inner_axis {inner_axis}")
        if first == last:
            return as_tensor(self)
        if first > self.ragged_rank:
            start, stop = first - self.ragged_rank, last - self.ragged_rank + 1
            sizes = [size_of(self._flat, axis) for axis in range(stop)]
            merged = regroup(self._flat, stop, [*sizes[:start], product(sizes[start:])])
            return self._under(partitions_of(self), merged)
        outer, values = peel(self, last, splits_dtype(self))
        return self._under([*outer[: first - 1], compose(outer[first - 1 :])] if first else [], values)

    # Conversions.

    def to_tensor(
        self, default_value: TensorLike | None = None, name: str | None = None, shape: _PaddedShape = None
    ) -> Dense:
        """A dense tensor, padded with `default_value` (zero by default) or cut to `shape`, where None fits the data."""
        if default_value is None:
            default_value = np.array(b"", object) if self.dtype == object else np.zeros((), self.dtype)
        nested = list(self.nested_row_splits)
        kinds = ["ROW_SPLITS"] * len(nested)
        return raw.RaggedTensorToTensor(
            self._padded_sizes(shape), self._flat, default_value, nested, row_partition_types=kinds, name=name
        )

    def _padded_sizes(self, shape: _PaddedShape) -> Dense:
        """The `shape` input of RaggedTensorToTensor, in which -1 fits the data."""
        widths = {axis: p.width for axis, p in enumerate(partitions_of(self), 1) if isinstance(p, Uniform)}
        if isinstance(shape, str | Shape):
            shape = Shape(shape).dims
        if shape is None:
            if self.ndim is None:
                return scalar(-1)
            shape = [None] * self.ndim
        elif not isinstance(shape, list | tuple):
            given = convert_to_tensor(cast("TensorLike", shape))
            if given.ndim != 1 or not widths:
                return given
            shape = list(given)
        sizes: list[SizeLike | Dense] = []
        for axis, entry in enumerate(shape):
            fits = entry is None or (isinstance(entry, Dim) and (entry.is_ragged or is_wildcard(entry)))
            size = -1 if entry is None or fits else as_size(entry, "a size")
            # With no rows, splits would not tell the width.
            if axis in widths and not isinstance(size, int):
                sizes.append(raw.SelectV2(raw.Equal(scalar(size), -1), scalar(widths[axis]), scalar(size)))
            else:
                sizes.append(widths.get(axis, -1) if size == -1 else size)
        return vector(sizes)

    def _data(self) -> Array:
        flat: TensorOrArray = self._flat
        if isinstance(flat, Tensor):
            raise DTypeError(f"{self!r} has no value until its graph runs")
        return flat

    def to_list(self) -> list[RaggedOrDense]:
        """Nested Python lists."""
        rows: list[Any] = self._data().tolist()
        for partition in reversed(partitions_of(self)):
            rows = [rows[row] for row in _row_slices(partition, len(rows))]
        return rows

    def numpy(self) -> Array:
        """An array of rows: dense if they have one shape, and otherwise an object array."""
        values = self.values.numpy() if self.ragged_rank > 1 else self._data()
        rows = [values[row] for row in _row_slices(self._outer, len(values))]
        if not rows or len(set(map(len, rows))) == 1:
            width = len(rows[0]) if rows else self.shape.as_list()[1] or 0
            return values.reshape(len(rows), width, *values.shape[1:])
        return np.fromiter(rows, object, len(rows))

    if not TYPE_CHECKING:  # Or it would seem to be an array.

        def __array__(self, *_: object, **__: object) -> NoReturn:
            self._to_tensor()

    def __repr__(self) -> str:
        described = f"{dtype_name(self.dtype)}{self.shape}"
        if isinstance(self._flat, Tensor):
            return f"<RaggedTensor {described}>"
        if max(self._flat.size, *map(dim_of, counts(self))) > _SHOWN:
            return f"<RaggedTensor {described} of {len(self._flat)} values>"
        try:
            return f"<RaggedTensor {self.to_list()}>"
        except InvalidArgumentError as error:
            return f"<RaggedTensor {described}, malformed: {error.message}>"

    # Python's protocols.

    def __len__(self) -> int:
        return int(self.shape[0])

    def __iter__(self) -> Iterator[RaggedOrDense]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: Key | Ragged) -> RaggedOrDense:
        return subscript(self, key)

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
    __matmul__, __rmatmul__ = _operators(_matrix_product)
    __lt__, __gt__ = _operators(elementwise.less)
    __le__, __ge__ = _operators(elementwise.less_equal)

    def __eq__(self, other: object) -> Self:  # type: ignore[override]
        return elementwise.equal(self, other) if isinstance(other, _COMPARABLE) else NotImplemented

    def __ne__(self, other: object) -> Self:  # type: ignore[override]
        return elementwise.not_equal(self, other) if isinstance(other, _COMPARABLE) else NotImplemented

    __hash__ = object.__hash__

    def __neg__(self) -> Self:
        return elementwise.negative(self)

    def __abs__(self) -> Self:
        return elementwise.abs(self)

    def __invert__(self) -> Self:
        return elementwise.logical_not(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        if method == "__call__" and not kwargs:
            if ufunc in REFLECTED and isinstance(inputs[0], np.ndarray | np.generic):  # As in `array * ragged`.
                return getattr(self, REFLECTED[ufunc])(inputs[0])
            if ufunc.nout == 1 and ufunc.nin <= 2 and ufunc.signature is None:
                return (_unary if ufunc.nin == 1 else _binary)(*inputs, ufunc)
        raise DTypeError(
            f"a RaggedTensor takes NumPy's elementwise ufuncs without keywords, not this call of {ufunc.__name__}; "
            "use opreg's functions, such as opreg.reduce_sum, or opreg.ragged.map_flat_values"
        )

    def __reduce__(self) -> tuple[object, ...]:
        return RaggedTensor._rebuild, (None, self._flatten()[0])

    # As a composite.

    @classmethod
    def _declare_input(cls, dtype: DType, shape: Shape, name: str | None) -> Self:
        return declare_input(cls, dtype, shape, name)

    def _trace_shapes(self, name: str) -> Sequence[Shape]:
        return trace_shapes(self, name)

    def _feed(self, value: Operand) -> Sequence[Dense]:
        return feed(self, value)

    def _to_tensor(self) -> NoReturn:
        raise DTypeError(
            f"expected a dense tensor, got a RaggedTensor of shape {self.shape}; pad it with .to_tensor(), "
            "use a function that takes one, such as opreg.gather, opreg.concat or opreg.reduce_mean, "
            "or work on its values with opreg.ragged.map_flat_values"
        )
