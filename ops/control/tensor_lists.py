"""Lists of tensors, in which TensorFlow's loops collect their results. A list is a scalar of the dtype `variant`."""

from __future__ import annotations

from typing import Any, NoReturn

from opreg.errors import NotFoundError
from opreg.graph import Node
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
@gradient("TensorListSetItem")
@gradient("TensorListGetItem")
@gradient("TensorListStack")
def refuse_gradient(op: Node, grad: Any) -> NoReturn:
    raise op.locate(NotFoundError(f"{op.type} has no gradient: gradients do not flow through lists"))
