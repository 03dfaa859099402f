"""`TensorSpec`: what is known of a tensor without running anything."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from opreg.isolation import quietly
from opreg.limits import MAX_LIST_LENGTH, MAX_VALUE_SIZE
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType, as_dtype, dtype_name
from opreg.shapes.atoms import Symbol
from opreg.shapes.dim import Dim, DimLike
from opreg.shapes.facts import NO_FACTS, Facts
from opreg.shapes.shape import Shape, ShapeLike, as_shape


class Content(Protocol):
    """What is known of a tensor's elements short of their values, such as the shapes in an ONNX sequence."""

    @property
    def symbols(self) -> frozenset[Symbol]: ...

    def map(self, function: Callable[[DimLike], DimLike]) -> Content | None:
        """The same with each dim replaced, by a `?` where it is not known."""


class TensorSpec:
    """A shape, a dtype (None if unknown) and perhaps a `value`.

    A value is an array of the tensor's dtype or, if it is symbolic, an object array of ints and dims. In an input
    signature, no dtype means float32, as in TensorFlow.
    """

    __slots__ = ("_name", "content", "dtype", "facts", "invented", "shape", "value")
    shape: Shape
    dtype: DType | None
    value: Array | None
    invented: Array | None  # Symbols standing for the unknown elements, so that two readers get the same ones.
    content: Content | None
    facts: Facts

    def __init__(
        self, shape: ShapeLike = None, dtype: Any = None, value: Any = None, *, name: str | None = None
    ) -> None:
        self._name = name
        self.shape, self.dtype = as_shape(shape), None if dtype is None else as_dtype(dtype)
        self.value = self.invented = self.content = None
        self.facts = NO_FACTS
        if value is not None:
            self.value = value if isinstance(value, np.ndarray) else np.array(value, object)
            self.shape = self.shape.merge_with(self.value.shape)

    @classmethod
    def of(
        cls, shape: Shape, dtype: DType | None, value: Array | None = None, content: Content | None = None
    ) -> TensorSpec:
        """Without conversions or checks."""
        spec = object.__new__(cls)
        spec.shape, spec.dtype, spec.value, spec.invented = shape, dtype, value, None
        spec.content, spec.facts = content, NO_FACTS
        return spec

    def with_shape(self, shape: Shape) -> TensorSpec:
        """A copy that keeps all else that is known."""
        spec = TensorSpec.of(shape, self.dtype, self.value, self.content)
        spec.facts = self.facts
        return spec

    @classmethod
    def of_array(cls, array: Array) -> TensorSpec:
        return cls.of(Shape.of(array.shape), array.dtype, array)

    @property
    def name(self) -> str | None:
        """What to call the input that it stands for in an input signature."""
        return getattr(self, "_name", None)

    @property
    def is_constant(self) -> bool:
        """Whether the value is known, with no symbols."""
        return self.value is not None and self.dtype is not None and self.value.dtype == self.dtype

    @property
    def is_large_fill(self) -> bool:
        """Whether the value is a large broadcast: a few bytes of a file, which could take hours to read through."""
        return self.value is not None and self.value.size > MAX_LIST_LENGTH and 0 in self.value.strides

    @property
    def value_symbols(self) -> frozenset[Symbol]:
        if self.value is None or self.is_constant:
            return frozenset()
        return frozenset(symbol for item in self.value.flat for symbol in getattr(item, "symbols", ()))

    def __eq__(self, other: object) -> bool:
        """Compares shapes and dtypes."""
        if not isinstance(other, TensorSpec):
            return False
        return dtype_name(self.dtype) == dtype_name(other.dtype) and bool(self.shape == other.shape)

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype))

    def __str__(self) -> str:
        return f"{dtype_name(self.dtype)}{'[...]' if self.shape.dims is None else self.shape}"

    def __repr__(self) -> str:
        return f"TensorSpec({str(self.shape)!r}, {None if self.dtype is None else dtype_name(self.dtype)!r})"


def is_small(shape: Shape, most: int = MAX_VALUE_SIZE) -> bool:
    """Whether a tensor of this shape has so few elements that inference may follow its value."""
    if shape.dims is None:
        return False
    count = 1
    for size in shape.dims:
        if isinstance(size, Dim):
            return False
        count *= size or 1
    return count <= most


def settle_value(value: Array, dtype: DType | None) -> Array | None:
    """A shape function's value as a spec keeps it: typed if it has no symbols, and dropped if it cannot be trusted."""
    if dtype is None or value.dtype == dtype:
        return None if dtype is None else np.asarray(value)  # NumPy gives a scalar for a result of rank 0.
    if value.size > MAX_VALUE_SIZE:
        return None
    items = [item.item() if isinstance(item, np.generic) else item for item in value.flat]
    if all(isinstance(item, int | float | complex) for item in items):
        try:
            return quietly(np.array)(items, dtype).reshape(value.shape)
        except (OverflowError, ValueError):
            return None  # A run would wrap around.
    if dtype.kind == "i" and dtype.itemsize >= 4:
        limit = 1 << (8 * dtype.itemsize - 1)
        if not all(isinstance(item, Dim) or (isinstance(item, int) and -limit <= item < limit) for item in items):
            return None
    elif dtype.kind not in "fb":
        return None  # Sizes overflow narrow integers, and differences wrap in unsigned ones.
    settled = np.empty(len(items), object)
    settled[:] = items
    return settled.reshape(value.shape)
