"""Lists of tensors, and the zeros and sums that their gradients need."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, reduce
from typing import TypeAlias

import attrs
import numpy as np

from opreg.errors import DTypeError, OutOfRangeError, ShapeError
from opreg.kernels.common import reference, zeros
from opreg.schema.arrays import Array
from opreg.schema.dtypes import VARIANT, DType, dtype_name
from opreg.schema.variants import unwrap, wrap
from opreg.shapes import Shape

# Element 0, and a tree each of the odd and of the other even positions; None where nothing is set. A changed copy
# shares all but one path with its original, so a loop that sets one element per round takes no quadratic time.
Tree: TypeAlias = "tuple[Array | None, Tree, Tree] | None"


def _tree_of(items: Sequence[Array]) -> Tree:
    return (items[0], _tree_of(items[1::2]), _tree_of(items[2::2])) if items else None


def _item(tree: Tree, position: int) -> Array | None:
    while tree is not None and position:
        tree, position = tree[1] if position % 2 else tree[2], (position - 1) // 2
    return None if tree is None else tree[0]


def _with_item(tree: Tree, position: int, item: Array) -> Tree:
    first, odd, even = tree or (None, None, None)
    if position == 0:
        return item, odd, even
    if position % 2:
        return first, _with_item(odd, position // 2, item), even
    return first, odd, _with_item(even, position // 2 - 1, item)


def _set_items(tree: Tree) -> Iterator[Array]:
    if tree is not None:
        if tree[0] is not None:
            yield tree[0]
        yield from _set_items(tree[1])
        yield from _set_items(tree[2])


def _tree_sum(a: Tree, b: Tree) -> Tree:
    if a is None or b is None:
        return a or b
    first = b[0] if a[0] is None else a[0] if b[0] is None else _array_sum(a[0], b[0])
    return first, _tree_sum(a[1], b[1]), _tree_sum(a[2], b[2])


@attrs.frozen(eq=False)
class TensorList:
    tree: Tree
    length: int
    dtype: DType
    sizes: tuple[int, ...] | None  # Of each element, with -1 for any size.

    @property
    def items(self) -> list[Array | None]:
        """None until it is set."""
        return [_item(self.tree, position) for position in range(self.length)]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TensorList) or (self.dtype, self.length) != (other.dtype, other.length):
            return False
        pairs = zip(self.items, other.items, strict=True)
        return all(a is b or np.array_equal(np.asarray(a), np.asarray(b)) for a, b in pairs)


def _sizes(element_shape: Array) -> tuple[int, ...] | None:
    return tuple([max(size, -1) for size in element_shape.tolist()]) if element_shape.ndim else None


@lru_cache(256)
def _merged(a: tuple[int, ...] | None, b: tuple[int, ...] | None) -> tuple[int, ...] | None:
    shape = Shape(a).merge_with(b)
    return None if shape.rank is None else tuple([-1 if size is None else size for size in shape.as_list()])


def _open(handle: Array, dtype: DType, index: int | None = None) -> TensorList:
    content = unwrap(handle)
    if not isinstance(content, TensorList) or content.dtype != dtype:
        raise DTypeError(f"input_handle is not a list of {dtype_name(dtype)}")
    if index is not None and not 0 <= index < content.length:
        raise OutOfRangeError(f"index = {index} is not in [0, {content.length})")
    return content


def _one_shape(content: TensorList, items: Sequence[Array | None], wanted: Array) -> tuple[int, ...]:
    """That of the `items` which are set. If none is, it is what the list, the reader or another element says."""
    shapes = {item.shape for item in items if item is not None}
    sizes = reduce(_merged, shapes, _merged(content.sizes, _sizes(wanted)))
    if (sizes is None or -1 in sizes) and (other := next(_set_items(content.tree), None)) is not None:
        sizes = _merged(sizes, other.shape)
    if sizes is None or -1 in sizes:
        raise ShapeError(f"no element is set, and their shape {Shape(sizes)} is not fully known")
    return sizes


@reference("TensorListReserve")
def reserve(element_shape: Array, num_elements: Array, *, element_dtype: DType) -> Array:
    return wrap(TensorList(None, int(num_elements), element_dtype, _sizes(element_shape)))


@reference("TensorListFromTensor")
def from_tensor(tensor: Array, element_shape: Array) -> Array:
    sizes, rows = _merged(_sizes(element_shape), tensor.shape[1:]), tensor.copy()
    return wrap(TensorList(_tree_of([rows[i, ...] for i in range(len(rows))]), len(rows), tensor.dtype, sizes))


@reference("TensorListSetItem")
def set_item(input_handle: Array, index: Array, item: Array, *, resize_if_index_out_of_bounds: bool) -> Array:
    position = int(index)
    content = _open(input_handle, item.dtype, None if resize_if_index_out_of_bounds and position >= 0 else position)
    _merged(content.sizes, item.shape)
    tree = _with_item(content.tree, position, np.array(item))
    return wrap(TensorList(tree, max(content.length, position + 1), content.dtype, content.sizes))


@reference("TensorListGetItem")
def get_item(input_handle: Array, index: Array, element_shape: Array, *, element_dtype: DType) -> Array:
    content = _open(input_handle, element_dtype, int(index))
    item = _item(content.tree, int(index))
    sizes = _one_shape(content, [item], element_shape)
    return zeros(sizes, element_dtype) if item is None else item.copy()


@reference("TensorListStack")
def stack(input_handle: Array, element_shape: Array, *, element_dtype: DType, num_elements: int) -> Array:
    content = _open(input_handle, element_dtype)
    if num_elements >= 0 and num_elements != content.length:
        raise ShapeError(f"the list must have {num_elements} elements, got {content.length}")
    sizes = _one_shape(content, list(_set_items(content.tree)), element_shape)
    result = zeros((content.length, *sizes), element_dtype)
    for position, item in enumerate(content.items):
        if item is not None:
            result[position, ...] = item
    return result


# A variant also holds an ONNX sequence as a Python list, or an optional as its content.


@lru_cache(1024)
def _shared_zeros(shape: tuple[int, ...], dtype: DType) -> Array:
    return np.broadcast_to(zeros((), dtype), shape)


def _array_sum(a: Array, b: Array) -> Array:
    if a.shape != b.shape:
        raise ShapeError(f"the elements of two lists must have one shape, got {Shape(a.shape)} and {Shape(b.shape)}")
    zero = _shared_zeros(a.shape, a.dtype)
    return b if a is zero else a if b is zero else np.asarray(a + b)


def _zero(content: object) -> object:
    if isinstance(content, TensorList):
        return TensorList(None, content.length, content.dtype, content.sizes)
    if isinstance(content, list):
        return list(map(_zero, content))
    if isinstance(content, np.ndarray):
        return _shared_zeros(content.shape, content.dtype)
    if content is not None:
        raise DTypeError("a variant that is no list of tensors has no zero")
    return None


def _sum(a: object, b: object) -> object:
    if isinstance(a, TensorList) and isinstance(b, TensorList) and a.dtype == b.dtype:
        return TensorList(_tree_sum(a.tree, b.tree), max(a.length, b.length), a.dtype, _merged(a.sizes, b.sizes))
    if isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        return list(map(_sum, a, b))
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return _array_sum(a, b)
    if a is not None or b is not None:
        raise DTypeError("variants can be added only if they are lists of tensors of one kind")
    return None


def _each(function: Callable[..., object], *variants: Array) -> Array:
    result = np.empty(variants[0].shape, VARIANT)
    for position in np.ndindex(result.shape) if result.ndim else [()]:
        result[position] = wrap(function(*[unwrap(x[(*position, ...)]) for x in variants]))
    return result


@reference("ZerosLike", types={"T": VARIANT}, priority=-9)
def variant_zeros_like(x: Array) -> Array:
    return _each(_zero, x)


@reference("AddN", types={"T": VARIANT}, priority=-9)
def variant_add_n(inputs: list[Array]) -> Array:
    return _each(lambda *contents: reduce(_sum, contents), *inputs)
