"""Activations, and products and convolutions with something fused into them."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, NotFoundError
from opreg.graph import Node, Tensor
from opreg.ops.onnx.calling import attrs_among, onnx_op
from opreg.ops.onnx.common import move_axis
from opreg.ops.onnx.distances import squared_distances
from opreg.ops.onnx.linalg import matrix_product
from opreg.ops.onnx.microsoft.common import computes, decomposes, plus
from opreg.ops.onnx.quantised_convolution import WINDOW_ATTRS

# The activations that ONNX Runtime fuses, with the names of their parameters in order.
_ACTIVATIONS = {
    **dict.fromkeys(("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "HardSwish"), ()),
    **dict.fromkeys(("LeakyRelu", "Elu", "ThresholdedRelu"), ("alpha",)),
    **dict.fromkeys(("HardSigmoid", "ScaledTanh", "ParametricSoftplus"), ("alpha", "beta")),
    "Selu": ("alpha", "gamma"),
    "Clip": ("min", "max"),
}


def _activated(x: Tensor, name: str, given: dict[str, float] | list[float]) -> Tensor:
    if not name:
        return x
    if name not in _ACTIVATIONS:
        raise NotFoundError(f"the activation must be one of {', '.join(_ACTIVATIONS)}, got {name!r}")
    names = _ACTIVATIONS[name]
    values = given if isinstance(given, list) else [given[key] for key in names if key in given]
    if len(values) < len(names):
        raise InvalidArgumentError(f"the activation {name} needs its {' and '.join(names)}")
    if name == "Clip":
        return raw.Minimum(raw.Maximum(x, values[0]), values[1])
    if name in ("ScaledTanh", "ParametricSoftplus"):
        return values[0] * (raw.Tanh if name == "ScaledTanh" else raw.Softplus)(values[1] * x)
    return onnx_op(name, x, **dict(zip(names, values, strict=False)))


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
    result = onnx_op("Gemm", *op.inputs, **attrs_among(op, "alpha beta transA transB"))
    given = {name: value for name in ("alpha", "beta", "gamma") if (value := op.attr(f"activation_{name}")) is not None}
    return _activated(result, op.attr("activation"), given)


@computes("FusedConv")
def fused_conv(op: Node) -> Tensor:
    *operands, addend = op.inputs
    result = plus(onnx_op("Conv", *operands, **attrs_among(op, WINDOW_ATTRS)), addend)
    return _activated(result, op.attr("activation"), op.attr("activation_params") or [])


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
