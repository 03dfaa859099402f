"""The integer products, and the QLinear ops: each a float op between a dequantisation and a quantisation."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.onnx import quantisation
from opreg.ops.onnx.calling import attrs_among, named_inputs, onnx_op
from opreg.ops.onnx.common import FLOAT32, cast, dtype_of, move_axis, reshape, scalar, shape_of
from opreg.ops.onnx.microsoft.common import plus, quantised
from opreg.ops.onnx.quantisation import dequantise, optional_scalar, product, quantise_dynamically, saturate
from opreg.ops.onnx.quantised_convolution import WINDOW_ATTRS, q_linear_conv
from opreg.ops.onnx.recurrent import lstm

_FIRST_ONE_AXIS_SOFTMAX = 13

quantised("QuantizeLinear")(quantisation.quantize_linear)
quantised("DequantizeLinear")(quantisation.dequantize_linear)
quantised("QLinearConv")(q_linear_conv)


def _floats(x: Tensor, scale: Tensor, zero_point: Tensor | None) -> Tensor:
    return dequantise(x, scalar(scale), optional_scalar(zero_point))


def _bytes(op: Node, result: Tensor, scale: Tensor, zero_point: Tensor | None) -> Tensor:
    return saturate(result / scalar(scale), optional_scalar(zero_point), dtype_of(op.outputs[0]))


def _float_op(op: Node) -> str:
    return op.type.rpartition("::QLinear")[2]


@quantised("QLinearAdd QLinearMul")
def q_linear_binary(op: Node) -> Tensor:
    return _bytes(op, onnx_op(_float_op(op), _floats(*op.inputs[:3]), _floats(*op.inputs[3:6])), *op.inputs[6:])


@quantised("QLinearWhere")
def q_linear_where(op: Node) -> Tensor:
    return _bytes(op, raw.SelectV2(op.inputs[0], _floats(*op.inputs[1:4]), _floats(*op.inputs[4:7])), *op.inputs[7:])


@quantised("QLinearConcat")
def q_linear_concat(op: Node) -> Tensor:
    scale, zero_point, flat = op.inputs
    parts = [_bytes(op, _floats(*flat[start : start + 3]), scale, zero_point) for start in range(0, len(flat), 3)]
    return raw.ConcatV2(parts, op.attr("axis")) if len(parts) > 1 else parts[0]


def _average_of_whole_windows(op: Node, x: Tensor) -> Tensor:
    """Unlike AveragePool, this op also counts the part of a window that hangs over the padding."""
    kernel, rank = op.attr("kernel_shape"), len(x.shape) - 2
    pads = (op.attr("auto_pad") != "VALID" and op.attr("pads")) or [0] * (2 * rank)
    padded = raw.Pad(x, [[0, 0], [0, 0], *([pads[i], pads[rank + i] + kernel[i]] for i in range(rank))])
    counts = op.outputs[0].shape[1:-1] if op.attr("channels_last") else op.outputs[0].shape[2:]
    averages = onnx_op("AveragePool", padded, **attrs_among(op, "kernel_shape strides"))
    return raw.Slice(averages, [0] * (rank + 2), [-1, -1, *counts])


@quantised("QLinearSigmoid QLinearLeakyRelu QLinearAveragePool QLinearGlobalAveragePool")
def q_linear_unary(op: Node) -> Tensor:
    x, is_last = _floats(*op.inputs[:3]), op.attrs.get("channels_last")
    x, given = move_axis(x, -1, 1) if is_last else x, attrs_among(op, f"alpha {WINDOW_ATTRS}")
    if given.get("ceil_mode") and given.get("count_include_pad") and not op.attr("auto_pad").startswith("SAME"):
        result = _average_of_whole_windows(op, x)
    else:
        result = onnx_op(_float_op(op), x, **given)
    return _bytes(op, move_axis(result, 1, -1) if is_last else result, *op.inputs[3:])


@quantised("QLinearSoftmax")
def q_linear_softmax(op: Node) -> Tensor:
    x, axis = _floats(*op.inputs[:3]), op.attr("axis")
    if op.attr("opset") >= _FIRST_ONE_AXIS_SOFTMAX:
        return _bytes(op, onnx_op("Softmax", x, axis=axis), *op.inputs[3:])
    return _bytes(op, reshape(raw.Softmax(onnx_op("Flatten", x, axis=axis)), shape_of(x)), *op.inputs[3:])


@quantised("QLinearReduceMean")
def q_linear_reduce_mean(op: Node) -> Tensor:
    x = _floats(*op.inputs[:3])
    mean = raw.Mean(x, op.attr("axes") or list(range(len(x.shape))), keep_dims=bool(op.attr("keepdims")))
    return _bytes(op, mean, *op.inputs[3:])


@quantised("NhwcMaxPool")
def nhwc_max_pool(op: Node) -> Tensor:
    return move_axis(onnx_op("MaxPool", move_axis(op.inputs[0], -1, 1), **attrs_among(op, WINDOW_ATTRS)), 1, -1)


@quantised("QGemm")
def q_gemm(op: Node) -> Tensor:
    a, a_scale, a_zero_point, b, b_scale, b_zero_point, bias, y_scale, y_zero_point = op.inputs
    a, b = (move_axis(x, 0, 1) if op.attr(name) else x for x, name in ((a, "transA"), (b, "transB")))
    sums = cast(plus(product(a, b, a_zero_point, b_zero_point), bias), FLOAT32)
    scale = op.attr("alpha") * scalar(a_scale) * b_scale
    if y_scale is None:
        return raw.Mul(sums, scale)
    return saturate(sums * (scale / scalar(y_scale)), scalar(y_zero_point), y_zero_point.dtype)


def _with_bias(result: Tensor, bias: Tensor | None) -> Tensor:
    return result if bias is None else result + reshape(cast(bias, FLOAT32), [-1])


def _dynamic_product(b: Tensor, b_scale: Tensor, b_zero_point: Tensor | None, x: Tensor) -> Tensor:
    a, a_scale, a_zero_point = quantise_dynamically(x)
    return product(a, b, a_zero_point, b_zero_point, a_scale * b_scale)


@quantised("MatMulIntegerToFloat")
def mat_mul_integer_to_float(op: Node) -> Tensor:
    a, b, a_scale, b_scale, a_zero_point, b_zero_point, bias = op.inputs
    result = product(a, b, a_zero_point, b_zero_point, cast(a_scale, FLOAT32) * cast(b_scale, FLOAT32))
    return cast(_with_bias(result, bias), a_scale.dtype)


@quantised("DynamicQuantizeMatMul")
def dynamic_quantize_mat_mul(op: Node) -> Tensor:
    x, b, b_scale, b_zero_point, bias = op.inputs
    return _with_bias(_dynamic_product(b, b_scale, b_zero_point, x), bias)


@quantised("DynamicQuantizeLSTM")
def dynamic_quantize_lstm(op: Node) -> list[Tensor]:
    given, as_lstm = named_inputs(op), copy.copy(op)
    as_lstm.inputs = (given["X"], move_axis(given["W"], 1, 2), move_axis(given["R"], 1, 2), *op.inputs[3:])

    def multiplier(name: str, direction: int) -> Callable[[Tensor], Tensor]:
        return partial(_dynamic_product, *(given[name + part][direction] for part in ("", "_scale", "_zero_point")))

    return lstm(as_lstm, multiplier)
