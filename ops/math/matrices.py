"""Diagonals, inverses, determinants and linear systems, for stacks of matrices."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.graph import Dense, Node, Tensor, TensorLike
from opreg.ops.array_tools import sizes_of
from opreg.ops.math.broadcasting import unbroadcast
from opreg.ops.types import Gradients
from opreg.registry import declare_op, gradient

__all__: list[str] = []

_TYPE = "T: {float, double, complex64, complex128}"
_SQUARE = "input: T  # `[..., n, n]`"
_ADJOINT = "adjoint: bool = false  # Whether to take the conjugate transpose of the matrix first."

declare_op(
    "MatrixDiag", ["diagonal: T"], ["output: T"], ["T: type"], doc="Square matrices with these diagonals, else zero."
)
declare_op("MatrixDiagPart", ["input: T"], ["diagonal: T"], ["T: type"], doc="The main diagonal of each matrix.")
declare_op(
    "MatrixSetDiag",
    ["input: T  # `[..., m, n]`", "diagonal: T  # `[..., min(m, n)]`"],
    ["output: T"],
    ["T: type"],
    doc="Each matrix with a new main diagonal.",
)
declare_op(
    "MatrixInverse", [_SQUARE], ["output: T"], [_ADJOINT, _TYPE], doc="The inverses. A singular matrix is an error."
)
declare_op(
    "MatrixSolve",
    ["matrix: T  # `[..., n, n]`", "rhs: T  # `[..., n, k]`; the leading dims broadcast."],
    ["output: T"],
    [_ADJOINT, _TYPE],
    doc="The solutions of `matrix @ output = rhs`. A singular matrix is an error.",
)
declare_op("MatrixDeterminant", [_SQUARE], ["output: T"], [_TYPE], doc="The determinants.")
declare_op(
    "MatrixCofactors",
    [_SQUARE],
    ["output: T"],
    ["T: {float, double}"],
    doc="The gradient of the determinant, which exists for singular matrices too.",
)
declare_op(
    "Cholesky",
    [_SQUARE],
    ["output: T"],
    [_TYPE],
    doc="The lower triangles with `output @ adjoint(output) = input`. It reads the lower triangle of `input`, which "
    "must be positive definite.",
)


@gradient("MatrixDiag")
def matrix_diag_grad(op: Node, grad: Tensor) -> Gradients:
    return raw.MatrixDiagPart(grad)


@gradient("MatrixDiagPart")
def matrix_diag_part_grad(op: Node, grad: Tensor) -> Gradients:
    return raw.MatrixSetDiag(raw.ZerosLike(op.inputs[0]), grad)


@gradient("MatrixSetDiag")
def matrix_set_diag_grad(op: Node, grad: Tensor) -> Gradients:
    return raw.MatrixSetDiag(grad, raw.ZerosLike(op.inputs[1])), raw.MatrixDiagPart(grad)


@gradient("MatrixInverse")
def matrix_inverse_grad(op: Node, grad: Tensor) -> Gradients:
    inverse, is_adjoint = op.outputs[0], op.attr("adjoint")
    right = raw.BatchMatMulV2(grad, inverse, adj_x=is_adjoint, adj_y=not is_adjoint)
    return -raw.BatchMatMulV2(inverse, right, adj_x=not is_adjoint)


@gradient("MatrixSolve")
def matrix_solve_grad(op: Node, grad: Tensor) -> Gradients:
    (matrix, rhs), is_adjoint = op.inputs, op.attr("adjoint")
    d_rhs = raw.MatrixSolve(matrix, grad, adjoint=not is_adjoint)
    factors = (op.outputs[0], d_rhs) if is_adjoint else (d_rhs, op.outputs[0])
    return unbroadcast(-raw.BatchMatMulV2(*factors, adj_y=True), matrix), unbroadcast(d_rhs, rhs)


@gradient("MatrixDeterminant")
def determinant_grad(op: Node, grad: Tensor) -> Gradients:
    return grad[..., None, None] * raw.MatrixCofactors(op.inputs[0])


@gradient("MatrixCofactors")
def cofactors_grad(op: Node, grad: Tensor) -> Gradients:
    """Row i of the cofactors ignores row i of the matrix, and is linear in each other row."""
    (x,) = op.inputs
    steps = raw.Range(0, sizes_of(x)[-1], 1)
    is_replaced = raw.Equal(steps[:, None, None], steps[:, None])
    variants = raw.SelectV2(is_replaced, grad[..., None, :, :], x[..., None, :, :])
    return raw.Sum(raw.SelectV2(is_replaced, 0, raw.MatrixCofactors(variants)), -3)


def _with_half_diagonal(x: TensorLike) -> Dense:
    """The lower triangle."""
    return raw.MatrixSetDiag(raw.MatrixBandPart(x, -1, 0), raw.MatrixDiagPart(x) * 0.5)


@gradient("Cholesky")
def cholesky_grad(op: Node, grad: Tensor) -> Gradients:
    """After Murray, "Differentiation of the Cholesky decomposition". The upper triangle is never read, so gets 0."""
    factor = op.outputs[0]
    inverse = raw.MatrixInverse(factor)
    middle = _with_half_diagonal(raw.BatchMatMulV2(factor, grad, adj_x=True))
    full = raw.BatchMatMulV2(inverse, raw.BatchMatMulV2(middle, inverse), adj_x=True)
    return _with_half_diagonal(full + raw.Einsum([full], equation="...ij->...ji"))


def diag(diagonal: TensorLike, name: str | None = None) -> Dense:
    """Square matrices with the vectors in `diagonal` on their diagonals."""
    return raw.MatrixDiag(diagonal, name=name)


def diag_part(input: TensorLike, name: str | None = None) -> Dense:
    """The main diagonal of the last two axes."""
    return raw.MatrixDiagPart(input, name=name)


def set_diag(input: TensorLike, diagonal: TensorLike, name: str | None = None) -> Dense:
    """`input` with `diagonal` as the main diagonal of its last two axes."""
    return raw.MatrixSetDiag(input, diagonal, name=name)


def trace(x: TensorLike, name: str | None = None) -> Dense:
    """The sum of the main diagonal of the last two axes."""
    return raw.Sum(raw.MatrixDiagPart(x), -1, name=name)


def inv(input: TensorLike, adjoint: bool = False, name: str | None = None) -> Dense:
    """The inverse of each square matrix, or of its conjugate transpose."""
    return raw.MatrixInverse(input, adjoint=adjoint, name=name)


def solve(matrix: TensorLike, rhs: TensorLike, adjoint: bool = False, name: str | None = None) -> Dense:
    """The `x` with `matrix @ x = rhs`, where `rhs` is `[..., n, k]`."""
    return raw.MatrixSolve(matrix, rhs, adjoint=adjoint, name=name)


def det(input: TensorLike, name: str | None = None) -> Dense:
    """The determinant of each square matrix."""
    return raw.MatrixDeterminant(input, name=name)


def cholesky(input: TensorLike, name: str | None = None) -> Dense:
    """The lower triangular factor of each positive definite matrix."""
    return raw.Cholesky(input, name=name)
