"""Diagonals, inverses, determinants and linear systems."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shape_fns.rules.math import matmul_shape
from opreg.shapes import InferenceContext, Shape, dim_min


@shape_fn("MatrixDiag")
def matrix_diag_shape(c: InferenceContext) -> Shape:
    shape = c.with_rank_at_least(c.input("diagonal"), 1)
    return shape + shape[-1:]


@shape_fn("MatrixDiagPart")
def matrix_diag_part_shape(c: InferenceContext) -> Shape:
    shape = c.with_rank_at_least(c.input("input"), 2)
    return shape if shape.rank is None else shape[:-2] + [dim_min(shape[-2], shape[-1])]


@shape_fn("MatrixSetDiag")
def matrix_set_diag_shape(c: InferenceContext) -> Shape:
    c.merge(matrix_diag_part_shape(c), c.input("diagonal"), "the shapes of the old diagonal and the new one")
    shape: Shape = c.input("input")
    return shape


@shape_fn("MatrixInverse")
@shape_fn("MatrixCofactors")
@shape_fn("Cholesky")
def square_shape(c: InferenceContext) -> Shape:
    shape = c.with_rank_at_least(c.input(0), 2)
    if shape.rank is None:
        return shape
    return shape[:-2] + [c.merge(shape[-2], shape[-1], f"the rows and columns of {shape}")] * 2


@shape_fn("MatrixDeterminant")
def determinant_shape(c: InferenceContext) -> Shape:
    return square_shape(c)[:-2]


@shape_fn("MatrixSolve")
def matrix_solve_shape(c: InferenceContext) -> Shape:
    return matmul_shape(c, square_shape(c), c.input("rhs"))
