"""Lists of tensors."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from opreg.errors import DTypeError, OutOfRangeError, ShapeError
from opreg.kernels.common import reference, zeros
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType, dtype_name
from opreg.schema.variants import unwrap, wrap
from opreg.shapes import Shape


class TensorList(NamedTuple):
    items: list[Array | None]  # None until it is set.
    dtype: DType
    shape: Shape

    def __eq__(self, other: Any) -> bool:
        is_alike = isinstance(other, TensorList) and (self.dtype, len(self.items)) == (other.dtype, len(other.items))
        pairs = zip(self.items, other.items, strict=True) if is_alike else ()
        return is_alike and all(a is b or np.array_equal(np.asarray(a), np.asarray(b)) for a, b in pairs)

    def __ne__(self, other: Any) -> bool:
        return not self == other


def _shape(sizes: Array) -> Shape:
    return Shape([None if size < 0 else size for size in sizes.tolist()] if sizes.ndim else None)


def _open(handle: Array, dtype: DType, index: Any = None) -> TensorList:
    content = unwrap(handle)
    if not isinstance(content, TensorList) or content.dtype != dtype:
        raise DTypeError(f"input_handle is not a list of {dtype_name(dtype)}")
    if index is not None and not 0 <= index < len(content.items):
        raise OutOfRangeError(f"index = {index} is not in [0, {len(content.items)})")
    return content


def _filled(content: TensorList, items: list[Array | None], wanted: Array) -> tuple[list[Array], tuple[int, ...]]:
    """`items` with zeros for those that are not set, and their one shape."""
    known = [item for item in items if item is not None]
    known = known or [item for item in content.items if item is not None][:1]
    shape: Any = content.shape.merge_with(_shape(wanted))
    for sizes in {item.shape for item in known}:
        shape = shape.merge_with(sizes)
    if not shape.is_fully_defined():
        raise ShapeError(f"no element is set, and their shape {shape} is not fully known")
    return [zeros(shape.dims, content.dtype) if item is None else item for item in items], shape.dims


@reference("TensorListReserve")
def reserve(element_shape: Array, num_elements: Array, *, element_dtype: DType) -> Array:
    return wrap(TensorList([None] * int(num_elements), element_dtype, _shape(element_shape)))


@reference("TensorListFromTensor")
def from_tensor(tensor: Array, element_shape: Array) -> Array:
    shape, rows = _shape(element_shape).merge_with(tensor.shape[1:]), tensor.copy()
    return wrap(TensorList([rows[position, ...] for position in range(len(rows))], tensor.dtype, shape))


@reference("TensorListSetItem")
def set_item(input_handle: Array, index: Array, item: Array, *, resize_if_index_out_of_bounds: bool) -> Array:
    position = int(index)
    content = _open(input_handle, item.dtype, None if resize_if_index_out_of_bounds and position >= 0 else position)
    content.shape.merge_with(item.shape)
    items = content.items + [None] * (position + 1 - len(content.items))
    items[position] = np.array(item)
    return wrap(content._replace(items=items))


@reference("TensorListGetItem")
def get_item(input_handle: Array, index: Array, element_shape: Array, *, element_dtype: DType) -> Array:
    content = _open(input_handle, element_dtype, int(index))
    return _filled(content, [content.items[int(index)]], element_shape)[0][0].copy()


@reference("TensorListStack")
def stack(input_handle: Array, element_shape: Array, *, element_dtype: DType, num_elements: int) -> Array:
    content = _open(input_handle, element_dtype)
    if num_elements >= 0 and num_elements != len(content.items):
        raise ShapeError(f"the list must have {num_elements} elements, got {len(content.items)}")
    items, shape = _filled(content, content.items, element_shape)
    return np.stack(items) if items else zeros((0, *shape), element_dtype)
