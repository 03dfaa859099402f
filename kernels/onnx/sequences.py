"""Sequences, which a variant holds as a list of arrays, and optionals. What goes in or comes out is copied."""

from __future__ import annotations

import numpy as np

from opreg.errors import DTypeError, InvalidArgumentError, OutOfRangeError, ShapeError
from opreg.kernels.common import reference
from opreg.schema.arrays import Array, as_array
from opreg.schema.dtypes import dtype_name
from opreg.schema.variants import unwrap, wrap
from opreg.shapes import Shape


def _items(sequence: Array) -> list[Array]:
    if not isinstance(items := unwrap(sequence), list):
        raise DTypeError("expected a sequence; feed a list of arrays through opreg.formats.onnx.wrap")
    return items


def _position(position: Array | None, count: int, past_end: int = 0) -> int:
    """Counted from the front. By default it is the last that is allowed."""
    index = count - 1 + past_end if position is None else int(position.item())
    if not -count <= index < count + past_end:
        raise OutOfRangeError(f"position {index} must lie in a sequence of {count}")
    return index + count if index < 0 else index


@reference("onnx::SequenceEmpty")
def sequence_empty() -> Array:
    return wrap([])


@reference("onnx::SequenceConstruct")
def sequence_construct(inputs: list[Array]) -> Array:
    return wrap([x.copy() for x in inputs])


@reference("onnx::SequenceLength")
def sequence_length(input_sequence: Array) -> Array:
    return np.array(len(_items(input_sequence)), np.int64)


@reference("onnx::SequenceAt")
def sequence_at(input_sequence: Array, position: Array) -> Array:
    items = _items(input_sequence)
    return as_array(items[_position(position, len(items))]).copy()


@reference("onnx::SequenceInsert")
def sequence_insert(input_sequence: Array, tensor: Array, position: Array | None) -> Array:
    items = _items(input_sequence).copy()
    if items and (dtype := as_array(items[0]).dtype) != tensor.dtype:
        raise DTypeError(f"a sequence of {dtype_name(dtype)} cannot take {dtype_name(tensor.dtype)}")
    items.insert(_position(position, len(items), past_end=1), tensor.copy())
    return wrap(items)


@reference("onnx::SequenceErase")
def sequence_erase(input_sequence: Array, position: Array | None) -> Array:
    items = _items(input_sequence).copy()
    if not items:
        raise OutOfRangeError("an empty sequence has nothing to erase")
    del items[_position(position, len(items))]
    return wrap(items)


@reference("onnx::SplitToSequence")
def split_to_sequence(input: Array, split: Array | None, *, axis: int, keepdims: int) -> Array:
    x, axis = input.copy(), axis % input.ndim
    if split is not None and split.ndim:
        return wrap(np.split(x, np.cumsum(split)[:-1], axis) if split.size else [])
    chunk = 1 if split is None else int(split)
    parts = np.split(x, range(chunk, x.shape[axis], chunk), axis) if x.shape[axis] else []
    return wrap([part.squeeze(axis) for part in parts] if chunk == 1 and not keepdims else parts)


@reference("onnx::ConcatFromSequence")
def concat_from_sequence(input_sequence: Array, *, axis: int, new_axis: int) -> Array:
    items = list(map(as_array, _items(input_sequence)))
    if not items:
        raise ShapeError("an empty sequence cannot be joined")
    if len({x.dtype for x in items}) > 1:
        raise DTypeError("the tensors in a sequence must have one dtype")
    try:
        return np.stack(items, axis) if new_axis else np.concatenate(items, axis)
    except ValueError:
        shapes = " and ".join(map(str, map(Shape, list(dict.fromkeys(x.shape for x in items))[:4])))
        raise ShapeError(f"the shapes {shapes} cannot be joined on axis {axis}") from None


@reference("onnx::Optional")
def optional(input: Array | None) -> Array:
    content = None if input is None else unwrap(input)
    return wrap(content.copy() if isinstance(content, np.ndarray) else content)


@reference("onnx::OptionalHasElement")
def optional_has_element(input: Array | None) -> Array:
    return np.array(input is not None and unwrap(input) is not None)


@reference("onnx::OptionalGetElement")
def optional_get_element(input: Array) -> Array:
    if (content := unwrap(input)) is None:
        raise InvalidArgumentError("the optional is empty")
    return as_array(content).copy() if isinstance(content, np.ndarray) else input
