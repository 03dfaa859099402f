"""Products, diagonals, linear systems and the Fourier transform."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import as_int64
from opreg.ops.export.calling import converted, form, formula, onnx
from opreg.ops.export.common import (
    Int,
    arange,
    branch,
    concat,
    count,
    cut,
    expand_dims,
    filled,
    loop,
    rank,
    reshaped,
    shape,
    size,
    take,
    where,
    zeros,
)
from opreg.ops.onnx.common import dtype_of, move_axis, widened, zero_of
from opreg.shapes.einsum import join_equation, spell_out


def _transposed(x: Tensor, is_wanted: bool = True) -> Tensor:
    return move_axis(x, rank(x) - 1, -2) if is_wanted else x


@form("MatMul")
def matmul(op: Node) -> Tensor:
    a, b = (
        raw.Transpose(x, [1, 0]) if op.attr(f"transpose_{name}") else x for name, x in zip("ab", op.inputs, strict=True)
    )
    return onnx("MatMul", a, b)


@form("BatchMatMulV2")
def batch_matmul(op: Node) -> Tensor:
    x, y = op.inputs
    return onnx("MatMul", _transposed(x, op.attr("adj_x")), _transposed(y, op.attr("adj_y")))


@form("Einsum")
def einsum(op: Node) -> Tensor:
    """Runtimes differ on an ellipsis that stands for several ranks, so it is spelled out."""
    (inputs,) = op.inputs
    terms, output = spell_out(op.attr("equation"), list(map(rank, inputs)))
    return onnx("Einsum", inputs, equation=join_equation(terms, output))


def _steps_below_diagonal(rows: Int, columns: Int) -> Tensor:
    return expand_dims(arange(rows), 1) - arange(columns)


def _is_diagonal(x: Tensor) -> Tensor:
    return raw.Equal(_steps_below_diagonal(size(x, -2), size(x, -1)), 0)


def _identity_like(x: Tensor) -> Tensor:
    return filled(converted(_is_diagonal(x), dtype_of(x)), shape(x))


@form("MatrixBandPart")
def band_part(op: Node) -> Tensor:
    x, lower, upper = op.inputs[0], as_int64(op.inputs[1]), as_int64(op.inputs[2])
    below = _steps_below_diagonal(size(x, -2), size(x, -1))
    return where(((lower < 0) | (below <= lower)) & ((upper < 0) | (-below <= upper)), x, zero_of(x))


@form("MatrixDiagPart")
def diag_part(op: Node) -> Tensor:
    (x,) = op.inputs
    rows, columns = as_int64(size(x, -2)), size(x, -1)
    return take(reshaped(x, shape(x, 0, -2), rows * columns), arange(raw.Minimum(rows, columns)) * (columns + 1), -1)


@form("MatrixSetDiag")
def set_diag(op: Node) -> Tensor:
    x, diagonal = op.inputs
    padded = concat(diagonal, zeros(x, shape(diagonal, 0, -1), size(x, -1) - size(diagonal, -1)), axis=-1)
    return where(_is_diagonal(x), expand_dims(padded, -2), x)


formula(
    "MatrixDiag", lambda diagonal: raw.MatrixSetDiag(zeros(diagonal, shape(diagonal), size(diagonal, -1)), diagonal)
)


def _eliminate(matrix: Tensor, rhs: Tensor) -> tuple[Tensor, Tensor]:
    """The solution and the determinant, by Gauss-Jordan elimination with the largest pivot of each column."""
    length, axis = size(matrix, -1), rank(matrix) - 2
    rows = arange(length)

    def one_column(k: Tensor, system: Tensor, determinant: Tensor) -> list[Tensor | bool]:
        best = expand_dims(onnx("ArgMax", where(rows < k, -1, abs(take(system, k, -1))), axis=axis, keepdims=0), -1)
        order = where(raw.Equal(rows, k), best, where(raw.Equal(rows, best), k, rows))
        system = onnx("GatherElements", system, filled(expand_dims(order, -1), shape(system)), axis=axis)
        pivot_row = cut(system, k, k + 1, axis)
        pivot = cut(pivot_row, k, k + 1, -1)
        pivot_row = pivot_row / where(raw.Equal(pivot, 0), 1, pivot)  # A singular matrix has the determinant 0.
        system = where(expand_dims(raw.Equal(rows, k), 1), pivot_row, system - cut(system, k, k + 1, -1) * pivot_row)
        return [True, system, determinant * where(expand_dims(raw.Equal(best, k), -1), pivot, -pivot)]

    ones = filled(np.ones((), matrix.dtype), shape(matrix, 0, -2), [1, 1])
    system, determinant = loop(length, True, [concat(matrix, rhs, axis=-1), ones], one_column)
    return cut(system, length, axis=-1), reshaped(determinant, shape(matrix, 0, -2))


@form("MatrixSolve")
def solve(op: Node) -> Tensor:
    matrix, rhs = op.inputs
    batch = raw.BroadcastArgs(shape(matrix, 0, -2), shape(rhs, 0, -2))
    matrix, rhs = (filled(x, batch, shape(x, -2)) for x in (_transposed(matrix, op.attr("adjoint")), rhs))
    return _eliminate(matrix, rhs)[0]


form("MatrixInverse")(
    lambda op: raw.MatrixSolve(op.inputs[0], _identity_like(op.inputs[0]), adjoint=op.attr("adjoint"))
)
formula("MatrixDeterminant", lambda x: _eliminate(x, cut(x, 0, 0, -1))[1])


@form("MatrixCofactors")
def cofactors(op: Node) -> Tensor:
    """Cofactor `i, j` is the determinant with unit vector `j` for row `i`. Unlike the inverse, it always exists."""
    (x,) = op.inputs
    is_diagonal = _is_diagonal(x)
    units = expand_dims(converted(is_diagonal, x.dtype), 1)
    return raw.MatrixDeterminant(where(expand_dims(is_diagonal, 1, 3), units, expand_dims(x, -4, -3)))


@form("Cholesky")
def cholesky(op: Node) -> Tensor:
    (x,) = op.inputs
    positions = arange(size(x, -1))

    def one_column(k: Tensor, rest: Tensor, factor: Tensor) -> list[Tensor | bool]:
        column = where(positions < k, 0, take(rest, k, -1))
        column = expand_dims(column / raw.Sqrt(cut(column, k, k + 1, -1)), -1)
        return [True, rest - column * _transposed(column), where(raw.Equal(positions, k), column, factor)]

    return loop(size(x, -1), True, [x, raw.ZerosLike(x)], one_column)[1]


@form("PairedFFT")
def paired_fft(op: Node) -> Tensor:
    (x,) = op.inputs

    def transform() -> Tensor:
        signals = expand_dims(widened(x), 0)  # ONNX demands a batch axis.
        return converted(take(onnx("DFT", signals, None, np.int64(-2), inverse=int(op.attr("inverse"))), 0), x.dtype)

    return branch(count(x) > 0, transform, lambda: x)
