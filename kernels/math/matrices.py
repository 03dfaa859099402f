"""Diagonals, inverses, determinants and linear systems."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from opreg.errors import InvalidArgumentError
from opreg.kernels.common import reference, zeros
from opreg.schema.arrays import Array


def _with_diagonal(output: Array, diagonal: Array) -> Array:
    steps = np.arange(diagonal.shape[-1])
    output[..., steps, steps] = diagonal
    return output


@reference("MatrixDiag")
def matrix_diag(diagonal: Array) -> Array:
    return _with_diagonal(zeros(diagonal.shape + diagonal.shape[-1:], diagonal.dtype), diagonal)


@reference("MatrixDiagPart")
def matrix_diag_part(input: Array) -> Array:
    return input.diagonal(0, -2, -1).copy()


@reference("MatrixSetDiag")
def matrix_set_diag(input: Array, diagonal: Array) -> Array:
    return _with_diagonal(input.copy(), diagonal)


def _lapack(function: Callable[..., Any], problem: str, *arrays: Array) -> Any:
    try:
        return function(*arrays)
    except np.linalg.LinAlgError:
        raise InvalidArgumentError(f"a matrix is {problem}") from None


@reference("MatrixInverse")
def matrix_inverse(input: Array, *, adjoint: bool) -> Any:
    return _lapack(np.linalg.inv, "singular", input.mT.conj() if adjoint else input)


@reference("MatrixSolve")
def matrix_solve(matrix: Array, rhs: Array, *, adjoint: bool) -> Any:
    return _lapack(np.linalg.solve, "singular", matrix.mT.conj() if adjoint else matrix, rhs)


@reference("MatrixDeterminant")
def determinant(input: Array) -> Any:
    return np.linalg.det(input)


@reference("MatrixCofactors")
def cofactors(input: Array) -> Any:
    is_finite = np.isfinite(input).all((-2, -1), keepdims=True)
    left, scales, right = np.linalg.svd(np.where(is_finite, input, 0))
    products_of_others = np.where(np.eye(input.shape[-1], dtype=bool), 1, scales[..., None, :]).prod(-1)
    signs = np.linalg.det(left @ right)[..., None, None]
    return np.where(is_finite, signs * (left * products_of_others[..., None, :]) @ right, np.nan)


@reference("Cholesky")
def cholesky(input: Array) -> Any:
    return _lapack(np.linalg.cholesky, "not positive definite", input)
