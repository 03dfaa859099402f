"""Diagonals, inverses, determinants and linear systems, for stacks of matrices."""

from __future__ import annotations

from typing import Any

from opreg import raw_ops
from opreg.graph import Node
from opreg.ops.array_tools import sizes_of
from opreg.ops.broadcasting import unbroadcast
from opreg.registry import gradient, register_op

__all__: list[str] = []

_TYPE = "T: {float, double, complex64, complex128}"
_SQUARE = "input: T  # `[..., n, n]`"
_ADJOINT = "adjoint: bool = false  # Whether to take the conjugate transpose of the matrix first."

register_op(
    "MatrixDiag", ["diagonal: T"], ["output: T"], ["T: type"], doc="Square matrices with these diagonals, else zero."
)
register_op("MatrixDiagPart", ["input: T"], ["diagonal: T"], ["T: type"], doc="The main diagonal of each matrix.")
register_op(
    "MatrixSetDiag",
    ["input: T  # `[..., m, n]`", "diagonal: T  # `[..., min(m, n)]`"],
    ["output: T"],
    ["T: type"],
    doc="Each matrix with a new main diagonal.",
)
register_op(
    "MatrixInverse", [_SQUARE], ["output: T"], [_ADJOINT, _TYPE], doc="The inverses. A singular matrix is an error."
)
register_op(
    "MatrixSolve",
    ["matrix: T  # `[..., n, n]`", "rhs: T  # `[..., n, k]`; the leading dims broadcast."],
    ["output: T"],
    [_ADJOINT, _TYPE],
    doc="The solutions of `matrix @ output = rhs`. A singular matrix is an error.",
)
register_op("MatrixDeterminant", [_SQUARE], ["output: T"], [_TYPE], doc="The determinants.")
register_op(
    "MatrixCofactors",
    [_SQUARE],
    ["output: T"],
    ["T: {float, double}"],
    doc="The gradient of the determinant, which exists for singular matrices too.",
)
register_op(
    "Cholesky",
    [_SQUARE],
    ["output: T"],
    [_TYPE],
    doc="The lower triangles with `output @ adjoint(output) = input`. It reads the lower triangle of `input`, which "
    "must be positive definite.",
)


@gradient("MatrixDiag")
def matrix_diag_grad(op: Node, grad: Any) -> Any:
    return raw_ops.MatrixDiagPart(grad)


@gradient("MatrixDiagPart")
def matrix_diag_part_grad(op: Node, grad: Any) -> Any:
    return raw_ops.MatrixSetDiag(raw_ops.ZerosLike(op.inputs[0]), grad)


@gradient("MatrixSetDiag")
def matrix_set_diag_grad(op: Node, grad: Any) -> Any:
    return raw_ops.MatrixSetDiag(grad, raw_ops.ZerosLike(op.inputs[1])), raw_ops.MatrixDiagPart(grad)


@gradient("MatrixInverse")
def matrix_inverse_grad(op: Node, grad: Any) -> Any:
    inverse, is_adjoint = op.outputs[0], op.attr("adjoint")
    right = raw_ops.BatchMatMulV2(grad, inverse, adj_x=is_adjoint, adj_y=not is_adjoint)
    return -raw_ops.BatchMatMulV2(inverse, right, adj_x=not is_adjoint)


@gradient("MatrixSolve")
def matrix_solve_grad(op: Node, grad: Any) -> Any:
    (matrix, rhs), is_adjoint = op.inputs, op.attr("adjoint")
    d_rhs = raw_ops.MatrixSolve(matrix, grad, adjoint=not is_adjoint)
    factors = (op.outputs[0], d_rhs) if is_adjoint else (d_rhs, op.outputs[0])
    return unbroadcast(-raw_ops.BatchMatMulV2(*factors, adj_y=True), matrix), unbroadcast(d_rhs, rhs)


@gradient("MatrixDeterminant")
def determinant_grad(op: Node, grad: Any) -> Any:
    return grad[..., None, None] * raw_ops.MatrixCofactors(op.inputs[0])


@gradient("MatrixCofactors")
def cofactors_grad(op: Node, grad: Any) -> Any:
    """Row i of the cofactors ignores row i of the matrix, and is linear in each other row."""
    (x,) = op.inputs
    steps = raw_ops.Range(0, sizes_of(x)[-1], 1)
    is_replaced = raw_ops.Equal(steps[:, None, None], steps[:, None])
    variants = raw_ops.SelectV2(is_replaced, grad[..., None, :, :], x[..., None, :, :])
    return raw_ops.Sum(raw_ops.SelectV2(is_replaced, 0, raw_ops.MatrixCofactors(variants)), -3)


def _with_half_diagonal(x: Any) -> Any:
    """The lower triangle."""
    return raw_ops.MatrixSetDiag(raw_ops.MatrixBandPart(x, -1, 0), raw_ops.MatrixDiagPart(x) * 0.5)


@gradient("Cholesky")
def cholesky_grad(op: Node, grad: Any) -> Any:
    """After Murray, "Differentiation of the Cholesky decomposition". The upper triangle is never read, so gets 0."""
    factor = op.outputs[0]
    inverse = raw_ops.MatrixInverse(factor)
    middle = _with_half_diagonal(raw_ops.BatchMatMulV2(factor, grad, adj_x=True))
    full = raw_ops.BatchMatMulV2(inverse, raw_ops.BatchMatMulV2(middle, inverse), adj_x=True)
    return _with_half_diagonal(full + raw_ops.Einsum([full], equation="...ij->...ji"))


def diag(diagonal: Any, name: str | None = None) -> Any:
    """Square matrices with the vectors in `diagonal` on their diagonals."""
    return raw_ops.MatrixDiag(diagonal, name=name)


def diag_part(input: Any, name: str | None = None) -> Any:
    """The main diagonal of the last two axes."""
    return raw_ops.MatrixDiagPart(input, name=name)


def set_diag(input: Any, diagonal: Any, name: str | None = None) -> Any:
    """`input` with `diagonal` as the main diagonal of its last two axes."""
    return raw_ops.MatrixSetDiag(input, diagonal, name=name)


def trace(x: Any, name: str | None = None) -> Any:
    """The sum of the main diagonal of the last two axes."""
    return raw_ops.Sum(raw_ops.MatrixDiagPart(x), -1, name=name)


def inv(input: Any, adjoint: bool = False, name: str | None = None) -> Any:
    """The inverse of each square matrix, or of its conjugate transpose."""
    return raw_ops.MatrixInverse(input, adjoint=adjoint, name=name)


def solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Any:
    """The `x` with `matrix @ x = rhs`, where `rhs` is `[..., n, k]`."""
    return raw_ops.MatrixSolve(matrix, rhs, adjoint=adjoint, name=name)


def det(input: Any, name: str | None = None) -> Any:
    """The determinant of each square matrix."""
    return raw_ops.MatrixDeterminant(input, name=name)


def cholesky(input: Any, name: str | None = None) -> Any:
    """The lower triangular factor of each positive definite matrix."""
    return raw_ops.Cholesky(input, name=name)
