"""Lists of tensors, in which TensorFlow's loops collect their results. A list is a scalar of the dtype `variant`.

The gradient of a list is a list, in which an element that is not set is zero.
"""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import sizes_of, with_dims_of
from opreg.ops.types import Gradients
from opreg.registry import declare_op, gradient, not_differentiable

_SHAPE = "element_shape: shape_type  # With -1 for a size that is not known, or the scalar -1 for any shape."
_TYPES = ["element_dtype: type", "shape_type: {int32, int64}"]

declare_op(
    "TensorListReserve",
    [_SHAPE, "num_elements: int32"],
    ["handle: variant"],
    _TYPES,
    doc="A list whose elements read as zeros until they are set.",
)
declare_op(
    "TensorListFromTensor",
    ["tensor: element_dtype", _SHAPE],
    ["output_handle: variant"],
    _TYPES,
    doc="The rows of `tensor` as a list.",
)
declare_op(
    "TensorListSetItem",
    ["input_handle: variant", "index: int32", "item: element_dtype"],
    ["output_handle: variant"],
    ["element_dtype: type", "resize_if_index_out_of_bounds: bool = false"],
    doc="A copy of the list with `item` at `index`.",
)
declare_op(
    "TensorListGetItem",
    ["input_handle: variant", "index: int32", "element_shape: Tshape"],
    ["item: element_dtype"],
    ["element_dtype: type", "Tshape: {int32, int64} = DT_INT32"],
    doc="The element at `index`.",
)
declare_op(
    "TensorListStack",
    ["input_handle: variant", "element_shape: int32"],
    ["tensor: element_dtype"],
    ["element_dtype: type", "num_elements: int = -1  # The length that the list must have, or -1."],
    doc="The elements as the rows of one tensor.",
)
not_differentiable("TensorListReserve")


@gradient("TensorListFromTensor")
def from_tensor_grad(op: Node, grad: Tensor) -> Gradients:
    tensor = op.inputs[0]
    rows = raw.TensorListStack(grad, raw.Shape(tensor)[1:], element_dtype=tensor.dtype)
    return with_dims_of(rows[: sizes_of(tensor)[0]], tensor), None  # The list may have grown since.


@gradient("TensorListSetItem")
def set_item_grad(op: Node, grad: Tensor) -> Gradients:
    _, index, item = op.inputs
    sizes = sizes_of(item)
    item_grad = raw.TensorListGetItem(grad, index, sizes, element_dtype=item.dtype)
    zeros = raw.Fill(sizes, np.zeros((), item.dtype))
    return raw.TensorListSetItem(grad, index, zeros), None, item_grad


@gradient("TensorListGetItem")
def get_item_grad(op: Node, grad: Tensor) -> Gradients:
    handle, index, _ = op.inputs
    return raw.TensorListSetItem(raw.ZerosLike(handle), index, grad), None, None


@gradient("TensorListStack")
def stack_grad(op: Node, grad: Tensor) -> Gradients:
    return raw.TensorListFromTensor(grad, -1), None
