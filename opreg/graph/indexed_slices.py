"""`IndexedSlices`: a gradient that is zero outside a few rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeGuard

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
from opreg.shapes.dim import Dim
from opreg.shapes.shape import Shape

if TYPE_CHECKING:
    from opreg.graph.types import Dense, DTypeLike, TensorLike

_MUTATORS = ("fill", "partition", "put", "resize", "setfield", "setflags", "sort")  # They would change a copy.


def _is_scalar(value: object) -> bool:
    return isinstance(value, int | float | complex | Dim) or getattr(value, "ndim", None) == 0


class IndexedSlices(Operators, Composite):
    """Stands for zeros of `dense_shape` with `values[i]` added to row `indices[i]`. Ops take it as that tensor.

    It stays sparse when it is scaled by a scalar, negated, or added to another.
    """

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
        summed = eagerly(self._checked_rows()._summed)()
        array[summed.indices] += scale * summed.values
        return array

    def _checked_rows(self) -> Self:
        count = int(self.dense_shape[0])
        for bad in np.flatnonzero((self.indices < 0) | (self.indices >= count))[:1]:
            raise OutOfRangeError(f"indices[{bad}] = {self.indices[bad]} is not in [0, {count})")
        return self

    def _summed(self) -> Self:
        """The same tensor with no index repeated, as whatever is not linear in the values needs it."""
        rows, positions = core_ops.call(core_ops.UNIQUE, self.indices, out_idx="int64")
        count = core_ops.call(core_ops.SHAPE, rows, out_type="int64")[0]
        values = core_ops.call(core_ops.SEGMENT_SUM, self.values, positions, count)
        return self._rebuild(None, [values, rows, convert_to_tensor(self.dense_shape)])

    def _with_values(self, values: Dense) -> IndexedSlices:
        return IndexedSlices(values, self.indices, self.dense_shape)

    def _joined(self, other: IndexedSlices) -> IndexedSlices:
        """The sum of two that stand for tensors of one shape."""
        indices, sizes = [self.indices, other.indices], self.dense_shape
        if indices[0].dtype != indices[1].dtype:
            indices = [core_ops.call(core_ops.CAST, x, DstT="int64") for x in indices]
        if sizes is not other.dense_shape and not self.shape.is_provably_equal(other.shape):
            is_same = core_ops.call(core_ops.EQUAL, sizes, other.dense_shape)
            sizes = core_ops.call(core_ops.GUARD, sizes, is_same, message="IndexedSlices of two shapes cannot be added")
        values = core_ops.call(core_ops.CONCAT, [self.values, other.values], 0)
        return IndexedSlices(values, core_ops.call(core_ops.CONCAT, indices, 0), sizes)

    def _scaled(self, apply: Callable[..., Dense], other: object) -> Any:
        """Sparse if `other` is a scalar."""
        if not _is_scalar(other):
            return apply(self, other)
        return self._with_values(apply(self.values, other))

    def __mul__(self, other: TensorLike) -> Any:
        return self._scaled(Operators.__mul__, other)

    def __rmul__(self, other: TensorLike) -> Any:
        return self._scaled(Operators.__rmul__, other)

    def __truediv__(self, other: TensorLike) -> Any:
        return self._scaled(Operators.__truediv__, other)

    def __neg__(self) -> Any:
        return self._with_values(core_ops.call(core_ops.OPERATORS["neg"], self.values))

    def _can_join(self, other: object) -> TypeGuard[IndexedSlices]:
        return isinstance(other, IndexedSlices) and self.shape.is_compatible_with(other.shape)

    def __add__(self, other: TensorLike) -> Any:
        return self._joined(other) if self._can_join(other) else super().__add__(other)

    def __radd__(self, other: TensorLike) -> Any:
        return self if type(other) is int and other == 0 else super().__radd__(other)  # As `sum` starts.

    def __sub__(self, other: TensorLike) -> Any:
        return self._joined(-other) if self._can_join(other) else super().__sub__(other)

    # On arrays, a scaled gradient serves wherever the dense one would.
    def __eq__(self, other: object) -> Any:
        return self._to_tensor() == other if self._compares_with(other) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return self._to_tensor() != other if self._compares_with(other) else NotImplemented

    __hash__ = object.__hash__

    def _compares_with(self, other: object) -> bool:
        return isinstance(other, int | float | complex) and not isinstance(self.values, Tensor)

    def __len__(self) -> int:
        if isinstance(self.dense_shape, Tensor):
            return len(self._to_tensor())
        return int(self.dense_shape[0])

    def __bool__(self) -> bool:
        return True

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        """`array -= slices` touches only their rows, and a scalar keeps them sparse. All else densifies them."""
        first, is_plain = inputs[0], method == "__call__" and inputs[-1] is self
        if is_plain and ufunc is np.multiply and not kwargs and _is_scalar(first):
            return self.__rmul__(first)
        is_in_place = is_plain and kwargs.keys() == {"out"} and kwargs["out"][0] is first and type(first) is np.ndarray
        if is_in_place and ufunc in (np.add, np.subtract) and self.shape == first.shape:
            return self.add_to(first, 1 if ufunc is np.add else -1)
        if any(isinstance(x, IndexedSlices) for x in kwargs.get("out", ())):
            return NotImplemented
        return getattr(ufunc, method)(
            *[x._to_tensor() if isinstance(x, IndexedSlices) else x for x in inputs], **kwargs
        )

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            """An array's other attributes are those of the dense tensor."""
            if name.startswith("_") or name in _MUTATORS or not hasattr(np.ndarray, name):
                raise AttributeError(f"'IndexedSlices' object has no attribute {name!r}")
            return getattr(self._to_tensor(), name)

    @property
    def ndim(self) -> int | None:
        return self.values.ndim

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
