"""Activations, and products and convolutions with something fused into them."""

from __future__ import annotations

from opreg.formats.onnx.fused_activations import fused_activation
from opreg.shape_fns.onnx.common import expect_single, expect_stretchable
from opreg.shape_fns.onnx.convolution import convolved
from opreg.shape_fns.onnx.microsoft.common import expect_dims, has, rule
from opreg.shape_fns.rules.math import matmul_shape, numpy_matmul_shape
from opreg.shapes import InferenceContext, Shape, equal


def _with_bias(c: InferenceContext, result: Shape, name: str = "bias") -> Shape:
    if has(c, name) and c.with_rank_at_least(result, 1).rank is not None:
        expect_dims(c, name, features=result[-1])
    return result


@rule("Gelu QuickGelu FastGelu BiasGelu")
def gelu_shape(c: InferenceContext) -> Shape:
    return _with_bias(c, c.input(0), "B" if has(c, "B") else "bias")


@rule("GemmFastGelu")
def gemm_fast_gelu_shape(c: InferenceContext) -> Shape:
    return _with_bias(c, numpy_matmul_shape(c, c.input("X"), c.input("W")))


@rule("BiasSplitGelu")
def bias_split_gelu_shape(c: InferenceContext) -> Shape:
    x = _with_bias(c, c.with_rank(c.input("X"), 3))
    c.require(equal(x[2] % 2, 0), f"the {x[2]} features of X do not split in two")
    return x[:2] + [x[2] // 2]


@rule("BiasAdd")
def bias_add_shape(c: InferenceContext) -> Shape:
    return _with_bias(c, c.merge(c.with_rank(c.input("X"), 3), Shape(c.input("skip")), "the shapes of X and skip"))


@rule("FusedMatMul TransposeMatMul")
def fused_mat_mul_shape(c: InferenceContext) -> Shape:
    def operand(name: str) -> Shape:
        x: Shape = c.input(name)
        if c.attr(f"transBatch{name}", 0) and x.rank is not None:
            x = c.with_rank_at_least(x, 3)[1:-1] + [x[0], x[-1]]
        return x[:-2] + [x[-1], x[-2]] if c.attr(f"trans{name}") and (x.rank or 0) > 1 else x

    a, b = operand("A"), operand("B")
    if (c.attr("transBatchA", 0) or c.attr("transBatchB", 0)) and a.rank is not None and b.rank is not None:
        c.require(a.rank == b.rank, f"to transpose a batch, A and B must have one rank, got {a.rank} and {b.rank}")
    return numpy_matmul_shape(c, a, b)


@rule("FusedGemm")
def gemm_shape(c: InferenceContext) -> Shape:
    fused_activation(c.attrs)
    a, b = c.with_rank(c.input("A"), 2), c.with_rank(c.input("B"), 2)
    result = matmul_shape(c, a, b, bool(c.attr("transA")), bool(c.attr("transB")))
    expect_stretchable(c, "C", result)
    return result


@rule("FusedConv")
def fused_conv_shape(c: InferenceContext) -> Shape:
    fused_activation(c.attrs)
    result = convolved(c, c.input("X"), c.input("W"))
    return c.merge(result, Shape(c.input("Z")), "the shapes of the convolution and of Z") if has(c, "Z") else result


@rule("CDist")
def c_dist_shape(c: InferenceContext) -> Shape:
    a, b = c.with_rank(c.input("A"), 2), c.with_rank(c.input("B"), 2)
    c.merge(a[1], b[1], "the numbers of features in A and B")
    return Shape([a[0], b[0]])


@rule("Inverse")
def inverse_shape(c: InferenceContext) -> Shape:
    x = c.with_rank_at_least(c.input("X"), 2)
    c.merge(x[-2], x[-1], "the rows and columns of a square matrix")
    return x


@rule("Trilu")
def trilu_shape(c: InferenceContext) -> Shape:
    expect_single(c, "k")
    return c.with_rank_at_least(c.input("X"), 2)
