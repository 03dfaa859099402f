"""Lists of tensors, as ONNX's sequences.

An element has an axis in front: of size 1 once it is set, and of size 0 until then. So the other sizes of an unset
element can say what shape the list was declared with, and the elements that are set can be joined as they are.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import as_int64
from opreg.ops.export.calling import form, onnx
from opreg.ops.export.common import (
    Int,
    branch,
    count,
    cut,
    expand_dims,
    filled,
    loop,
    rank,
    shape,
    size,
    take,
    vector,
    zeros,
)
from opreg.shapes import TensorSpec
from opreg.transforms import trace_body


def _length(items: Tensor) -> Tensor:
    return onnx("SequenceLength", items)


def _each(function: Callable[..., Tensor], items: Tensor, *others: Tensor) -> Tensor:
    body = trace_body(lambda *elements: [function(*elements)], [TensorSpec() for _ in (items, *others)])
    return onnx("SequenceMap", items, list(others), body=body, num_outputs=1)


def _declared(element_shape: Tensor) -> Tensor:
    """With 0 for each size that is open, and none for an open rank."""
    return raw.Maximum(as_int64(element_shape), 0) if rank(element_shape) else vector()


def _with_unset(items: Tensor, unset: Tensor, more: Int) -> Tensor:
    return loop(more, True, [items], lambda _, longer: [True, onnx("SequenceInsert", longer, unset)])[0]


@form("TensorListReserve")
def reserve(op: Node) -> Tensor:
    element_shape, length = op.inputs
    unset = filled(np.zeros((), op.attr("element_dtype")), 0, _declared(element_shape))
    return _with_unset(onnx("SequenceErase", onnx("SequenceConstruct", [unset])), unset, length)


@form("TensorListFromTensor")
def from_tensor(op: Node) -> Tensor:
    return onnx("SplitToSequence", op.inputs[0])


@form("TensorListSetItem")
def set_item(op: Node) -> Tensor:
    items, index, item = op.inputs[0], as_int64(op.inputs[1]), expand_dims(op.inputs[2], 0)
    if op.attr("resize_if_index_out_of_bounds"):
        items = _with_unset(items, cut(item, 0, 0), raw.Maximum(index + 1 - _length(items), 0))
    return onnx("SequenceInsert", onnx("SequenceErase", items, index), item, index)


def _zero_element(op: Node, items: Tensor, element_shape: Tensor) -> Tensor:
    """What an unset element reads as. Its shape is that of a set one, or else what the list and the reader say."""

    def from_the_list() -> Tensor:
        is_set = onnx("ConcatFromSequence", _each(lambda item: shape(item, 0, 1), items), axis=0)
        own = shape(onnx("SequenceAt", items, onnx("ArgMax", is_set, keepdims=0)), 1)
        if not rank(element_shape):
            return own
        return raw.Maximum(cut(vector(own, _declared(element_shape)), 0, size(element_shape)), _declared(element_shape))

    sizes = branch(_length(items) > 0, from_the_list, lambda: _declared(element_shape))
    return zeros(op.outputs[0], 1, sizes)


@form("TensorListGetItem")
def get_item(op: Node) -> Tensor:
    items, index, element_shape = op.inputs
    item = onnx("SequenceAt", items, index)
    return take(branch(raw.Greater(size(item), 0), lambda: item, lambda: _zero_element(op, items, element_shape)), 0)


@form("TensorListStack")
def stack(op: Node) -> Tensor:
    items, element_shape = op.inputs
    zero = _zero_element(op, items, element_shape)
    full = _each(lambda item: branch(raw.Greater(size(item), 0), lambda: item, lambda: zero), items)
    return onnx("ConcatFromSequence", onnx("SequenceInsert", full, cut(zero, 0, 0)), axis=0)


# What gradients need. These serve ONNX's own sequences too, and know nothing of the elements' dtype.


def zeros_of_list(items: Tensor) -> Tensor:
    return _each(lambda item: filled(onnx("CastLike", np.int64(0), item), shape(item)), items)


def sum_of_lists(a: Tensor, b: Tensor) -> Tensor:
    def add(x: Tensor, y: Tensor) -> Tensor:
        return branch(count(y) > 0, lambda: branch(count(x) > 0, lambda: onnx("Add", x, y), lambda: y), lambda: x)

    return _each(add, a, b)
