"""What TensorFlow keeps in `tf.linalg`."""

# ruff: noqa: F401
from opreg.ops.linalg import einsum, global_norm, l2_normalize, matmul, matvec, norm, tensordot, trace
