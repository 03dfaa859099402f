"""What TensorFlow keeps in `tf.linalg`."""

from opreg.ops.generating import eye
from opreg.ops.linalg import einsum, global_norm, l2_normalize, matmul, matvec, norm, normalize, tensordot
from opreg.ops.matrices import cholesky, det, diag, diag_part, inv, set_diag, solve, trace
from opreg.ops.selecting import band_part
from opreg.ops.shaping import adjoint, matrix_transpose

__all__ = [
    "adjoint", "band_part", "cholesky", "det", "diag", "diag_part", "einsum", "eye", "global_norm", "inv",
    "l2_normalize", "matmul", "matrix_transpose", "matvec", "norm", "normalize", "set_diag", "solve", "tensordot",
    "trace",
]  # fmt: skip
