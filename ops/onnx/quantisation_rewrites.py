"""In a model that dequantises before each float op, these keep whole tables and matrices from becoming floats."""

from __future__ import annotations

from opreg.graph import Node, Tensor
from opreg.ops.onnx.calling import onnx_op
from opreg.ops.onnx.common import along, cast, dtype_of, reshape, scalar
from opreg.ops.onnx.quantisation import dequantise, optional_scalar, product
from opreg.registry import rewrite
from opreg.shapes import is_provably_equal

_DEQUANTISERS = ("onnx::DequantizeLinear", "com.microsoft::DequantizeLinear")


def _dequantiser(x: Tensor) -> Node | None:
    """The node that gives `x`, if it has no blocks and cannot fail."""
    op = x.op
    if op.type not in _DEQUANTISERS or op.attrs.get("block_size") or op.requirements or not x.ndim or x.dtype is None:
        return None
    is_known = all(parameter.shape.is_fully_defined() for parameter in op.flat_inputs[1:])
    return op if is_known else None


def _scaled_axis(op: Node) -> int | None:
    """The axis along which the scale differs."""
    return None if is_provably_equal(op.inputs[1].shape.num_elements(), 1) else op.attr("axis") % op.inputs[0].ndim


@rewrite("onnx::Gather")
def gather_before_dequantising(op: Node) -> Tensor | None:
    floats, indices = op.inputs
    if (source := _dequantiser(floats)) is None or indices.ndim is None or indices.dtype is None:
        return None
    (table, scale, zero_point), axis, scaled = source.inputs, op.attr("axis") % floats.ndim, _scaled_axis(source)
    rows = onnx_op("Gather", table, indices, axis=axis)

    def for_rows(parameter: Tensor) -> Tensor:
        if scaled is None:
            return scalar(parameter)
        if scaled == axis:
            return reshape(onnx_op("Gather", parameter, indices), [*indices.shape, *[1] * (table.ndim - axis - 1)])
        return along(parameter, scaled if scaled < axis else scaled + indices.ndim - 1, len(rows.shape))

    return cast(dequantise(rows, for_rows(scale), None if zero_point is None else for_rows(zero_point)), floats.dtype)


@rewrite("onnx::MatMul")
def multiply_before_dequantising(op: Node) -> Tensor | None:
    left, right = map(_dequantiser, op.inputs)
    if left is None or right is None:
        return None
    (a, a_scale, a_zero_point), (b, b_scale, b_zero_point) = left.inputs, right.inputs
    are_bytes = all(x.dtype in ("uint8", "int8") for x in (a, b)) and op.outputs[0].dtype == "float32"
    depth = b.shape[-2] if b.ndim > 1 else None
    is_exact = isinstance(depth, int) and depth * 255**2 < 2**31  # Floats would not wrap around.
    if not (are_bytes and is_exact) or _scaled_axis(left) is not None or _scaled_axis(right) not in (None, b.ndim - 1):
        return None
    if _scaled_axis(right) is None:
        b_scale, b_zero_point = scalar(b_scale), optional_scalar(b_zero_point)
    dtype = dtype_of(op.outputs[0])
    return product(
        a, b, optional_scalar(a_zero_point), b_zero_point, scalar(cast(a_scale, dtype)) * cast(b_scale, dtype)
    )
