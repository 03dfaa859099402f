"""Matrix products."""

from __future__ import annotations

from opreg.shape_fns.onnx.common import expect, expect_stretchable, rule
from opreg.shape_fns.rules.math import einsum_shape, matmul_shape, numpy_matmul_shape
from opreg.shapes import InferenceContext, Shape

_FIRST_BATCHED_GEMM = 29


@rule("MatMul")
def mat_mul_shape(c: InferenceContext) -> Shape:
    return numpy_matmul_shape(c, c.input(0), c.input(1))


@rule("Gemm")
def gemm_shape(c: InferenceContext) -> Shape:
    a, b = c.input("A"), c.with_rank(c.input("B"), 2)
    if c.version < _FIRST_BATCHED_GEMM:
        if a.rank == 1:
            c.warn(f"the spec wants a matrix for A, but it has the shape {a}; ONNX Runtime takes it as one row")
        a = c.with_rank([1] + a if a.rank == 1 else a, 2)
    if c.attr("transA") and (a.rank or 0) > 1:
        a = a[:-2] + [a[-1], a[-2]]
    result = numpy_matmul_shape(c, a, b[::-1] if c.attr("transB") else b)
    expect_stretchable(c, "C", result)
    return result


@rule("Einsum")
def einsum(c: InferenceContext) -> Shape:
    return einsum_shape(c, c.attr("equation"), c.input(0), labels_broadcast=True)


@rule("Det")
def det_shape(c: InferenceContext) -> Shape:
    shape = c.with_rank_at_least(c.input(0), 2)
    c.merge(shape[-2], shape[-1], "the rows and columns of a square matrix")
    return shape[:-2]


@rule("GroupedMatMul")
def grouped_mat_mul_shape(c: InferenceContext) -> Shape:
    weights = c.with_rank(c.input("weights"), 3)
    rows, columns = matmul_shape(c, c.with_rank(c.input("input"), 2), weights[1:], False, bool(c.attr("transB")))
    expect(c, "bias", [weights[0], columns])
    return expect(c, "group_indices", [rows, c.with_rank(c.input("group_indices"), 2)[1]]) + [columns]
