"""Matrix products and contractions."""

from __future__ import annotations

from opreg.errors import InvalidArgumentError
from opreg.registry import shape_fn
from opreg.shape_fns.rules import math as rules
from opreg.shapes import InferenceContext, Shape


@shape_fn("MatMul")
def matmul_shape(c: InferenceContext) -> Shape:
    a, b = c.with_rank(c.input("a"), 2), c.with_rank(c.input("b"), 2)
    return rules.matmul_shape(c, a, b, c.attr("transpose_a"), c.attr("transpose_b"))


@shape_fn("BatchMatMulV2")
def batch_matmul_shape(c: InferenceContext) -> Shape:
    return rules.matmul_shape(c, c.input("x"), c.input("y"), c.attr("adj_x"), c.attr("adj_y"))


@shape_fn("Einsum")
def einsum_shape(c: InferenceContext) -> Shape:
    equation = c.attr("equation")
    if "->" not in equation:
        raise InvalidArgumentError(f"the equation {equation!r} needs `->` and the labels of the result")
    return rules.einsum_shape(c, equation, c.input("inputs"))
