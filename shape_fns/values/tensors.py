"""Which tensors have their values followed, and the values of ops that only move elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType
from opreg.shapes import DimLike, InferenceContext, Shape, TensorSpec
from opreg.shapes.dim import symbols_of
from opreg.shapes.spec import is_small

_FEW = 16  # Elements of an unknown integer tensor that get symbols, in case they are sizes.


def holds_sizes(dtype: DType | None) -> bool:
    return dtype is not None and dtype.kind == "i" and dtype.itemsize >= 4


def is_plain(dtype: DType | None) -> bool:
    """Whether NumPy itself computes in this type."""
    return dtype is not None and dtype.isbuiltin == 1 and dtype.kind in "biuf"


def sizes_of(shape: Shape) -> list[int]:
    """The dims of a shape that `is_small`."""
    return [size for size in shape if isinstance(size, int)]


def is_data(element: DimLike) -> bool:
    """Whether it depends on an integer that was read from a tensor, rather than on sizes alone."""
    return any(symbol.low < 0 for symbol in symbols_of(element))


def object_array(elements: Sequence[object], shape: int | Sequence[int]) -> Array | None:
    """A symbolic value; None if an element is."""
    if any(element is None for element in elements):
        return None
    value = np.empty(len(elements), object)
    value[:] = elements
    return value.reshape(shape)


def followed_value(c: InferenceContext, spec: TensorSpec) -> Array | None:
    """The value, with symbols for a few unknown integers. A run follows none."""
    if c.is_run:
        return None
    if spec.value is not None:
        return spec.value
    is_few = holds_sizes(spec.dtype) and is_small(spec.shape, _FEW)
    return c.invent_value(spec) if is_few else None


def read_value(c: InferenceContext, name: str) -> Array | None:
    """Like `c.value`, for a rule that also understands floats and bools that depend on sizes."""
    value: Array | None = c.value(name)
    spec: TensorSpec = c.specs[c.op_def.input_index[name]]
    return spec.value if value is None and not spec.is_constant else value


def measure(c: InferenceContext, shape: Shape) -> Shape:
    """`shape`, for an op that turns it into a value."""
    if shape.dims is not None and not c.is_run:
        c.symbols.shapes_read.add(shape.dims)
    return shape


def moved(c: InferenceContext, shape: Shape, move: Callable[..., Array], *sources: TensorSpec) -> Array | None:
    """The value of a small output, which `move` makes of the values of `sources` without looking at the elements."""
    if c.data_errors or not is_small(shape) or not all(is_small(spec.shape) for spec in sources):
        return None
    values = [value for spec in sources if (value := followed_value(c, spec)) is not None]
    if len(values) < len(sources):
        return None
    if not all(spec.is_constant for spec in sources):
        values = [value.astype(object, copy=False) for value in values]
    result = move(*values)
    return result if result.shape == shape.dims else None
