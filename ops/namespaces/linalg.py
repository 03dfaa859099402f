"""What TensorFlow keeps in `tf.linalg`."""

# ruff: noqa: F401
from opreg.ops.generating import eye
from opreg.ops.linalg import einsum, global_norm, l2_normalize, matmul, matvec, norm, normalize, tensordot
from opreg.ops.matrices import cholesky, det, diag, diag_part, inv, set_diag, solve, trace
from opreg.ops.selecting import band_part
from opreg.ops.shaping import adjoint, matrix_transpose
