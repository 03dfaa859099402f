"""Activations, and products and convolutions with something fused into them."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.formats.onnx.fused_activations import fused_activation
from opreg.graph import Node, Tensor
from opreg.ops.onnx.calling import attrs_among, onnx_op
from opreg.ops.onnx.common import move_axis
from opreg.ops.onnx.distances import squared_distances
from opreg.ops.onnx.linalg import matrix_product
from opreg.ops.onnx.microsoft.common import computes, decomposes, plus
from opreg.ops.onnx.quantised_convolution import WINDOW_ATTRS


def _activated(op: Node, x: Tensor) -> Tensor:
    name, given = fused_activation(op.attrs)
    if name == "Clip":
        return raw.Minimum(raw.Maximum(x, given["min"]), given["max"])
    if name in ("ScaledTanh", "ParametricSoftplus"):
        return given["alpha"] * (raw.Tanh if name == "ScaledTanh" else raw.Softplus)(given["beta"] * x)
    return onnx_op(name, x, **given) if name else x


@computes("Gelu BiasGelu")
def gelu(op: Node) -> Tensor:
    return onnx_op("Gelu", plus(*op.inputs) if len(op.inputs) > 1 else op.inputs[0])


@computes("FastGelu")
def fast_gelu(op: Node) -> Tensor:
    return onnx_op("Gelu", plus(*op.inputs), approximate="tanh")


@computes("QuickGelu")
def quick_gelu(op: Node) -> Tensor:
    x: Tensor = op.inputs[0]
    return x * raw.Sigmoid(op.attr("alpha") * x)


@computes("GemmFastGelu")
def gemm_fast_gelu(op: Node) -> Tensor:
    x, w, bias = op.inputs
    return onnx_op("Gelu", plus(matrix_product(x, w), bias), approximate="tanh")


@computes("BiasSplitGelu")
def bias_split_gelu(op: Node) -> Tensor:
    left, right = raw.Split(-1, plus(*op.inputs), num_split=2)
    return left * onnx_op("Gelu", right)


@computes("BiasAdd")
def bias_add(op: Node) -> Tensor:
    x, bias, skip = op.inputs
    return plus(x + bias, skip)


@computes("FusedMatMul TransposeMatMul")
def fused_mat_mul(op: Node) -> Tensor:
    pairs = zip(op.inputs, "AB", strict=True)
    a, b = (move_axis(x, 0, -2) if op.attrs.get(f"transBatch{name}") else x for x, name in pairs)
    product = matrix_product(a, b, bool(op.attr("transA")), bool(op.attr("transB")))
    return product if op.attr("alpha") == 1 else raw.Mul(product, op.attr("alpha"))


@computes("FusedGemm")
def fused_gemm(op: Node) -> Tensor:
    return _activated(op, onnx_op("Gemm", *op.inputs, **attrs_among(op, "alpha beta transA transB")))


@computes("FusedConv")
def fused_conv(op: Node) -> Tensor:
    *operands, addend = op.inputs
    return _activated(op, plus(onnx_op("Conv", *operands, **attrs_among(op, WINDOW_ATTRS)), addend))


@computes("CDist")
def c_dist(op: Node) -> Tensor:
    squares = squared_distances(*op.inputs)
    return raw.Sqrt(squares) if op.attr("metric") == "euclidean" else squares


@computes("Inverse")
def inverse(op: Node) -> Tensor:
    return raw.MatrixInverse(op.inputs[0])


@decomposes("Trilu")
def trilu(op: Node) -> Tensor:
    return onnx_op("Trilu", *op.inputs, upper=op.attr("upper"))
