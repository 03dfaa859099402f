"""What TensorFlow keeps in `tf.linalg`."""

from opreg.ops.array.generating import eye
from opreg.ops.array.selecting import band_part
from opreg.ops.array.shaping import adjoint, matrix_transpose
from opreg.ops.math.linalg import einsum, global_norm, l2_normalize, matmul, matvec, norm, normalize, tensordot
from opreg.ops.math.matrices import cholesky, det, diag, diag_part, inv, set_diag, solve, trace

__all__ = [
    "adjoint", "band_part", "cholesky", "det", "diag", "diag_part", "einsum", "eye", "global_norm", "inv",
    "l2_normalize", "matmul", "matrix_transpose", "matvec", "norm", "normalize", "set_diag", "solve", "tensordot",
    "trace",
]  # fmt: skip
